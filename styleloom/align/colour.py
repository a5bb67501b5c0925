"""Colour correction that does not depend on how much of a picture each colour covers.

Latents are [batch, channels, ..., h, w]. A latent's colours are its cells, averaged 2 x 2 to take out texture.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

PALETTE_SIZE = 256  # colours kept of a reference
MAX_CELLS = 1024  # of a prediction that are measured, so that the work does not grow with its size
MAX_PAIRS = 64  # of a picture and a reference at once; each takes 2 MiB
ALIKE = 0.1  # of a palette's spread
COMMON = 32  # so many alike colours, and a colour is not rare
RARITY = 0.2  # of the squared spread, for each factor of e by which it falls short
ROUNDS, SHUNNING_ROUNDS = 8, 2  # of matching and shifting
BROAD_AREAS = 8  # along a picture's longer side


@dataclass(frozen=True)
class Palettes:
    """`colours` is [references, PALETTE_SIZE, channels], a fair sample. `means` is [references, channels]."""

    colours: Tensor
    means: Tensor

    @staticmethod
    def of(latents: Sequence[Tensor], masks: Sequence[Tensor | None]) -> "Palettes":
        """Each latent has one row. Its mask, [h, w], is the part that counts."""
        samples, means = [], []
        for latent, mask in zip(latents, masks, strict=True):
            colours = pooled(latent)[0]
            if mask is not None:
                cover = pooled(mask[None, None].to(latent))[0, :, 0]
                colours = colours[cover == cover.max()]
            samples.append(colours[_spread_out(len(colours), PALETTE_SIZE)])
            means.append(colours.mean(0))
        return Palettes(torch.stack(samples), torch.stack(means))

    @cached_property
    def squares(self) -> Tensor:
        """[references, PALETTE_SIZE]: the part of a squared distance that depends on the palette's colour alone."""
        return self.colours.square().sum(-1)

    @cached_property
    def rarity(self) -> Tensor:
        """[references, PALETTE_SIZE], to add to squared distances. Most rare colours are blends along an edge."""
        unit = spread(self.colours).clamp_min(1e-6)[:, None]
        alike = (torch.cdist(self.colours, self.colours) < ALIKE * unit[..., None]).sum(-1)
        return RARITY * unit**2 * (COMMON / alike).log().clamp_min(0)

    def to(self, device: torch.device) -> "Palettes":
        return Palettes(self.colours.to(device), self.means.to(device))


def pooled(latent: Tensor) -> Tensor:
    """[batch, cells, channels]."""
    return F.avg_pool2d(latent.flatten(1, -3), 2, ceil_mode=True).flatten(2).transpose(1, 2)


def spread(colours: Tensor) -> Tensor:
    """The contrast of each row of [rows, count, channels]: how far its colours lie from their mean."""
    return colours.var(1, correction=0).sum(-1).sqrt()


def offsets(latent: Tensor, palettes: Palettes, where: Tensor, undecided: bool) -> Tensor:
    """[batch, references, channels]: the one shift that takes a latent's colours nearest to each palette's.

    `where`, [batch or 1, references or 1, h, w], is the part of the picture to measure for each. The search starts from
    no shift. While colours are `undecided`, a blur has none to match: it starts nearer to the palette's mean,
    by as much as it lacks of the palette's contrast.
    """
    cells, weights = _measured(latent, where)
    count = max(1, MAX_PAIRS // len(palettes.colours))
    runs = zip(cells.split(count), weights.expand(len(cells), -1, -1).split(count), strict=True)
    return torch.cat([_offsets(*run, palettes, undecided) for run in runs])


def _offsets(cells: Tensor, weights: Tensor, palettes: Palettes, undecided: bool) -> Tensor:
    mean = weights @ cells
    shift = torch.zeros_like(palettes.means - mean)
    if undecided:
        own_spread = (weights @ cells.square() - mean.square()).sum(-1).clamp_min(0).sqrt()
        wanted_spread = spread(palettes.colours).clamp_min(1e-6)
        shift = (palettes.means - mean) * (1 - own_spread / wanted_spread).clamp_min(0)[..., None]
    # |cell + shift - colour|^2, without the terms that are the same for every colour.
    distances = palettes.squares[:, None] - 2 * cells[:, None] @ palettes.colours.mT
    references = torch.arange(len(palettes.colours), device=cells.device)[:, None]
    for count in range(ROUNDS):
        moved = -2 * shift[:, :, None] @ palettes.colours.mT
        # A cast ground could rest on a rare colour, so the first rounds shun those. The last take out that bias.
        nearest = (distances + (moved + palettes.rarity[:, None] if count < SHUNNING_ROUNDS else moved)).argmin(-1)
        shift = (weights[:, :, None] @ palettes.colours[references, nearest])[:, :, 0] - mean
    return shift


def to_nearest(latent: Tensor, palettes: Palettes, index: int) -> Tensor:
    """What takes each 2 x 2 cells of a latent to the nearest colour of one palette."""
    cells, colours = pooled(latent), palettes.colours[index]
    costs = palettes.squares[index] + palettes.rarity[index]
    moves = colours[(costs - 2 * cells @ colours.T).argmin(-1)] - cells
    height, width = latent.shape[-2:]
    planes = moves.mT.unflatten(2, (math.ceil(height / 2), -1))
    return F.interpolate(planes, scale_factor=2)[..., :height, :width].reshape(latent.shape)


def broad(planes: Tensor) -> Tensor:
    """[batch, channels, h, w] without what is finer than its broad areas."""
    size = planes.shape[-2:]
    areas = [max(1, round(BROAD_AREAS * length / max(size))) for length in size]
    coarse = F.interpolate(planes.float(), areas, mode="bilinear", antialias=True)
    return F.interpolate(coarse, size, mode="bilinear").to(planes.dtype)


def _measured(latent: Tensor, where: Tensor) -> tuple[Tensor, Tensor]:
    """A sample of the cells, [batch, cells, channels], and their weights, [batch or 1, references or 1, cells]."""
    cells, weights = pooled(latent), pooled(where).mT
    if cells.shape[1] > MAX_CELLS:
        chosen = _spread_out(cells.shape[1], MAX_CELLS)
        cells, weights = cells[:, chosen], weights[..., chosen]
    return cells, weights / weights.sum(-1, keepdim=True).clamp_min(1e-12)


def _spread_out(total: int, count: int) -> Tensor:
    """`count` places below `total`, by the golden ratio, which unlike a stride does not line up with rows."""
    return (torch.arange(count, dtype=torch.float64) * (math.sqrt(5) - 1) / 2 % 1 * total).long()
