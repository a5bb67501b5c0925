"""Which reference each part of a picture follows, in colour."""

import colorsys
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .drawing import shrunk
from .reading import Reading

# Okabe and Ito's, which stay apart for colour-blind eyes: orange, blue, green, pink, yellow, light blue and red.
FIRST_COLOURS = (
    (230, 159, 0),
    (0, 114, 178),
    (0, 158, 115),
    (204, 121, 167),
    (240, 228, 66),
    (86, 180, 233),
    (213, 94, 0),
)
OPACITY = 0.7  # so that the picture shows through


def colour(index: int) -> tuple[int, ...]:
    """That of a reference."""
    if index < len(FIRST_COLOURS):
        return FIRST_COLOURS[index]
    return tuple(round(255 * value) for value in colorsys.hsv_to_rgb(index * 0.618 % 1, 0.8, 0.5 + index % 3 / 4))


def heat_maps(pictures: Tensor, readings: Sequence[Reading]) -> Tensor:
    """Small and grey, and tinted where they follow a reference."""
    colours = torch.tensor([colour(index) for index in range(len(readings[0].mix))]) / 255
    maps = torch.empty(len(pictures), *shrunk(pictures[0]).shape)
    for heat, picture, reading in zip(maps, pictures, readings, strict=True):
        opacity = OPACITY * reading.styled[..., None]
        tint = torch.cat((colours[reading.followed] * opacity, opacity), -1).movedim(-1, 0)
        tint, opacity = F.interpolate(tint[None], heat.shape[:2], mode="bilinear")[0].movedim(0, -1).split(3, -1)
        torch.addcmul(tint, shrunk(picture).mean(-1, keepdim=True), 1 - opacity, out=heat)
    return maps
