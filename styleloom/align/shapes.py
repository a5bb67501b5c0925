"""Keeping a picture's shapes while it is restyled, and leaving its flat or patterned areas to the style's marks."""

import itertools
import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ..style.settings import Restyle
from .layer import Around, Layer, Tap
from .regions import resampled

REACH = 8  # latent cells within which a colour is looked for again
DIRECTIONS = 8  # those of a cell's neighbours
# Squared distances to the worst repeat, over the picture's variance, between which a cell turns from area into shape.
# Through the SD VAE, these keep the subjects of real pictures and free their skies and walls.
REPEATED, UNIQUE = 0.4, 0.8


def outlines(latent: Tensor) -> Tensor:
    """[batch, 1, h, w]: 0 where a cell's colour comes again nearby in every direction, and 1 where it does not.

    In a flat area or a pattern it does. At an edge it does on one side only, and in a detail not at all.
    """
    planes = latent.flatten(1, -3)
    height, width = planes.shape[-2:]
    reach = min(REACH, height - 1, width - 1)
    padded = F.pad(planes, [reach] * 4, mode="reflect")
    nearest = planes.new_full((DIRECTIONS, len(planes), 1, height, width), torch.finfo(planes.dtype).max)
    for down, right in itertools.product(range(-reach, reach + 1), repeat=2):
        if 0 < math.hypot(down, right) <= reach:
            shifted = padded[..., reach + down :, reach + right :][..., :height, :width]
            direction = round(math.atan2(down, right) / math.tau * DIRECTIONS) % DIRECTIONS
            nearest[direction].clamp_max_((planes - shifted).square().sum(1, keepdim=True))
    worst = F.avg_pool2d(nearest.amax(0), 3, stride=1, padding=1, count_include_pad=False)
    variance = planes.var((2, 3), correction=0, keepdim=True).sum(1, keepdim=True).clamp_min(1e-6)
    return ((worst / variance - REPEATED) / (UNIQUE - REPEATED)).clamp(0, 1)


def query_shares(latent: Tensor, keep_structure: float) -> Tensor:
    """[batch, 1, h, w]: `keep_structure` on the outlines. Between its default and 1, the other areas catch up."""
    usual = Restyle.keep_structure
    elsewhere = max(0.0, (keep_structure - usual) / (1 - usual))
    return keep_structure * outlines(latent).clamp_min(elsewhere)


@dataclass(frozen=True)
class QueryRecorder(Tap):
    queries: dict[Hashable, Tensor] = field(default_factory=dict)

    def attention(self, layer: Layer) -> Tensor:
        self.queries[layer.key] = layer.qkv["q"]
        return layer.plain


class KeepingShapes(Around):
    """`inner`, with each query moved by its share in `shares`, [1, 1, h, w], to that of the picture being restyled."""

    def __init__(self, inner: Tap, queries: dict[Hashable, Tensor], shares: Tensor) -> None:
        super().__init__(inner)
        self.queries, self.shares = queries, shares

    def attention(self, layer: Layer) -> Tensor:
        own, kept = layer.qkv["q"], self.queries[layer.key]
        if own.shape[1:] != kept.shape[1:]:
            raise ValueError(
                "Another node shows the model parts of the picture, and Restyle needs all of it. "
                "Remove the tiling node or the conditioning's area."
            )
        shares = resampled(self.shares, layer.grid).view(1, -1, 1, 1).to(own.dtype)
        return super().attention(replace(layer, qkv=layer.qkv | {"q": torch.lerp(own, kept, shares)}))
