"""Shared self-attention: a picture attends to the tokens that references lend it."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..style.recipes import Recipe
from . import gates
from .layer import Layer, Roles
from .rope import band_scales
from .statistics import Moments, adain

BIAS_CHANNELS = 8  # fused kernels want a head width that is a multiple of 8


@dataclass(frozen=True)
class Loan:
    """What references offer one layer. Each row of these tensors serves an equal run of rows of the batch.

    `tokens` is [rows, tokens, 2, heads, width], keys then values. `bias` is [tokens, 1, 1], added to the logits; None
    means zero.
    """

    tokens: Tensor
    key_scale: float
    bias: Tensor | None
    adain_moments: Moments | None
    output_moments: Moments | None


def shared_attention(layer: Layer, loan: Loan, recipe: Recipe, progress: float, where: Tensor | None = None) -> Tensor:
    """What `layer` gives in the style of `loan`, at `progress` from the first step (0) to the last (1).

    `where`, [batch or 1, cells], weighs the part of the picture whose statistics are to be moved, and adds up to 1.
    """
    own = _normalised(layer, loan, recipe, where)
    keys, values = loan.tokens.unbind(2)
    scale: float | Tensor = loan.key_scale
    if layer.rotation is not None:
        keys = (layer.rotation if recipe.on_grid else layer.rotation.mean)(keys)
    if recipe.on_grid:
        own = _gated(own, keys, values, recipe, gates.ramp(progress), where)
        scale = band_scales(layer.axes, recipe, progress, keys.device, keys.dtype) * scale
    if isinstance(scale, Tensor) or scale != 1:
        keys = keys * scale
    output = _attend(layer, own, keys, values, loan.bias, recipe)
    if loan.output_moments is not None and (amount := recipe.output_adain * gates.ramp(progress)):
        output[:, layer.picture] = adain(output[:, layer.picture], loan.output_moments, amount, recipe.epsilon, where)
    return output


def _normalised(layer: Layer, loan: Loan, recipe: Recipe, where: Tensor | None) -> Roles:
    """The picture's queries, keys and values, after AdaIN on the recipe's roles."""
    own = {role: layer.own(role) for role in "qkv"}
    if loan.adain_moments is None or not recipe.adain_amount:
        return own
    roles = recipe.adain_roles
    stacked = layer.stacked(roles, recipe.adain_rotated)
    moved = adain(stacked, loan.adain_moments, recipe.adain_amount, recipe.epsilon, where)
    return own | dict(
        zip(roles, (moved if recipe.adain_rotated else layer.rotated(roles, moved)).unbind(2), strict=True)
    )


def _gated(own: Roles, keys: Tensor, values: Tensor, recipe: Recipe, ramp: float, where: Tensor | None) -> Roles:
    k, v = own["k"], own["v"]
    if 1 < len(keys) < len(k):
        keys, values = (x.repeat_interleave(len(k) // len(x), 0) for x in (keys, values))
    if amount := recipe.key_alignment * ramp:
        k = gates.aligned_keys(k, keys, amount)
    if amount := recipe.value_injection * ramp:
        v = gates.injected_values(v, values, amount)
    if amount := recipe.value_adain * ramp:
        v = gates.normalised_values(v, values, amount, recipe.epsilon, where)
    return own | {"k": k, "v": v}


def _attend(layer: Layer, own: Roles, keys: Tensor, values: Tensor, bias: Tensor | None, recipe: Recipe) -> Tensor:
    """softmax(q [k; keys] / sqrt(width) + [0; bias]) [v; values], with `own` in the picture's place.

    The bias rides in extra head channels and not in a mask, which flash and sage attention cannot take.
    """
    width = keys.shape[-1]
    wide = width if bias is None else width + BIAS_CHANNELS

    def sequence(role: str) -> list[Tensor]:
        before, after = layer.around(layer.qkv[role])
        return [before, after] if recipe.replaces and role != "q" else [before, own[role], after]

    all_keys, all_values = _joined([sequence("k"), sequence("v")], [keys, values], wide)
    q = _cat(sequence("q")) if recipe.on_grid else own["q"]
    if bias is not None:
        all_keys[:, -len(bias) :, :, width:] = bias
        # The backend divides by sqrt(wide), and the bias stands in every extra channel.
        q = F.pad(q * math.sqrt(wide / width), (0, BIAS_CHANNELS), value=math.sqrt(wide) / BIAS_CHANNELS)
    output = layer.attend(q, all_keys, all_values, _mask(layer, keys.shape[1], recipe))[..., :width]
    if output.shape[1] == layer.qkv["q"].shape[1]:
        return output
    # The other tokens see neither the references nor the picture's moved statistics.
    mask = (
        layer.mask if layer.mask is None or layer.mask.shape[-2] == 1 else torch.cat(layer.around(layer.mask, -2), -2)
    )
    others = layer.attend(_cat(list(layer.around(layer.qkv["q"]))), layer.qkv["k"], layer.qkv["v"], mask)
    return _cat([others[:, : layer.picture.start], output, others[:, layer.picture.start :]])


def _joined(sequences: list[list[Tensor]], lent: list[Tensor], wide: int) -> Tensor:
    """Each sequence's pieces and then its lent tokens, as [sequences, batch, tokens, heads, wide], copied once."""
    batch, _, heads, width = sequences[0][0].shape
    lengths = [piece.shape[1] for piece in (*sequences[0], lent[0])]
    allocate = lent[0].new_empty if wide == width else lent[0].new_zeros
    joined = allocate(len(sequences), batch, sum(lengths), heads, wide)
    for target, pieces, tokens in zip(joined, sequences, lent, strict=True):
        *slots, last = target[..., :width].split(lengths, 1)
        for slot, piece in zip(slots, pieces, strict=True):
            if piece.shape[1]:
                slot.copy_(piece)
        last.unflatten(0, (len(tokens), -1)).copy_(tokens[:, None])
    return joined


def _cat(pieces: list[Tensor]) -> Tensor:
    filled = [piece for piece in pieces if piece.shape[1]]
    return filled[0] if len(filled) == 1 else torch.cat(filled, 1)


def _mask(layer: Layer, lent: int, recipe: Recipe) -> Tensor | None:
    """The layer's mask, [batch, ..., 1 or tokens, tokens], for the queries and keys of `_attend`."""
    if (mask := layer.mask) is None:
        return None
    if not recipe.on_grid and mask.shape[-2] > 1:
        mask = mask[..., layer.picture, :]
    if recipe.replaces:
        mask = torch.cat(layer.around(mask, -1), -1)
    return F.pad(mask, (0, lent), value=mask.dtype == torch.bool)
