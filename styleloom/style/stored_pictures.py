"""The pictures of a saved style, as tensors.

"n.image" holds the bytes of a lossless 8-bit WebP, or of a PNG if it is too long for that. "n.mask.png" holds those
of its mask, if it has one. In format 1, "n.pixels" and "n.mask" are the tensors themselves.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..pixels import as_bytes, as_image, from_image
from .picture_file import UNREADABLE
from .pictures import MAX_SIDE, Picture

WEBP_SIDE = 16383  # the format's limit
WEBP = {"format": "WEBP", "lossless": True, "method": 1, "quality": 25}  # more effort gains about 1%
MAX_PIXELS = 2 * MAX_SIDE**2  # a reference has about half of this at most


def as_stored(picture: Picture) -> Picture:
    """No value moves by more than half of 1/255."""
    return Picture(as_bytes(picture.pixels) / 255, picture.mask)


def packed(pictures: Sequence[Picture]) -> dict[str, Tensor]:
    with ThreadPoolExecutor() as threads:
        images = list(threads.map(_image_bytes, pictures))
    masks = {
        f"{number}.mask.png": _encoded(Image.fromarray(picture.mask.numpy()), format="PNG")
        for number, picture in enumerate(pictures)
        if picture.mask is not None
    }
    return {f"{number}.image": image for number, image in enumerate(images)} | masks


def unpacked(tensors: dict[str, Tensor], number: int) -> Picture:
    pixels, mask = tensors.get(f"{number}.pixels"), tensors.get(f"{number}.mask")
    if pixels is None:
        pixels = from_image(_decoded(tensors[f"{number}.image"], "RGB"))
    if (stored := tensors.get(f"{number}.mask.png")) is not None:
        mask = torch.from_numpy(np.array(_decoded(stored, "L")) > 0)
    if pixels.dtype != torch.float32 or pixels.shape[2:] != (3,) or not (pixels.numel() and pixels.isfinite().all()):
        raise ValueError(f"picture {number + 1} is not made of finite RGB values")
    if mask is not None and (mask.dtype != torch.bool or mask.shape != pixels.shape[:2] or not mask.any()):
        raise ValueError(f"the mask of picture {number + 1} does not fit it")
    return Picture(pixels, mask)


def _image_bytes(picture: Picture) -> Tensor:
    image = as_image(picture.pixels)
    return _encoded(image, **WEBP) if max(image.size) <= WEBP_SIDE else _encoded(image, format="PNG")


def _encoded(image: Image.Image, **options: Any) -> Tensor:
    image.save(content := BytesIO(), **options)
    return torch.frombuffer(bytearray(content.getvalue()), dtype=torch.uint8)


def _decoded(stored: Tensor, mode: str) -> Image.Image:
    try:
        with Image.open(BytesIO(stored.numpy().tobytes()), formats=("WEBP", "PNG")) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has {image.width} x {image.height} pixels")
            return image.convert(mode)
    except UNREADABLE as error:
        raise ValueError(f"a picture cannot be read: {error}") from None
