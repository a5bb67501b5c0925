"""Files that the mask editor saved. It stores what was painted as transparency, together with the original's own."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import folder_paths
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...style import picture_file

PREFIX = "clipspace-"
WITH_STROKES, WITHOUT_STROKES = "clipspace-painted-masked-", "clipspace-mask-"
FLAT_BORDER = 0.25  # of the border in one colour, found only under the mask, is how lost transparency looks


def is_painted(path: Path) -> bool:
    return path.name.startswith(PREFIX)


def read(path: Path, side: int | None = None) -> tuple[Tensor, Tensor | None]:
    """Any file as a picture, and the mask that was painted on it, if one was."""
    if not is_painted(path):
        return picture_file.read(path, side=side), None
    with picture_file.opened(path) as file:
        picture = file.convert("RGBA")
    saved = np.array(picture.getchannel("A"))
    original = _original(path, picture)
    own = np.array(original.getchannel("A")) if original else np.full_like(saved, 255)
    picture.putalpha(Image.fromarray(own))
    if original and "icc_profile" not in picture.info and "icc_profile" in original.info:
        picture.info["icc_profile"] = original.info["icc_profile"]
    picture.info.pop("exif", None)  # the mask lies as the editor showed the picture
    mask = torch.from_numpy(saved < own // 2)
    return picture_file.pixels_of(picture), mask if mask.any() else None


def _original(path: Path, picture: Image.Image) -> Image.Image | None:
    """The file in the input folder that was painted on, found by its colours. None if it was opaque."""
    colours = picture.convert("RGB")
    if (unstroked := path.with_name(path.name.replace(WITH_STROKES, WITHOUT_STROKES))).is_file():
        with picture_file.opened(unstroked) as file:
            colours = file.convert("RGB")
    found = next(_files_showing(colours, transparent=True), None)
    if not found and _hides_a_flat_border(picture) and not next(_files_showing(colours, transparent=False), None):
        raise ValueError(
            f"The mask in {path.name} covers a flat margin, which may have been transparent, and the picture that it "
            "was painted on is not in the input folder. Upload that picture again, or erase the mask from the margin."
        )
    return found


def _files_showing(colours: Image.Image, transparent: bool) -> Iterator[Image.Image]:
    for path in Path(folder_paths.get_input_directory()).rglob("*.*"):
        if is_painted(path):
            continue
        with suppress(*picture_file.UNREADABLE), picture_file.opened(path) as file:
            is_alike = file.size == colours.size and file.has_transparency_data == transparent
            if is_alike and (found := file.convert("RGBA")).convert("RGB").tobytes() == colours.tobytes():
                yield found


def _hides_a_flat_border(picture: Image.Image) -> bool:
    pixels = np.array(picture)
    border = np.concatenate((pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))
    values, counts = np.unique(border, axis=0, return_counts=True)
    commonest = values[counts.argmax()]
    if commonest[3] != 0 or counts.max() < FLAT_BORDER * len(border):
        return False
    return not ((border[:, :3] == commonest[:3]).all(1) & (border[:, 3] > 0)).any()
