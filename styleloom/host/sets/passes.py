"""Running one model call as several smaller passes."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

MAX_ITEMS = 8  # of small pictures
MAX_PIXELS = 4 * 1024**2  # four pictures of SDXL's size
ROWS = "styleloom_rows"  # the transformer option that says which rows of the sampler's batch a call has, if not all
FOREIGN_REFERENCES = "ref_control_list_all"  # the transformer option in which Advanced-ControlNet keeps them


def items_per_pass(pixels: int) -> int:
    """Enough to fill a GPU; more would only take memory."""
    return min(max(MAX_PIXELS // pixels, 1), MAX_ITEMS)


def entry_of(uuid: Hashable) -> Hashable:
    """What the uuids of one entry of a conditioning have in common in all passes."""
    return entry_of(uuid[0]) if isinstance(uuid, tuple) else uuid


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
        """Each chunk's entry in its conditioning."""
        return list(map(entry_of, self.options["uuids"]))

    def send(self, executor: Any, options: dict[str, Any]) -> Tensor:
        return executor(self.x, self.sigma, self.concat, self.text, self.control, options, **self.extras)


def check_splittable(options: dict[str, Any]) -> None:
    if options.get(FOREIGN_REFERENCES):
        raise ValueError(
            "Advanced-ControlNet's reference modes need the whole batch in one pass, and Styleloom runs this one in "
            "several. Remove that node, or draw one picture at a time."
        )


def run_in_passes(
    call: Call, rows: Sequence[int], limit: int, first_alone: bool, send: Callable[[Call, list[int]], Tensor]
) -> Tensor:
    """The result of `call`, which has these `rows` of the sampler's batch, from passes of at most `limit` of them.

    Tiled Diffusion repeats the whole batch for each of several tiles, and these run one after another.
    """
    tiles, stray = divmod(len(call.x), len(call.chunks) * len(rows))
    if stray or not tiles:
        raise ValueError(
            f"Another node has turned a batch of {len(rows)} pictures into {len(call.x)} rows for the model, so "
            "Styleloom cannot tell them apart. Remove that node."
        )
    runs = list(_runs(len(rows), limit, first_alone and rows[0] == 0))
    if tiles == len(runs) == 1:
        return send(call, list(rows))
    check_splittable(call.options)
    shape, denoised = (tiles, len(call.chunks), len(rows)), torch.empty_like(call.x)
    for tile in range(tiles):
        for run in runs:
            target = denoised.unflatten(0, shape)[tile, :, run]
            target.copy_(send(_cut(call, shape, tile, run), list(rows[run])).view_as(target))
    return denoised


def _cut(call: Call, shape: tuple[int, int, int], tile: int, run: slice) -> Call:
    def cut(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: cut(entry) for name, entry in value.items()}
        if isinstance(value, list):
            return [cut(entry) for entry in value]
        if isinstance(value, Tensor) and value.shape[:1] == call.x.shape[:1]:
            return value.unflatten(0, shape)[tile, :, run].flatten(0, 1)
        return value

    options = call.options | {
        # EasyCache files its results by uuid, and each pass has results of its own.
        "uuids": [(uuid, tile, run.start) for uuid in call.options["uuids"]],
        "sigmas": call.options["sigmas"][run],
    }
    x, sigma, concat, text, control, extras = cut(
        [call.x, call.sigma, call.concat, call.text, call.control, call.extras]
    )
    return Call(x, sigma, concat, text, control, options, extras)


def _runs(count: int, limit: int, first_alone: bool) -> Iterator[slice]:
    if first_alone:
        yield slice(0, 1)
    for first in range(int(first_alone), count, limit):
        yield slice(first, min(first + limit, count))
