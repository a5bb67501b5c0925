"""Colours in pixels: reading a list of them, finding a picture's own, and giving it another's."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import torch
import torch.nn.functional as F
from PIL import ImageColor
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from .pictures import Picture

MAX_COLOURS = 12  # more could not be told apart in a result
SAMPLE = 2048  # pixels from which a palette is found
SAME_COLOUR = 0.15  # distance in RGB, of which black to white is 1.73
LEAST_SHARE = 0.015  # rarer colours are mostly the blends along edges
FLAT_SHARE = 0.7  # of the pixels; the rest of a flat picture is its edges
PURE_SHARE = 0.5  # of the pixels near a flat colour are that very colour, unlike those near a blend
LINE_WIDTH = 0.04  # of a picture's side; what is wider is an area
SWATCH_SIDE = 64  # the smallest picture that is encoded
LIGHTNESS_WEIGHT = 0.25  # beside place and area, when colours are paired
MERGING_COST = 10.0  # of giving touching colours the same one, which wipes out the marks between them
LUMA = torch.tensor([0.299, 0.587, 0.114])
_ENTRY = re.compile(r"(?:rgb|hsl|hsv)\([^)]*\)|#?[^\s,;|、•`\"'\u2010-\u201f«»\[\]()#-]+|#")


@dataclass(frozen=True)
class Palette:
    """`colours` is [count, 3], the commonest first, and `shares` are the parts of the picture nearest to each.

    `outness` is how far from the centre each lies on average: 0 is the centre, and 1 the border. `touching` has a row
    for each: the share of every colour in its surroundings. Its own is near 1 if it fills areas, and low if it draws
    lines. A `flat` picture has next to nothing but these colours; a painting or a photo has all the tones between.
    """

    colours: Tensor
    shares: Tensor
    outness: Tensor
    touching: Tensor
    flat: bool

    @property
    def lightness_ranks(self) -> Tensor:
        """For each colour, the part of the picture that is darker, with half of its own."""
        luma = self.colours @ LUMA
        return (luma[:, None] > luma).float() @ self.shares + self.shares / 2


def parse(text: str) -> Tensor:
    """[count, 3] in 0..1, from hex codes with or without #, CSS names and rgb(), however they are separated."""
    text = "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")
    entries = _ENTRY.findall(text.lower().strip().rpartition("coolors.co/")[2].removeprefix("palette/"))
    if not 0 < len(entries) <= MAX_COLOURS:
        raise ValueError(f"`colours` has {len(entries)} colours. Give 1 to {MAX_COLOURS}, such as: #1d3557, #e63946")
    return torch.tensor([_colour(entry) for entry in entries]) / 255


def _colour(entry: str) -> tuple[int, ...]:
    # Three bare digits are more likely one number of "255, 128, 100" than a short hex code.
    bare = re.fullmatch(r"(?:0x)?([0-9a-f]{6}|[0-9a-f]{8}|(?!\d{3})[0-9a-f]{3})", entry)
    try:
        colour = ImageColor.getrgb(f"#{bare[1]}" if bare else entry)[:3]
    except ValueError:
        colour = None
    if colour is None or max(colour) > 255:
        raise ValueError(
            f"`colours` has {entry[:40]!r}, which is not a colour. Write each as #1d3557, rgb(29, 53, 87) or navy."
        )
    return colour


def swatches(colours: Tensor) -> Picture:
    """Equal bands, one above the other. The mask leaves out their borders, which a VAE blends."""
    column = colours.repeat_interleave(SWATCH_SIDE, 0)[:, None]
    inner = ((torch.arange(len(column)) % SWATCH_SIDE - SWATCH_SIDE / 2 + 0.5).abs() < SWATCH_SIDE / 4)[:, None]
    return Picture(column.expand(-1, len(column), -1).contiguous(), inner.expand(-1, len(column)).contiguous())


