"""Taking the place of one transformer block's self-attention, through the host's attention override."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...align.layer import Attend
from .kernels import for_widened_heads

OVERRIDE = "optimized_attention_override"
STAND_IN = "styleloom_attention"

Attention = Callable[[Attend, list[Tensor], Any], Tensor]
"""Given plain attention, queries, keys and values by token, and the mask."""


@dataclass
class _StandIn:
    attention: Attention | None  # until it has been used
    earlier: Any  # another node's override


def overridden(options: dict[str, Any], attention: Attention) -> dict[str, Any]:
    """Options for one call of a block, under which its first attention is `attention`.

    The override itself is always the same function, so that a compiled block is not compiled again for each.
    """
    return options | {OVERRIDE: _override, STAND_IN: _StandIn(attention, options.get(OVERRIDE))}


@torch.compiler.disable
def _override(backend: Any, q: Tensor, k: Tensor, v: Tensor, heads: int, mask: Any = None, **rest: Any) -> Any:
    stand_in = rest["transformer_options"][STAND_IN]
    attention, stand_in.attention = stand_in.attention, None

    def call(chosen: Any, *arguments: Any, **named: Any) -> Any:
        return (chosen if stand_in.earlier is None else partial(stand_in.earlier, chosen))(*arguments, **rest | named)

    if attention is None:
        return call(backend, q, k, v, heads, mask=mask)
    qkv = by_token((q, k, v), heads)

    def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
        chosen = backend if q.shape[-1] == qkv[0].shape[-1] else for_widened_heads(backend)
        heads_first = (x.transpose(1, 2) for x in (q, k, v))
        return call(chosen, *heads_first, heads, mask=mask, skip_reshape=True).unflatten(2, (heads, -1))

    return attention(attend, qkv, mask).flatten(2)


def by_token(qkv: Sequence[Tensor], heads: int) -> list[Tensor]:
    """As [batch, tokens, heads, width]. Hosts pass heads first or flat, and may leave keys and values grouped."""
    width = qkv[0].shape[-1] // (1 if qkv[0].ndim == 4 else heads)
    split = [x.transpose(1, 2) if x.ndim == 4 else x.unflatten(2, (-1, width)) for x in qkv]
    return [x if x.shape[2] == heads else x.repeat_interleave(heads // x.shape[2], 2) for x in split]
