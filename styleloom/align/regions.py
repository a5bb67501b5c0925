"""How much each reference counts at each place of a picture, and the statistics of each place."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..style.references import Reference
from .statistics import std_mean

TINY = 1e-12  # the least that is divided by
SURROUNDINGS = 0.01  # the weight of the whole picture in a region's statistics, which steadies those of a small one
EPSILON = 1e-6  # added to variances, as GroupNorm does


def covers(references: Sequence[Reference], items: int, grid: tuple[int, ...]) -> Tensor:
    """[items or 1, references, *grid], adding up to at most 1 at each place.

    Where regions overlap, their references share by weight. Those with no region share what the regions leave.
    """
    regions = dict.fromkeys(r.region for r in references if r.region is not None)
    masks = {region: resampled(region.masks[:, None], grid)[:, 0] for region in regions}
    for mask in masks.values():
        if len(mask) not in (1, items):
            raise ValueError(f"`region` has {len(mask)} masks for {items} pictures. Give one, or one for each.")
    nowhere = torch.zeros(max(map(len, masks.values()), default=1), *grid)
    covered = sum(masks.values(), nowhere).clamp_max(1)
    claims = [nowhere if r.region is None else (r.weight * masks[r.region]).expand_as(nowhere) for r in references]
    claimed = sum(claims, nowhere).clamp_min(TINY)
    free_weight = sum(r.weight for r in references if r.region is None)
    return torch.stack(
        [
            (1 - covered) * (r.weight / free_weight) if r.region is None else covered * claim / claimed
            for r, claim in zip(references, claims, strict=True)
        ],
        1,
    )


def resampled(maps: Tensor, grid: Sequence[int]) -> Tensor:
    """`maps` is [rows, count, h, w]. Each new cell has the mean of what it spans."""
    return maps if maps.shape[-2:] == tuple(grid) else F.adaptive_avg_pool2d(maps, (grid[0], grid[1]))


@dataclass(frozen=True)
class ByRegion:
    """Features standardised within each region, which GroupNorm then leaves as they are but for its weights.

    `mean` and `std` are [batch, groups, regions], and the last region is what the others leave.
    """

    standard: Tensor
    mean: Tensor
    std: Tensor

    def like(self, region: int) -> Tensor:
        """The features as they were in one region, and with its statistics everywhere."""
        mean, std = (x[..., region, None].to(self.standard.dtype) for x in (self.mean, self.std))
        return torch.addcmul(mean, self.standard.reshape(*mean.shape[:2], -1), std).view(self.standard.shape)


@dataclass(frozen=True)
class Zones:
    """The regions and what they leave: each one's `share` of a cell, [batch or 1, zones, cells], and each cell's
    `weight` in its statistics, [batch or 1, cells, zones].
    """

    share: Tensor
    weight: Tensor

    @staticmethod
    def of(regions: Tensor, apart: float) -> "Zones":
        """`regions` is [batch or 1, count, h, w]. With `apart` 0, all are one region."""
        share = torch.cat((regions, (1 - regions.sum(1, keepdim=True)).clamp_min(0)), 1).flatten(2)
        weight = apart * share / share.amax(2, keepdim=True).clamp_min(TINY) + (1 - apart) + SURROUNDINGS
        return Zones(share, F.normalize(weight, p=1, dim=2).mT)


def by_region(x: Tensor, groups: int, zones: Zones) -> ByRegion:
    """`x` is [batch, channels, h, w]. Only the moments of each group at each cell are taken to fp32."""
    grouped = x.reshape(len(x), groups, -1, zones.share.shape[2])
    cell_std, cell_mean = (one[:, :, 0].float() for one in std_mean(grouped, 2, correction=0))
    whole = cell_mean.mean(2, keepdim=True)  # taken out first, or the variances would drown in rounding
    cell_mean = cell_mean - whole
    mean = cell_mean @ zones.weight
    variance = (torch.addcmul(cell_std.square(), cell_mean, cell_mean) @ zones.weight).addcmul_(mean, mean, value=-1)
    std, mean = variance.clamp_min_(0).add_(EPSILON).sqrt_(), mean + whole
    gain, shift = (torch.stack((std.reciprocal(), -mean / std)) @ zones.share).to(x.dtype)[:, :, :, None]
    return ByRegion(torch.addcmul(shift, grouped, gain).view(x.shape), mean, std)
