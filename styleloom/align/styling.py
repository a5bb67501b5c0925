"""The style at one step: each group of references has an attention of its own, and the results are mixed."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..style.recipes import Recipe
from .attention import shared_attention
from .colour import broad
from .layer import Layer, Tap
from .mix import Mix
from .regions import TINY, Zones, by_region, resampled
from .statistics import append_stand_in, group_moments, mix_moments

_Weights = tuple[list[Tensor | None], list[Any], Any]
"""Each mix's cells and its part of the running mean, and how far the result is from plain attention (None: wholly)."""


@dataclass(frozen=True)
class Styling(Tap):
    """`rows` says which row of the recordings each chunk of the batch reads. `progress` runs from 0 to 1.

    `refining` is 1 in a pass over an existing picture. That takes marks alone, and no AdaIN, because the statistics of
    a tile or a crop are not those of a whole picture.

    `covers` is [batch or 1, mixes, h, w]: how much each mix counts at each place. Without it, its weight says.
    With `covers_all` they add up to 1 everywhere, and no plain attention is needed. `row_strengths`, [batch], scale
    `strength` in attention.
    """

    mixes: Sequence[Mix]
    rows: tuple[int, ...]
    recipe: Recipe
    progress: float
    strength: float
    refining: float = 0.0
    covers: Tensor | None = None
    row_strengths: Tensor | None = None
    covers_all: bool = False
    _on_grids: dict[tuple[int, ...], Tensor] = field(default_factory=dict)
    _zones: dict[tuple[int, ...], Zones] = field(default_factory=dict)
    _by_shape: dict[Hashable, "_Weights"] = field(default_factory=dict)

    @property
    def hidden_padding(self) -> float:
        return self.recipe.hides_padding * min(self.strength, 1.0)

    @property
    def takes_norms(self) -> bool:
        return self.recipe.group_norm or self.covers is not None

    @property
    def _apart(self) -> float:
        return min(self.strength, 1.0) * (1 - self.refining)

    @cached_property
    def _recipe(self) -> Recipe:
        return self.recipe.with_less_adain(self.refining)

    def attention(self, layer: Layer) -> Tensor:
        """A running mean, so that no more than two results are alive, and none is copied to another precision."""
        wheres, parts, covered = self._weights(layer)
        mixed = self._output(layer, self.mixes[0], wheres[0])
        for mix, where, part in zip(self.mixes[1:], wheres[1:], parts[1:], strict=True):
            mixed = torch.lerp(mixed, self._output(layer, mix, where), part)
        return mixed if covered is None else torch.lerp(layer.plain, mixed, covered)

    def _weights(self, layer: Layer) -> "_Weights":
        """The same for all layers of one shape."""
        q = layer.qkv["q"]
        if (key := (layer.grid, layer.picture.start, q.shape[1])) in self._by_shape:
            return self._by_shape[key]
        wheres: list[Any] = [None] * len(self.mixes)
        shares: list[Any] = [mix.group.weight for mix in self.mixes]
        if self.covers is not None:
            wheres = list(self._covers(layer.whole_grid("`region`")).flatten(2).unbind(1))
            shares = [_over_sequence(where, layer) for where in wheres]
            wheres = [F.normalize(where, p=1, dim=1, eps=TINY).to(q) for where in wheres]
        totals = list(accumulate(shares))
        parts = [share / (total + TINY) for share, total in zip(shares, totals, strict=True)]
        covered: Any = self.strength * (1.0 if self.covers is None or self.covers_all else totals[-1])
        if self.row_strengths is not None:
            covered = covered * self.row_strengths.view(-1, 1, 1, 1)
        *parts, covered = (x.to(q) if isinstance(x, Tensor) else x for x in (*parts, covered))
        self._by_shape[key] = wheres, parts, covered if isinstance(covered, Tensor) or covered != 1 else None
        return self._by_shape[key]

    def norm(self, number: int, x: Tensor, groups: int) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Each region is normalised by itself, or the colours of one would shift those of the others.

        To pool, each variant joins `x` with other statistics. They go through the GroupNorm as one larger batch.
        """
        amount, grid = min(self.strength, 1.0), x.shape[2:]
        regions = None if self.covers is None else by_region(x, groups, self._zones_of(grid))
        if regions is not None and not self.recipe.group_norm:
            return super().norm(number, regions.standard, groups)
        moments = [mix.moments(number, "norm", self.rows, x.device) for mix in self.mixes]
        shares: Sequence[float | Tensor] = [amount]
        if regions is None:
            variants = [append_stand_in(x, mix_moments(moments, [mix.group.weight for mix in self.mixes]))]
        else:
            x, shares = regions.standard, (amount * self._covers(grid)).to(x.dtype).split(1, 1)
            variants = [append_stand_in(regions.like(index), one) for index, one in enumerate(moments)]
        if regions is not None or amount < 1:
            variants.append(append_stand_in(x, group_moments(x, groups)))  # pooled with itself, which changes nothing

        def finish(normalised: Tensor) -> Tensor:
            *styled, last = normalised[..., : grid.numel()].unflatten(2, grid).split(len(x))
            return sum(((one - last) * share for one, share in zip(styled, shares, strict=False)), last)

        return variants[0] if len(variants) == 1 else torch.cat(variants), finish

    def _output(self, layer: Layer, mix: Mix, where: Tensor | None) -> Tensor:
        output = shared_attention(layer, mix.loan(layer, self.rows), self._recipe, self.progress, where)
        # Colour is what varies slowly, so the style's change to that is taken back where it is to give only marks.
        if colourless := 1.0 if mix.group.marks_only else self.refining:
            change = (output - layer.plain)[:, layer.picture]
            planes = change.flatten(2).mT.unflatten(2, layer.grid if len(layer.grid) == 2 else (1, -1))
            output[:, layer.picture] -= colourless * broad(planes).flatten(2).mT.reshape(change.shape)
        return output

    def _zones_of(self, grid: Sequence[int]) -> Zones:
        if (key := tuple(grid)) not in self._zones:
            self._zones[key] = Zones.of(self._covers(grid), self._apart)
        return self._zones[key]

    def _covers(self, grid: Sequence[int]) -> Tensor:
        assert self.covers is not None
        if (key := tuple(grid)) not in self._on_grids:
            self._on_grids[key] = resampled(self.covers, grid)
        return self._on_grids[key]


def _over_sequence(where: Tensor, layer: Layer) -> Tensor:
    """[batch or 1, tokens, 1, 1]. Tokens that have no place, such as the text's, take the picture's mean."""
    shares = where.mean(1, keepdim=True).repeat(1, layer.qkv["q"].shape[1])
    shares[:, layer.picture] = where
    return shares[:, :, None, None]
