"""Pictures and words laid out on a sheet."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor

from ..pixels import as_image

TILE, GAP, LINE = 256, 12, 18  # pixels; a line is Unifont's 16 and a margin
INSET, STRIPE = 84, 8  # pixels
PAPER, INK, WARNING = "#ffffff", "#1c1c1c", "#c01818"


@dataclass(frozen=True)
class Cell:
    """`picture` is [height, width, channels] in 0..1. A label that is too long wraps once and is then cut.

    An `inset` picture goes in its corner, and a `stripe` of that colour along its foot.
    """

    picture: Tensor
    labels: Sequence[str] = ()
    warnings: Sequence[str] = ()
    inset: Tensor | None = None
    stripe: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Section:
    title: Sequence[str]
    cells: Sequence[Cell]
    warnings: Sequence[str] = ()


def draw(sections: Sequence[Section], columns: int) -> Tensor:
    """[1, height, width, 3] in 0..1."""
    width, top = GAP + columns * (TILE + GAP), GAP
    texts: list[tuple[int, int, str, str]] = []
    tiles: list[tuple[Image.Image, tuple[int, int]]] = []
    for section in sections:
        for heading in _lines(section.title, INK, width - 2 * GAP) + _lines(section.warnings, WARNING, width - 2 * GAP):
            texts.append((GAP, top, *heading))
            top += LINE
        for start in range(0, len(section.cells), columns):
            row = section.cells[start : start + columns]
            thumbnails = [_tile(cell) for cell in row]
            below = bottom = top + max(one.height for one in thumbnails) + 6
            for column, (cell, thumbnail) in enumerate(zip(row, thumbnails, strict=True)):
                left = GAP + column * (TILE + GAP)
                tiles.append((thumbnail, (left, top + 2)))
                lines = _lines(cell.labels, INK, TILE) + _lines(cell.warnings, WARNING, TILE)
                texts += [(left, below + index * LINE, *line) for index, line in enumerate(lines)]
                bottom = max(bottom, below + len(lines) * LINE)
            top = bottom + GAP
    sheet = Image.new("RGB", (width, top), PAPER)
    for tile in tiles:
        sheet.paste(*tile)
    pen = ImageDraw.Draw(sheet)
    for left, y, line, colour in texts:
        for character in line:
            glyph = _glyph(character)
            pen.bitmap((left, y), glyph, colour)
            left += glyph.width
    return torch.from_numpy(np.array(sheet))[None].float().div_(255)


def shrunk(picture: Tensor, side: int = TILE) -> Tensor:
    """[height, width, 3], at most `side` on its longer side."""
    return _scaled(picture, min(side, max(picture.shape[:2])))


def _scaled(picture: Tensor, side: int) -> Tensor:
    size = [max(1, round(length * side / max(picture.shape[:2]))) for length in picture.shape[:2]]
    planes = picture[None, ..., :3].expand(-1, -1, -1, 3).movedim(-1, 1).float().cpu()
    return F.interpolate(planes, size, mode="bilinear", antialias=True)[0].movedim(0, -1).clamp(0, 1)


def _tile(cell: Cell) -> Image.Image:
    def image(picture: Tensor, side: int) -> Image.Image:
        return as_image(_scaled(picture, side))

    tile = image(cell.picture, TILE)
    if cell.inset is not None:
        inset = ImageOps.expand(image(cell.inset, INSET), (2, 2, 0, 0), PAPER)
        tile.paste(inset, (tile.width - inset.width, tile.height - inset.height))
    return tile if cell.stripe is None else ImageOps.expand(tile, (0, 0, 0, STRIPE), cell.stripe)


def _lines(texts: Sequence[str], colour: str, width: int) -> list[tuple[str, str]]:
    return [(line, colour) for text in texts for line in _wrapped(text, width)]


def _wrapped(text: str, width: int) -> list[str]:
    visible = (
        c
        for c in unicodedata.normalize("NFC", " ".join(text[:1000].split()))
        if unicodedata.category(c) not in ("Cc", "Cf", "Cs") and c != "\ufe0f"
    )
    rest, lines = "".join(visible), list[str]()
    while rest and len(lines) < 2:
        ends = np.cumsum([_glyph(character).width for character in rest[: width // 4]])
        fitting = int((ends <= width).sum())
        if fitting < len(rest) and lines:
            return [*lines, rest[: fitting - 1] + "…"]
        if fitting < len(rest) and (space := rest.rfind(" ", fitting // 2, fitting + 1)) > 0:
            fitting = space
        lines.append(rest[:fitting])
        rest = rest[fitting:].lstrip()
    return lines


@lru_cache(maxsize=4096)
def _glyph(character: str) -> Image.Image:
    font = _font("unifont" if ord(character) < 0x10000 else "unifont_upper")
    glyph = Image.new("L", (max(1, round(font.getlength(character))), LINE))
    ImageDraw.Draw(glyph).text((0, 0), character, 255, font)
    return glyph


@cache
def _font(name: str) -> ImageFont.FreeTypeFont:
    """GNU Unifont, since it has the scripts in daily use and emoji, and servers often have no fonts at all."""
    with (Path(__file__).with_name("fonts") / f"{name}.woff").open("rb") as file:
        return ImageFont.truetype(file, 16, layout_engine=ImageFont.Layout.BASIC)
