"""Running one model call as several smaller passes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from torch import Tensor

from .text import LENGTHS

MAX_ITEMS = 8
MAX_PIXELS = 4 * 1024**2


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
    def items(self) -> int:
        return len(self.x) // len(self.chunks)

    def send(self, executor: Any, options: dict[str, Any]) -> Tensor:
        return executor(self.x, self.sigma, self.concat, self.text, self.control, options, **self.extras)


@dataclass(frozen=True)
class Pass:
    """Some items of some chunks. `length` is the number of text tokens to keep; None keeps all."""

    chunks: slice
    items: slice
    length: int | None = None

    def within(self, x: Tensor, call: Call) -> Tensor:
        return x.unflatten(0, (len(call.chunks), -1))[self.chunks, self.items]

    def of(self, call: Call) -> Call:
        def cut(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: cut(entry) for name, entry in value.items()}
            if isinstance(value, list):
                return [cut(entry) for entry in value]
            if isinstance(value, Tensor) and value.shape[:1] == call.x.shape[:1]:
                return self.within(value, call).flatten(0, 1)
            return value

        options = call.options | {
            "cond_or_uncond": call.chunks[self.chunks],
            # EasyCache files its results by uuid, and each pass has results of its own.
            "uuids": [(uuid, self.items.start) for uuid in call.options["uuids"][self.chunks]],
            "sigmas": call.options["sigmas"][self.items],
        }
        text = cut(call.text)[:, : self.length]
        return Call(cut(call.x), cut(call.sigma), cut(call.concat), text, cut(call.control), options, cut(call.extras))


def plan(call: Call, limit: int, first_alone: bool, joint_text: bool) -> tuple[Call, list[Pass]]:
    """The call without our own keyword, and passes of at most `limit` items that cover it, first items first."""
    extras = dict(call.extras)
    lengths = extras.pop(LENGTHS, None)
    call = replace(call, extras=extras)
    if lengths is None or not joint_text:
        return call, [Pass(slice(None), items) for items in _runs(0, call.items, limit, first_alone)]
    passes = []
    for chunk, row in enumerate(lengths.view(len(call.chunks), -1).tolist()):
        start = 0
        for length, run in groupby(row):
            stop = start + len(list(run))
            if length:  # rows of length 0 belong to another entry of the conditioning
                passes += [
                    Pass(slice(chunk, chunk + 1), items, length) for items in _runs(start, stop, limit, first_alone)
                ]
            start = stop
    return call, sorted(passes, key=lambda one: one.items.start)


def _runs(start: int, stop: int, limit: int, first_alone: bool) -> Iterator[slice]:
    if first_alone and start == 0:
        yield slice(0, start := 1)
    for first in range(start, stop, limit):
        yield slice(first, min(first + limit, stop))
