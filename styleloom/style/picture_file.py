"""The one way from a file to a picture: upright, in sRGB, and with its alpha."""

import math
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from itertools import product
from pathlib import Path

import numpy as np
import torch
from PIL import ExifTags, Image, ImageCms, ImageOps
from torch import Tensor

from ..pixels import as_image, from_image

FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "GIF", "BMP", "AVIF")  # not EPS, for which Pillow would run a program
UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)  # Pillow has no one error
DRAFT_ROOM = 1.25  # a JPEG is decoded at least so much larger than wanted, and then scaled properly
LEAST_HIDDEN = 0.002  # of a picture; a screenshot's soft corners are less
SAME_COLOUR = 3  # of 255; profiles that are sRGB under another name differ by less


@dataclass(frozen=True)
class Traits:
    """What a reader that takes a file's numbers for RGB gets wrong. `profile` is None if it is sRGB or absent.

    `hidden` is the share of the picture that is transparent.
    """

    hidden: float
    profile: bytes | None
    rgb: bool
    deep: bool
    turned: bool

    @property
    def transparent(self) -> bool:
        return self.hidden > LEAST_HIDDEN

    @property
    def plain(self) -> bool:
        return not (self.hidden or self.profile or self.deep or self.turned)


def opened(path: Path) -> Image.Image:
    Image.init()
    return Image.open(path, formats=[name for name in FORMATS if name in Image.OPEN])


def traits_of(path: Path) -> Traits:
    with opened(path) as file:
        alpha = alpha_of(file)
        return Traits(
            hidden=0.0 if alpha is None else 1 - float(np.asarray(alpha).mean()) / 255,
            profile=file.info["icc_profile"] if _conversion(file) else None,
            rgb=file.mode != "CMYK",
            deep=_is_deep(file),
            turned=_orientation(file) not in (None, 0, 1),
        )


def read(path: Path, frame: int = 0, side: int | None = None) -> Tensor:
    """[height, width, channels] in 0..1. With `side`, a JPEG may come smaller, but above a square of it."""
    with opened(path) as file:
        file.seek(frame)
        if side and (scale := DRAFT_ROOM * side / math.sqrt(file.width * file.height)) < 1:
            file.draft(None, (math.ceil(file.width * scale), math.ceil(file.height * scale)))
        return pixels_of(file)


def pixels_of(image: Image.Image) -> Tensor:
    image = ImageOps.exif_transpose(image)
    if _is_deep(image):
        return (torch.from_numpy(np.array(image, np.float32))[..., None] / 65535).clamp_(0, 1)
    alpha, colours = alpha_of(image), image.convert(_colour_mode(image))
    conversion = _conversion(image)
    shown = conversion.apply(colours) if conversion else colours.convert("RGB")
    if alpha is not None:
        shown.putalpha(alpha)
    return from_image(shown)


def in_srgb(pixels: Tensor, profile: bytes) -> Tensor:
    """`pixels`, [height, width, 3 or 4], hold the numbers of a file with this profile."""
    image = as_image(pixels)
    image.info["icc_profile"] = profile
    return pixels_of(image)


def alpha_of(image: Image.Image) -> Image.Image | None:
    """None if every pixel is opaque."""
    if not image.has_transparency_data:
        return None
    alpha = image.convert("RGBA").getchannel("A")
    return alpha if alpha.getextrema() != (255, 255) else None


def _orientation(image: Image.Image) -> int | None:
    # A PNG's own `getexif` would decode all of it, in search of a late chunk.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation)


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith("I")


def _colour_mode(image: Image.Image) -> str:
    return {"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB")


def _conversion(image: Image.Image) -> ImageCms.ImageCmsTransform | None:
    profile = image.info.get("icc_profile")
    return _to_srgb(profile, _colour_mode(image)) if profile and not _is_deep(image) else None


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if it would change nothing. A profile that is damaged or not for this mode is ignored, as viewers do."""
    try:
        transform = ImageCms.buildTransform(BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    colours = np.array([*product((0, 60, 128, 255), repeat=len(mode))], np.uint8)
    card = Image.frombytes(mode, (len(colours), 1), colours.tobytes())
    change = np.abs(np.array(transform.apply(card), int) - np.array(card.convert("RGB"))).max()
    return transform if change > SAME_COLOUR else None