def palette_of(pictures: Sequence[Picture], weights: Sequence[float]) -> Palette:
    """The colours around which most pixels lie, each picture counting by its weight."""
    counts = (max(1, round(SAMPLE * weight / sum(weights))) for weight in weights)
    sample, outness, around = map(torch.cat, zip(*map(_sample, pictures, counts), strict=True))
    distances = torch.cdist(sample, sample)
    closeness = torch.exp(-((3 * distances / SAME_COLOUR) ** 2))
    found: list[int] = []
    unclaimed = torch.ones(len(sample), dtype=torch.bool)
    while len(found) < MAX_COLOURS and unclaimed.any():
        densest = int((closeness @ unclaimed.float() * unclaimed).argmax())
        near = unclaimed & (distances[densest] < SAME_COLOUR)
        if not found or near.float().mean() >= LEAST_SHARE:
            found.append(densest)
        unclaimed &= ~near
    pure, near = distances[:, found] < SAME_COLOUR / 4, distances[:, found] < SAME_COLOUR
    if flat := bool(pure.any(1).float().mean() > FLAT_SHARE):
        found = list(compress(found, pure.sum(0) > PURE_SHARE * near.sum(0)))
    colours = sample[found][_members(sample, sample[found]).sum(0).argsort(descending=True, stable=True)]
    members = _members(sample, colours)
    mean_of_each = F.normalize(members.T, p=1)
    return Palette(
        colours, members.mean(0), mean_of_each @ outness, mean_of_each @ _members(around, colours).mean(1), flat
    )


def _members(pixels: Tensor, colours: Tensor) -> Tensor:
    """[..., colours]: 1 for each pixel's nearest."""
    return F.one_hot(torch.cdist(pixels, colours).argmin(-1), len(colours)).float()


def _sample(picture: Picture, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Some pixels inside the mask, their outness, and the eight pixels a line's width around each."""
    size = picture.pixels.shape[:2]
    places = (torch.ones(size, dtype=torch.bool) if picture.mask is None else picture.mask).nonzero()
    places = places[torch.randint(len(places), (count,), generator=torch.Generator().manual_seed(0))]
    steps = torch.cartesian_prod(*[torch.tensor([0, -1, 1])] * 2) * max(1, round(LINE_WIDTH * min(size)))
    rows, columns = (places[:, None] + steps).clamp_min(0).minimum(torch.tensor(size) - 1).unbind(-1)
    colours, around = picture.pixels[rows, columns].split((1, len(steps) - 1), 1)
    return colours[:, 0], (2 * (places + 0.5) / torch.tensor(size) - 1).abs().amax(1), around


def recoloured(picture: Picture, wanted: Palette, amount: float = 1.0) -> Picture:
    """The picture's marks in the `wanted` colours. Within each of its own colours, light and dark stay as they were."""
    own = palette_of([picture], [1.0])
    pixels = picture.pixels.flatten(0, 1)
    softness = SAME_COLOUR / 4 if own.flat else SAME_COLOUR / 1.5
    nearness = (torch.cdist(pixels, own.colours).square() + softness**2) ** -2
    nearness /= nearness.sum(1, keepdim=True)
    shading = (pixels - nearness @ own.colours) @ LUMA
    moved = (nearness @ wanted.colours[_pairing(own, wanted)] + shading[:, None]).clamp(0, 1)
    return Picture(torch.lerp(pixels, moved, amount).view_as(picture.pixels), picture.mask)


def in_grey(picture: Picture) -> Picture:
    """Along the axis in which its colours differ most. Lightness would lose red marks on an equally light green."""
    sample = _sample(picture, SAMPLE)[0]
    axis = torch.linalg.eigh(sample.T.cov()).eigenvectors[:, -1]
    axis = axis if axis @ LUMA >= 0 else -axis
    grey = sample.mean(0) @ LUMA + (picture.pixels - sample.mean(0)) @ axis / 3**0.5
    return Picture(grey.clamp(0, 1)[..., None].repeat(1, 1, 3), picture.mask)


def _pairing(own: Palette, wanted: Palette) -> Tensor:
    """For each own colour, a wanted one of like place, area, width and lightness. Colours that touch stay apart.

    Where tones run into each other, lightness alone decides, because any other order would draw false contours.
    """
    if not own.flat:
        return (own.lightness_ranks[:, None] - wanted.lightness_ranks).abs().argmin(1)

    def traits(palette: Palette) -> Tensor:
        lightness = LIGHTNESS_WEIGHT * palette.lightness_ranks
        return torch.stack((palette.outness, palette.shares, palette.touching.diagonal(), lightness), 1)

    cost = torch.cdist(traits(own), traits(wanted)).square()
    paired = torch.zeros_like(cost)
    paired[linear_sum_assignment(cost)] = 1
    for spare in (paired.sum(1) == 0).nonzero()[:, 0]:
        paired[spare, (cost[spare] + MERGING_COST * own.touching[spare] @ paired).argmin()] = 1
    return paired.argmax(1)
