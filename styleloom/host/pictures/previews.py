"""What the canvas shows of moodboards and saved styles before any job has run."""

import base64
from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from io import BytesIO
from typing import Any

from ...pixels import as_image
from ...style import board, style_file
from ...style.pictures import Picture, prepare, resize
from ...style.references import normalised, originals
from . import input_folder, moodboard, painted, style_folder

SIDE = 160  # twice a tile's width on the canvas


def thumbnail(picture: Picture) -> str:
    """As a data URL. What its mask leaves out is dimmed."""
    pixels = picture.pixels if picture.mask is None else picture.pixels * (0.25 + 0.75 * picture.mask[..., None])
    scale = min(1.0, SIDE / max(pixels.shape[:2]))
    height, width = (max(1, round(length * scale)) for length in pixels.shape[:2])
    as_image(resize(pixels, (height, width))).save(content := BytesIO(), "WEBP", quality=80)
    return "data:image/webp;base64," + base64.b64encode(content.getvalue()).decode()


def _moodboard(asked: Mapping[str, str]) -> Any:
    tiles = moodboard.tiles_of(board.parse(asked["pictures"]), [asked["folder"]])
    return {"tiles": [asdict(tile.entry) | {"stamp": tile.stamp, "problem": tile.problem} for tile in tiles]}


def _file(asked: Mapping[str, str]) -> Any:
    return {"thumbnail": thumbnail(prepare(*painted.read(input_folder.path_of("file", asked["file"]), SIDE)))}


def _style(asked: Mapping[str, str]) -> Any:
    if (stamp := style_folder.stamp(asked["name"])) is None:
        raise ValueError("There is no such style.")
    return _style_as_shown(asked["name"], stamp)


@lru_cache(maxsize=32)
def _style_as_shown(name: str, stamp: str) -> Any:
    style = style_file.read(style_folder.path_of(name))
    pictures = [
        {"thumbnail": thumbnail(one.source), "share": one.weight, "caption": one.caption}
        for one in originals(normalised(style.references))
        if isinstance(one.source, Picture)
    ]
    settings = list(filter(None, (style.settings.preset, *style.settings.describe_changes())))
    return {"stamp": stamp, "pictures": pictures, "note": style.note, "words": style.words, "settings": settings}


ROUTES = {"moodboard": _moodboard, "thumbnail": _file, "style": _style}
