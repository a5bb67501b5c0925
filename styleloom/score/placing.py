"""Where a reference would lie in a picture, if it is there. Places are x and y from -1 to 1."""

from functools import cache

import torch
from torch import Tensor

from .presence import Profile

GUESSES = 512  # random pairs of matches, each of which suggests a placing
FITTED = 6  # placings for each reference, beside the two that are always tried
TOLERANCE = 0.1  # how far a patch may be from where a placing puts it
MOST_ZOOM, MOST_STRETCH = 4.0, 3.5  # beyond these, a placing is chance
AS_IT_IS = torch.tensor([[[1.0, 1], [0, 0]], [[-1, 1], [0, 0]]])  # and mirrored


def placings(picture: Profile, reference: Profile, cosines: Tensor) -> Tensor:
    """[placings, 2, 2]: scales and shifts that take the picture's places to the reference's.

    `cosines` is [picture's patches, reference's patches]. Patches that are each other's nearest are taken two at a
    time, and the guesses that suit most others are kept.
    """
    nearest = cosines.argmax(1)
    mutual = cosines.argmax(0)[nearest] == torch.arange(len(nearest), device=nearest.device)
    here, there = picture.places[mutual].cpu(), reference.places[nearest[mutual]].cpu()
    first, second = (_dice() * len(here)).long()
    scales = (there[first] - there[second]) / (here[first] - here[second])
    guesses = torch.stack((scales, there[first] - scales * here[first]), 1)
    guesses = guesses[_sound(guesses)]
    scales, shifts = guesses[:, :, None].unbind(1)
    suits = ((scales * here + shifts - there).abs() < TOLERANCE * scales.abs().clamp_min(1)).all(-1)
    found = [*AS_IT_IS]
    for _ in range(min(FITTED, len(suits))):
        suited = suits[suits.sum(1).argmax()]
        found.append(fitted(here, there, suited.float()))
        suits = suits & ~suited
    return (stacked := torch.stack(found))[_sound(stacked)]


def _sound(placings: Tensor) -> Tensor:
    """Upright, and neither zoomed nor stretched beyond reason. Scales that are not numbers fail too."""
    least, most = placings[:, 0].abs().aminmax(dim=1)
    return (placings[:, 0, 1] > 0) & (least > 1 / MOST_ZOOM) & (most < MOST_ZOOM) & (most < MOST_STRETCH * least)


def fitted(here: Tensor, there: Tensor, weights: Tensor) -> Tensor:
    """The placing that takes `here` nearest to `there`. It is not a number if they do not settle it."""
    weights = weights / weights.sum()
    offsets = here - weights @ here
    scale = weights @ (offsets * there) / (weights @ offsets.square())
    return torch.stack((scale, weights @ (there - scale * here)))


@cache
def _dice() -> Tensor:
    return torch.rand(2, GUESSES, generator=torch.Generator().manual_seed(0))
