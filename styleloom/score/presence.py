"""How much of a reference's style a picture has, from the nearest patches of the two.

A bare cosine means something else in every model. So it is placed between two that the same model gives: to pictures
of no particular style (0), and between the far parts of one picture (1).
"""

import math
from dataclasses import dataclass, replace
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

NEARBY = 0.25  # the share of a picture's patches that lie too near to one to count as another part
YARDSTICKS = 8  # of the backdrop's pictures are searched; all of them give the statistics
LEAST_SPAN = 0.05  # from 0 to 1 in cosines, for pictures whose parts are no more alike than strangers
MISSING_BELOW = 0.57  # 90% of real results are above it with their own reference, and 95% below it with another
BLEND_SHARE = 2 / 3  # of the strongest presence is enough for the others, since a blend dilutes them all
RAMP, FOUND = 0.2, 1 / 3  # over so much presence a style goes from absent to whole; so far along, it counts as found


@dataclass(frozen=True)
class Patches:
    """One picture's patches on a square grid, as [patches, width].

    `marks` are from early layers, and follow colour and brushwork. `parts` are from later ones, and also follow shape.
    `landmarks` are from a later one still, which sees far enough to tell one repeat of a pattern from another.
    """

    marks: Tensor
    parts: Tensor
    landmarks: Tensor


@dataclass(frozen=True)
class Embedding:
    """`cls` is the poster's, a unit vector that follows the subject as much as the style. `square` is what was seen."""

    cls: Tensor
    patches: Patches
    square: Tensor


@dataclass(frozen=True)
class Profile:
    """A picture's unit `patches` at `places`, [patches, 2] from -1 to 1, and the cosines that count as 0 and 1."""

    square: Tensor
    patches: Patches
    places: Tensor
    chance: float
    unity: float

    def to(self, device: torch.device | str) -> "Profile":
        patches = Patches(*(kind.to(device) for kind in vars(self.patches).values()))
        return replace(self, patches=patches, places=self.places.to(device))


class Scale:
    """What one model's patches usually are, learnt from the backdrop's."""

    def __init__(self, backdrop: list[Patches]) -> None:
        self._marks = torch.std_mean(torch.cat([one.marks for one in backdrop]), 0)
        self._parts = _by_place([one.parts for one in backdrop])
        self._landmarks = _by_place([one.landmarks for one in backdrop])
        self._yardsticks = _unit(torch.stack([one.marks for one in backdrop[:YARDSTICKS]]), *self._marks)

    def profile(self, picture: Embedding, kept: Tensor | None = None) -> Profile:
        """`kept`, [patches] of bool, are those that count."""
        patches = picture.patches
        chosen = slice(None) if kept is None else kept.to(patches.marks.device)
        marks, parts = _unit(patches.marks[chosen], *self._marks), _unit(patches.parts, *self._parts)[chosen]
        landmarks = _unit(patches.landmarks, *self._landmarks)[chosen]
        where = places(len(patches.marks)).to(marks.device)[chosen]
        gaps = torch.cdist(where, where)
        nearby = gaps < gaps.kthvalue(math.ceil(NEARBY * len(gaps)), 1, keepdim=True).values
        chance = (self._yardsticks @ marks.T).amax(1).mean()
        unity = (marks @ marks.T).masked_fill(nearby, -1).amax(1).mean()
        return Profile(picture.square.clone(), Patches(marks, parts, landmarks), where, float(chance), float(unity))


def presence(picture: Profile, reference: Profile) -> float:
    """About 0.2 for an unrelated picture, and 1 for one that is as like the reference as each is like itself."""
    cosines = picture.patches.marks @ reference.patches.marks.T
    nearest = float(cosines.amax(0).mean() + cosines.amax(1).mean()) / 2
    chance, unity = (picture.chance + reference.chance) / 2, (picture.unity + reference.unity) / 2
    return max(0.0, (nearest - chance) / max(unity - chance, LEAST_SPAN))


def arrival(presences: Tensor) -> Tensor:
    """For each reference, from 0 if its style is absent to 1 if it is surely there. Below FOUND, it is missing."""
    strongest = presences.max()
    margins = presences - (BLEND_SHARE * strongest).clamp_max(MISSING_BELOW)
    return (FOUND + margins.clamp_max(strongest - MISSING_BELOW) / RAMP).clamp(0, 1)


def following(closeness: Tensor, arrived: Tensor) -> Tensor:
    """[references, rows, columns]: how much each part of a picture follows each. At most 1 together.

    `closeness` is [references, patches], the cosine of each patch to its nearest. A part goes to the closest reference,
    as far as that one has `arrived`, and what is left to the next.
    """
    side = math.isqrt(closeness.shape[1])
    smooth = F.avg_pool2d(closeness.view(-1, side, side), 3, stride=1, padding=1, count_include_pad=False)
    order = smooth.argsort(dim=0, descending=True, stable=True)
    reached = arrived[order].cummax(0).values
    return torch.zeros_like(smooth).scatter(0, order, reached.diff(dim=0, prepend=reached[:1] * 0))


def _by_place(pictures: list[Tensor]) -> tuple[Tensor, Tensor]:
    """A deviation, and a mean for each place, or patches would match by place alone."""
    stacked = torch.stack(pictures)
    return stacked.std((0, 1)), stacked.mean(0)


def _unit(tokens: Tensor, std: Tensor, mean: Tensor) -> Tensor:
    return F.normalize((tokens - mean) / std.clamp_min(1e-6), dim=-1)


@cache
def places(count: int) -> Tensor:
    """[count, 2]: the centres of a square grid's cells, row by row, as x and y from -1 to 1."""
    side = math.isqrt(count)
    return torch.cartesian_prod(*[(2 * torch.arange(side) + 1) / side - 1] * 2).flip(1)
