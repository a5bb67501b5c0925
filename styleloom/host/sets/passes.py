"""Running one model call as several smaller passes."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from .text import LENGTHS

MAX_ITEMS = 8
MAX_PIXELS = 4 * 1024**2
FOREIGN_REFERENCES = "ref_control_list_all"  # the transformer option in which Advanced-ControlNet keeps them


def items_per_pass(pixels: int) -> int:
    """Enough to fill a GPU; more would only take memory."""
    return min(max(MAX_PIXELS // pixels, 1), MAX_ITEMS)


@dataclass(frozen=True)
class Call:
    """The arguments of `apply_model`. The batch is a run of items for each chunk (a positive, a negative, ...)."""

    x: Tensor
    sigma: Tensor
    concat: Tensor | None
    text: Tensor
    control: dict[str, list[Tensor | None]] | None
    options: dict[str, Any]
    extras: dict[str, Any]

    @staticmethod
    def of(arguments: tuple[Any, ...], extras: dict[str, Any]) -> "Call":
        x, sigma, concat, text, control, options = arguments
        return Call(x, sigma, concat, text, control, options, extras)

    @property
    def chunks(self) -> list[int]:
        return self.options["cond_or_uncond"]

    @property
    def entries(self) -> list[Hashable]:
        """The uuid of each chunk's entry in its conditioning."""
        return [uuid[0] if isinstance(uuid, tuple) else uuid for uuid in self.options["uuids"]]

    def send(self, executor: Any, options: dict[str, Any]) -> Tensor:
        return executor(self.x, self.sigma, self.concat, self.text, self.control, options, **self.extras)


@dataclass(frozen=True)
class Pass:
    """Some items of some chunks of one tile. `length` is the number of text tokens to keep; None keeps all."""

    tile: int
    chunks: slice
    items: slice
    length: int | None = None


def run_in_passes(
    call: Call, items: int, limit: int, first_alone: bool, prompts_stack: bool, send: Callable[[Call, Pass], Tensor]
) -> Tensor:
    """The result of `call`, from passes of at most `limit` of the job's `items`, first items first.

    Tiled Diffusion repeats the whole batch for each of several tiles, and these run one after another.
    """
    extras = dict(call.extras)
    lengths = extras.pop(LENGTHS, None)
    call = replace(call, extras=extras)
    tiles, stray = divmod(len(call.x), len(call.chunks) * items)
    if stray or not tiles:
        raise ValueError(
            f"Another node has turned a batch of {items} pictures into {len(call.x)} rows for the model, so "
            "Styleloom cannot tell them apart. Remove that node."
        )
    shape = (tiles, len(call.chunks), items)
    rows = None if lengths is None or prompts_stack else lengths.view(shape)[0].tolist()
    passes = [Pass(tile, *part) for tile in range(tiles) for part in _plan(rows, items, limit, first_alone)]
    if passes == [Pass(0, slice(None), slice(0, items))]:
        return send(call, passes[0])
    if call.options.get(FOREIGN_REFERENCES):
        raise ValueError(
            "Advanced-ControlNet's reference modes need the whole batch in one pass, and Styleloom runs this one in "
            "several. Remove that node, or draw one picture at a time with Apply."
        )
    denoised = torch.zeros_like(call.x)
    for part in passes:
        target = _within(denoised, shape, part)
        target.copy_(send(_cut(call, shape, part), part).view_as(target))
    return denoised


def _plan(
    lengths: list[list[int]] | None, items: int, limit: int, first_alone: bool
) -> list[tuple[slice, slice, int | None]]:
    """`lengths` are those of each chunk's prompts, where prompts of unequal length cannot share a pass."""
    if lengths is None:
        return [(slice(None), run, None) for run in _runs(0, items, limit, first_alone)]
    parts: list[tuple[slice, slice, int | None]] = []
    for chunk, row in enumerate(lengths):
        start = 0
        for length, equal in groupby(row):
            stop = start + len(list(equal))
            if length:  # rows of length 0 belong to another entry of the conditioning
                parts += [(slice(chunk, chunk + 1), run, length) for run in _runs(start, stop, limit, first_alone)]
            start = stop
    return sorted(parts, key=lambda part: part[1].start)


def _within(x: Tensor, shape: tuple[int, int, int], part: Pass) -> Tensor:
    return x.unflatten(0, shape)[part.tile, part.chunks, part.items]


def _cut(call: Call, shape: tuple[int, int, int], part: Pass) -> Call:
    def cut(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: cut(entry) for name, entry in value.items()}
        if isinstance(value, list):
            return [cut(entry) for entry in value]
        if isinstance(value, Tensor) and value.shape[:1] == call.x.shape[:1]:
            return _within(value, shape, part).flatten(0, 1)
        return value

    options = call.options | {
        "cond_or_uncond": call.chunks[part.chunks],
        # EasyCache files its results by uuid, and each pass has results of its own.
        "uuids": [(uuid, part.tile, part.items.start) for uuid in call.options["uuids"][part.chunks]],
        "sigmas": call.options["sigmas"][part.items],
    }
    text = cut(call.text)[:, : part.length]
    return Call(cut(call.x), cut(call.sigma), cut(call.concat), text, cut(call.control), options, cut(call.extras))


def _runs(start: int, stop: int, limit: int, first_alone: bool) -> Iterator[slice]:
    if first_alone and start == 0:
        yield slice(0, start := 1)
    for first in range(start, stop, limit):
        yield slice(first, min(first + limit, stop))
