"""Shared self-attention: a picture attends to its own tokens and to the references'."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .statistics import Moments, adain

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Plain attention. Queries, keys, values and the result are [batch, tokens, heads, width]."""

BIAS_CHANNELS = 8  # fused kernels want a head width that is a multiple of 8


@dataclass(frozen=True)
class Shared:
    """What the references offer one layer. Each group serves a run of rows of the batch.

    `tokens` is [groups, tokens, 2, heads, width], keys then values. `moments` is [groups, 1, roles, heads, width].
    `bias` is [tokens, 1, 1], added to the logits; None means zero.
    """

    tokens: Tensor
    moments: Moments
    bias: Tensor | None


def normalise(qkv: list[Tensor], roles: tuple[int, ...], target: Moments, amount: float) -> list[Tensor]:
    """AdaIN on those of queries, keys and values that `roles` names, stacked to save kernel launches."""
    if not roles:
        return qkv
    chosen = qkv[roles[0]][:, :, None] if len(roles) == 1 else torch.stack([qkv[role] for role in roles], 2)
    moved = adain(chosen, target, amount)
    return [moved[:, :, roles.index(role)] if role in roles else x for role, x in enumerate(qkv)]


def shared_attention(q: Tensor, k: Tensor, v: Tensor, shared: Shared, attend: Attend) -> Tensor:
    """softmax(q [k; k_ref] / sqrt(width) + [0; bias]) [v; v_ref], all as [batch, tokens, heads, width].

    The bias rides in extra head channels and not in a mask, which flash and sage attention cannot take.
    """
    batch, own, heads, width = k.shape
    groups, lent = shared.tokens.shape[:2]
    wide = width if shared.bias is None else width + BIAS_CHANNELS
    joined = k.new_zeros(2, groups, batch // groups, own + lent, heads, wide)
    keys, values = joined.flatten(1, 2)
    keys[:, :own, :, :width], values[:, :own, :, :width] = k, v
    joined[..., own:, :, :width] = shared.tokens.movedim(2, 0)[:, :, None]
    if shared.bias is not None:
        keys[:, own:, :, width:] = shared.bias
        # The backend divides by sqrt(wide), and the bias stands in every extra channel.
        q = F.pad(q * math.sqrt(wide / width), (0, BIAS_CHANNELS), value=math.sqrt(wide) / BIAS_CHANNELS)
    return attend(q, keys, values)[..., :width]
