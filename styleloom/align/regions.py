"""How much each reference counts at each place of a picture."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..style.references import Reference

TINY = 1e-12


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
