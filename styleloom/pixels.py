"""Pictures as 8-bit images, and as the input of a vision model."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

Statistics = tuple[tuple[float, ...], tuple[float, ...]]
"""The mean and deviation of red, green and blue that a model was trained with."""

IMAGENET: Statistics = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
OPENAI: Statistics = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


def as_bytes(picture: Tensor) -> Tensor:
    """From 0..1, as a saved picture would hold it."""
    return (picture.float().cpu().clamp(0, 1) * 255).round_().byte()


def as_image(picture: Tensor) -> Image.Image:
    return Image.fromarray(as_bytes(picture).numpy())


def from_image(image: Image.Image) -> Tensor:
    """[height, width, channels] in 0..1, from 8 bits."""
    return torch.from_numpy(np.array(image)) / 255


def squares(pictures: Sequence[Tensor] | Tensor, side: int) -> Tensor:
    """Whole pictures, each [height, width, channels], stretched to [count, 3, side, side]."""
    # In 8 bits, as a saved picture would be: results then equal those computed from the files.
    pixels = (as_bytes(picture[..., :3]) for picture in pictures)
    planes = (x.expand(-1, -1, 3).contiguous()[None].movedim(-1, 1) for x in pixels)
    return torch.cat([F.interpolate(x, side, mode="bicubic", antialias=True) for x in planes]) / 255


def standardised(planes: Tensor, statistics: Statistics) -> Tensor:
    mean, std = (planes.new_tensor(values).view(3, 1, 1) for values in statistics)
    return (planes - mean) / std


def batches(
    pictures: Sequence[Tensor] | Tensor, size: int, side: int, statistics: Statistics, device: torch.device
) -> Iterator[Tensor]:
    """Standardised squares, `size` at a time."""
    for start in range(0, len(pictures), size):
        yield standardised(squares(pictures[start : start + size], side).to(device), statistics)
