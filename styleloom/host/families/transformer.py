"""The adapter for transformers with rotary positions."""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from ...align.layer import Attend, Layer, Tap
from ...align.rope import Rotation
from ..sets.passes import Call
from .adapter import BypassedError
from .override import overridden

LAST_SHARE_OF_DEPTH = {"late": 1 / 4, "decoder": 1 / 3, "most": 3 / 4, "all": 1.0}


@dataclass(frozen=True)
class TransformerGeometry:
    """`table` is the argument under which a block gets its rotary table. The other strings name network attributes.

    `axes` of None are Cosmos's: a third of the head each for rows and columns, after the rest for time. The picture's
    tokens follow the text's or, with `picture_last`, end the sequence but for padding. The blocks of `text_stack` see
    the padded text alone.
    """

    stacks: tuple[str, ...]
    table: str | int
    width: str
    patch: str = "patch_size"
    axes: str | None = "pe_embedder.axes_dim"
    picture_last: bool = False
    split_half: bool = False
    text_stack: str | None = None

    def adapter(self, network: Any, layers: str, latent_scale: int) -> "Transformer | None":
        built_so = all(hasattr(network, stack) for stack in self.stacks)
        return Transformer(self, network, layers, latent_scale) if built_so else None

    def blocks(self, network: Any) -> list[Any]:
        return [block for stack in self.stacks for block in getattr(network, stack)]


class Transformer:
    rows_per_recording = 1

    def __init__(self, geometry: TransformerGeometry, network: Any, layers: str, latent_scale: int) -> None:
        self.geometry, self.depth = geometry, len(geometry.blocks(network))
        self.patch = attrgetter(geometry.patch)(network)
        self.layers: Sequence[Hashable] = range(self.depth)[-max(1, round(self.depth * LAST_SHARE_OF_DEPTH[layers])) :]
        self.numbers_per_token = 2 * attrgetter(geometry.width)(network) * len(self.layers)
        self.numbers_per_pixel = self.numbers_per_token / (latent_scale * self.patch) ** 2

    def check(self, options: dict[str, Any]) -> None:
        """Another owner of the attention override is called in turn, so there is nothing to refuse."""

    @contextmanager
    def tapped(self, network: Any, tap: Tap, call: Call) -> Iterator[dict[str, Any]]:
        """The attention override is the one hook that every supported host has here.

        Each shared block gets one of its own, which knows its rotary table. Other blocks have none, and so keep the
        kernel that newer hosts let a checkpoint prefer.
        """
        geometry, blocks = self.geometry, self.geometry.blocks(network)
        if len(blocks) != self.depth:
            raise BypassedError
        grid = tuple(math.ceil(length / self.patch) for length in call.x.shape[-2:])
        hidden = self._hidden_padding(network, call, tap.hidden_padding)
        waiting: set[int | None] = set()  # blocks whose self-attention has not come yet
        rotations: dict[Tensor, Rotation] = {}  # a call's blocks share their table

        def attention(index: int | None, table: Tensor, attend: Attend, qkv: list[Tensor], mask: Any) -> Tensor:
            waiting.discard(index)
            q, k, v = qkv
            attend = partial(_without_keys, hidden, attend)
            if index is None:
                return attend(q, k, v, mask)
            picture = self._picture(network, call, q.shape[1], math.prod(grid))
            if table not in rotations:  # every row of a call has the same positions
                rotations[table] = Rotation.of(table[0].flatten(0, 1)[picture].to(q.dtype), geometry.split_half)
            axes = self._axes(network, q.shape[-1])
            return tap.attention(
                Layer(index, {"q": q, "k": k, "v": v}, grid, picture, attend, mask, rotations[table], axes)
            )

        def enter(index: int | None, block: Any, args: Any, kwargs: dict[str, Any]) -> Any:
            table = args[geometry.table] if isinstance(geometry.table, int) else kwargs[geometry.table]
            waiting.add(index)
            options = kwargs.get("transformer_options") or {}
            return args, kwargs | {"transformer_options": overridden(options, partial(attention, index, table))}

        watched: list[tuple[int | None, Any]] = [entry for entry in enumerate(blocks) if entry[0] in self.layers]
        if hidden and geometry.text_stack:
            watched += [(None, block) for block in getattr(network, geometry.text_stack)]
        with ExitStack() as hooks:
            for index, block in watched:
                hooks.enter_context(block.register_forward_pre_hook(partial(enter, index), with_kwargs=True))
            yield call.options
        if waiting:  # a block did not hand its options on
            raise BypassedError

    def blocks(self, network: Any) -> list[Any]:
        return self.geometry.blocks(network)

    def _hidden_padding(self, network: Any, call: Call, share: float) -> range:
        """The places of that share of the padding after the prompt. With edit references, the text is laid out anew."""
        words = call.text.shape[1]
        return range(words, words + (0 if call.extras.get("ref_latents") else round(share * _padding(network, words))))

    def _picture(self, network: Any, call: Call, tokens: int, cells: int) -> slice:
        """The picture's own tokens: not the text before them, nor Kontext references or padding after them."""
        start = call.text.shape[1]
        if self.geometry.picture_last:
            start = tokens - cells - _padding(network, cells)
        return slice(start, start + cells)

    def _axes(self, network: Any, width: int) -> tuple[int, ...]:
        if self.geometry.axes is not None:
            return tuple(attrgetter(self.geometry.axes)(network))
        third = width // 6 * 2
        return width - 2 * third, third, third


def _padding(network: Any, tokens: int) -> int:
    return -tokens % (getattr(network, "pad_tokens_multiple", None) or 1)


def _without_keys(hidden: range, attend: Attend, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
    """The `hidden` keys are left out and not masked, which keeps to the fast kernels."""
    if hidden:
        k, v = (torch.cat((x[:, : hidden.start], x[:, hidden.stop :]), 1) for x in (k, v))
        mask = None if mask is None else torch.cat((mask[..., : hidden.start], mask[..., hidden.stop :]), -1)
    return attend(q, k, v, mask)
