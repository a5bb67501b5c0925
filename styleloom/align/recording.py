"""What a reference leaves behind in the denoiser."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache

import torch
from torch import Tensor

from ..style.pictures import cells_kept
from ..style.recipes import Recipe
from .layer import Layer, Tap
from .packing import Packed
from .statistics import Moments, group_moments, token_moments


@dataclass(frozen=True, eq=False)
class Sample:
    """Which cells of its `grid` a recording kept, in their order there. None is all of them, row by row."""

    grid: tuple[int, ...]
    cells: Tensor | None = None


@dataclass(frozen=True)
class Recording:
    """Tensors with a row per prompt or picture, by place and name.

    At a layer, "tokens" is [rows, tokens, 2, heads, width]: keys free of positions, then values. The moments "adain"
    are of the recipe's roles, stacked likewise, and "output" of what attention gave. A GroupNorm's are "norm".
    Packed tokens also have "steps", and the moments "tokens".
    """

    tensors: dict[tuple[Hashable, str], Tensor] = field(default_factory=dict)
    samples: dict[Hashable, Sample] = field(default_factory=dict)

    def by_token(self, layer: Hashable, count: int) -> list[Tensor]:
        """The first `count` tokens, or all for 0, and their steps if they are packed."""
        found = (self.tensors.get((layer, name)) for name in ("tokens", "steps"))
        return [x[:, : count or None] for x in found if x is not None]

    def moments(self, place: Hashable, name: str) -> Tensor:
        """Means and deviations, as [rows, 2, ...]."""
        return self.tensors[place, f"{name} moments"]

    def map(self, change: Callable[[Tensor], Tensor]) -> "Recording":
        return Recording({key: change(x) for key, x in self.tensors.items()}, self.samples)

    def rows(self, start: int, count: int) -> "Recording":
        return self.map(lambda x: x[start : start + count])

    def followed_by(self, other: "Recording") -> "Recording":
        """Both recordings' rows."""
        return Recording({key: torch.cat((x, other.tensors[key])) for key, x in self.tensors.items()}, self.samples)


class Recorder(Tap):
    """Fills a recording from the part of a picture inside `mask`, with at most `quota` tokens in each layer.

    Under a quota the tokens are shuffled, so that any prefix is a fair sample. A quota of 0 keeps them all in
    their order. With `to_ram`, each layer leaves the device as it is recorded.
    """

    def __init__(
        self,
        recipe: Recipe,
        mask: Tensor | None = None,
        quota: int = 0,
        into: Recording | None = None,
        to_ram: bool = False,
        packs: bool = False,
    ) -> None:
        self.recording = into or Recording()
        self._recipe, self._mask, self._quota = recipe, mask, quota
        self._to_ram, self._packs = to_ram, packs
        self._orders: dict[tuple[int, ...], tuple[Sample, Tensor]] = {}

    @property
    def hidden_padding(self) -> float:
        return float(self._recipe.hides_padding)

    @property
    def takes_norms(self) -> bool:
        return self._recipe.group_norm

    def attention(self, layer: Layer) -> Tensor:
        recipe, key = self._recipe, layer.key
        sample, order = self._order(layer.whole_grid("Align Batch"), layer.qkv["q"].device)

        def inside(x: Tensor) -> Tensor:
            return x if self._mask is None or order is None else x.index_select(1, order)

        roles = recipe.adain_roles
        measured = inside(layer.stacked(roles, recipe.adain_rotated)) if roles else None
        if measured is not None and "k" in roles and not recipe.adain_rotated:
            keys = measured[:, :, roles.index("k")]
        else:
            keys = inside(layer.stacked("k", rotated=False))[:, :, 0]
        self._keep_tokens(key, torch.stack((keys, inside(layer.own("v"))), 2), order)
        self.recording.samples[key] = sample
        if measured is not None:
            self._keep(key, "adain", token_moments(measured, recipe.epsilon))
        if recipe.output_adain:
            self._keep(key, "output", token_moments(inside(layer.plain[:, layer.picture]), recipe.epsilon))
        return layer.plain

    def norm(self, number: int, x: Tensor, groups: int) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        kept = None if self._mask is None else self._order(tuple(x.shape[2:]), x.device)[1]
        self._keep(number, "norm", group_moments(x, groups, kept))
        return super().norm(number, x, groups)

    def _keep_tokens(self, layer: Hashable, tokens: Tensor, order: Tensor | None) -> None:
        """`tokens` are all those inside the mask, so that packing does not depend on the quota."""
        parts = {"tokens": tokens}
        if self._packs:
            packed = Packed.of(tokens)
            parts = {"tokens": packed.codes, "steps": packed.steps}
            self._keep(layer, "tokens", packed.moments)
        for name, x in parts.items():
            if self._mask is None and order is not None:
                x = x.index_select(1, order[: self._quota])
            elif 0 < self._quota < x.shape[1]:
                x = x[:, : self._quota].clone()
            self._store(layer, name, x)

    def _keep(self, place: Hashable, name: str, moments: Moments) -> None:
        self._store(place, f"{name} moments", torch.stack((moments.mean, moments.std), 1))

    def _store(self, place: Hashable, name: str, x: Tensor) -> None:
        self.recording.tensors[place, name] = x.cpu() if self._to_ram else x

    def _order(self, grid: tuple[int, ...], device: torch.device) -> tuple[Sample, Tensor | None]:
        """The sample of a grid, and on the device all its cells inside the mask."""
        if self._mask is None and not self._quota:
            return _whole(grid), None
        if grid not in self._orders:
            order = torch.randperm(math.prod(grid), generator=torch.Generator().manual_seed(0))
            if self._mask is not None:
                order = order[cells_kept(self._mask, grid).flatten()[order]]
            self._orders[grid] = Sample(grid, order), order.to(device)
        return self._orders[grid]


@lru_cache(maxsize=64)
def _whole(grid: tuple[int, ...]) -> Sample:
    return Sample(grid)


@lru_cache(maxsize=256)
def laid_over(sample: Sample, count: int, grid: tuple[int, ...], device: torch.device) -> Tensor | None:
    """For each cell of `grid`, which of the sample's first `count` tokens lies there. None if they lie so already.

    The reference is stretched over the grid. Where it kept no token, the kept ones fill in by turns.
    """
    if sample.cells is None and sample.grid == grid:
        return None
    tokens = torch.arange(math.prod(sample.grid)) % count
    if sample.cells is not None:
        tokens[sample.cells[:count]] = torch.arange(count)
    rows, columns = (
        ((torch.arange(length) + 0.5) * (own / length)).long() for own, length in zip(sample.grid, grid, strict=True)
    )
    return tokens.view(sample.grid)[rows[:, None], columns].flatten().to(device)
