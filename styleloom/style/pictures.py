"""Reference pictures: flattened, masked and scaled."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from ..pixels import as_bytes

MAX_SIDE = 1024  # of a square with the largest working area of any supported model
MIN_SIDE = 64  # 8 latent cells, which a UNet halves three times
SIDE_MULTIPLE = 16  # a transformer's token
FAINT_ALPHA = 0.05  # as in the edge of a drop shadow
FILLED = 0.95  # of its box is covered by a picture that merely has a margin, or rounded corners
FLAT = 0.02  # the deviation of a figure that has one colour
GROUND = 1 / 4  # of a cut-out figure's size stays around it on each side


@dataclass(frozen=True, eq=False)
class Picture:
    """`pixels` is [height, width, 3] in 0..1. `mask`, [height, width] of bool, is the part to learn from."""

    pixels: Tensor
    mask: Tensor | None = None

    @cached_property
    def digest(self) -> str:
        return digest(self.pixels, *(() if self.mask is None else (self.mask,)))

    @property
    def aspect(self) -> float:
        return self.pixels.shape[1] / self.pixels.shape[0]


def digest(*tensors: Tensor) -> str:
    state = hashlib.sha256()
    for tensor in tensors:
        state.update(repr((tuple(tensor.shape), tensor.dtype)).encode())
        state.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return state.hexdigest()


def prepare(image: Tensor, mask: Tensor | None = None) -> Picture:
    """`image` is [height, width, channels]: grey or RGB, with or without alpha. `mask` may have any size.

    What the alpha or the mask hides is overwritten before any scaling, so none of it can reach the model.
    """
    given = image.shape
    image, mask = _without_margin(image.float().cpu(), mask)
    image = opaque(image)
    if mask is not None:
        if not mask.max() > 0:
            raise ValueError(
                "`mask` is empty, so there is nothing to learn from. Paint the part to learn from, "
                "or disconnect `mask` to use the whole picture."
            )
        mask = cells_kept(mask.cpu(), tuple(image.shape[:2]))
        image = torch.where(mask[..., None], image, _mean_colour(image, mask[..., None]))
    height, width = image.shape[:2]
    if height * width > MAX_SIDE**2:
        image = resize(image, working_size(width / height, MAX_SIDE))
    if mask is not None or image.shape != given:  # as a saved style will hold what was computed here
        image = as_bytes(image) / 255
    if mask is None or mask.all():
        return Picture(image.contiguous())
    return Picture(image.contiguous(), cells_kept(mask, tuple(image.shape[:2])))


def _without_margin(image: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """A transparent margin would become white, and count as part of the style. A cut-out figure keeps some ground."""
    if image.shape[-1] not in (2, 4) or not (alpha := image[..., -1]).max() > 0:
        return image, mask
    solid = alpha > alpha.max() / 2
    box = _box(solid, 0)
    colours = image[box][..., :-1][solid[box]]
    if solid[box].float().mean() < FILLED or colours.std(0, correction=0).max() < FLAT:
        box = _box(alpha > FAINT_ALPHA * alpha.max(), GROUND)
    return image[box], None if mask is None else cells_kept(mask.cpu(), tuple(alpha.shape))[box]


def _box(seen: Tensor, ground: float) -> tuple[slice, slice]:
    rows, columns = (seen.any(axis).nonzero()[[0, -1], 0].tolist() for axis in (1, 0))
    room = round(ground * max(rows[1] - rows[0], columns[1] - columns[0]))
    return slice(max(0, rows[0] - room), rows[1] + 1 + room), slice(max(0, columns[0] - room), columns[1] + 1 + room)


def fitted(pixels: Tensor, size: tuple[int, int], crop: bool) -> Tensor:
    """Stretched to `size`, or first cropped about its centre. Colours under its alpha do not bleed into the rest."""
    height, width = pixels.shape[:2]
    if crop:
        scale = min(height / size[0], width / size[1])
        top, left = round((height - scale * size[0]) / 2), round((width - scale * size[1]) / 2)
        pixels = pixels[top : height - top, left : width - left]
    if pixels.shape[-1] != 4 or tuple(pixels.shape[:2]) == size:
        return resize(pixels, size)
    alpha = resize(pixels[..., 3:], size)
    colours = resize(pixels[..., :3] * pixels[..., 3:], size) / alpha.clamp_min(1e-6)
    return torch.cat((colours.clamp(0, 1), alpha), -1)


def opaque(image: Tensor) -> Tensor:
    """[height, width, 3], from grey or RGB with or without alpha."""
    image = image.float().cpu()
    if image.shape[-1] in (2, 4):
        image = _flatten(image[..., :-1], image[..., -1:])
    return image.expand(-1, -1, 3)


def working_size(aspect: float, side: float) -> tuple[int, int]:
    """Height and width with about the area of a square of `side`."""
    widest = max(1.0, side / MIN_SIDE)
    stretch = min(max(math.sqrt(aspect), 1 / widest), widest)
    height, width = (round(length / SIDE_MULTIPLE) * SIDE_MULTIPLE for length in (side / stretch, side * stretch))
    return max(height, MIN_SIDE), max(width, MIN_SIDE)


def resize(pixels: Tensor, size: tuple[int, int]) -> Tensor:
    """`pixels` is [height, width, channels]."""
    if tuple(pixels.shape[:2]) == size:
        return pixels
    return (
        F.interpolate(pixels[None].movedim(-1, 1), size, mode="bicubic", antialias=True)[0].movedim(0, -1).clamp(0, 1)
    )


def cells_kept(mask: Tensor, grid: tuple[int, ...]) -> Tensor:
    """The cells of `grid` covered more than half as well as the best one; never none."""
    cover = (
        mask.float() if tuple(mask.shape) == grid else F.interpolate(mask.float()[None, None], grid, mode="area")[0, 0]
    )
    return cover > cover.max() / 2


def _flatten(colour: Tensor, alpha: Tensor) -> Tensor:
    """Lays the picture on white, or on black if it is itself nearly white and would vanish."""
    if not alpha.max() > 0:
        raise ValueError("`image` is fully transparent. Use a picture that shows something.")
    backdrop = 0.0 if _mean_colour(colour, alpha).min() > 0.9 else 1.0
    return (colour * alpha).add_((1 - alpha) * backdrop)


def _mean_colour(colour: Tensor, weights: Tensor) -> Tensor:
    return (colour * weights).sum(1).sum(0) / weights.sum()
