"""Labelled contact sheets."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from . import table
from .metrics import Report

TILE, GAP, LINE = 256, 12, 18
MAX_PICTURES = 64
PAPER, INK, WARNING = "#ffffff", "#1c1c1c", "#c01818"


@dataclass(frozen=True)
class Cell:
    """`picture` is [height, width, channels] in 0..1. A label that is too long wraps once and is then cut."""

    picture: Tensor
    labels: Sequence[str] = ()
    warning: str = ""


@dataclass(frozen=True)
class Section:
    title: Sequence[str]
    cells: Sequence[Cell]


def reference_section(
    references: Sequence[Tensor], labels: Sequence[str], title: Sequence[str] = ("References",)
) -> Section:
    return Section(title, [Cell(*entry) for entry in zip(references, ([label] for label in labels), strict=True)])


def score_sheet(report: Report, pictures: Tensor, references: Sequence[Tensor]) -> Tensor:
    """Of a large set, the best and the worst."""
    scores, title = table.ranked(report), "Pictures, best first"
    if len(scores) > MAX_PICTURES:
        scores = scores[: MAX_PICTURES // 2] + scores[-MAX_PICTURES // 2 :]
        title = f"The {MAX_PICTURES // 2} best and worst of {len(pictures)} pictures"
    cells = [
        Cell(
            pictures[score.number - 1],
            [f"#{score.number}  WMS {score.wms:.3f}", f"cosines {table.cosines(score.cosines)}", score.prompt or ""],
            table.copy_note(score),
        )
        for score in scores
    ]
    shares = enumerate(zip(report.weights, report.mix, strict=True), 1)
    labels = [f"Reference {number}: {weight:.0%}, found {mix:.0%}" for number, (weight, mix) in shares]
    columns = min(max(math.ceil(math.sqrt(len(cells))), 4), 8)
    return draw([reference_section(references, labels, table.summary(report)), Section([title], cells)], columns)


def draw(sections: Sequence[Section], columns: int) -> Tensor:
    """[1, height, width, 3] in 0..1."""
    width, top = GAP + columns * (TILE + GAP), GAP
    texts: list[tuple[int, int, str, str]] = []
    tiles: list[tuple[Image.Image, tuple[int, int]]] = []
    for section in sections:
        for line in (line for title in section.title for line in _wrapped(title, width - 2 * GAP)):
            texts.append((GAP, top, line, INK))
            top += LINE
        for start in range(0, len(section.cells), columns):
            row = section.cells[start : start + columns]
            thumbnails = [_thumbnail(cell.picture) for cell in row]
            below = bottom = top + max(one.height for one in thumbnails) + 6
            for column, (cell, thumbnail) in enumerate(zip(row, thumbnails, strict=True)):
                left = GAP + column * (TILE + GAP)
                tiles.append((thumbnail, (left, top + 2)))
                labels = [(cell.warning, WARNING), *((label, INK) for label in cell.labels)]
                lines = [(line, colour) for label, colour in labels for line in _wrapped(label, TILE)]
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
    return torch.from_numpy(np.array(sheet))[None] / 255


def _thumbnail(picture: Tensor) -> Image.Image:
    size = [max(1, round(length * TILE / max(picture.shape[:2]))) for length in picture.shape[:2]]
    planes = picture[None, ..., :3].expand(-1, -1, -1, 3).movedim(-1, 1).float().cpu()
    small = F.interpolate(planes, size, mode="bilinear", antialias=True)[0].movedim(0, -1)
    return Image.fromarray((small.clamp(0, 1) * 255).round().byte().numpy())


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
    """GNU Unifont, since it has every script and emoji, and servers often have no fonts at all."""
    with (Path(__file__).with_name("fonts") / f"{name}.woff").open("rb") as file:
        return ImageFont.truetype(file, 16, layout_engine=ImageFont.Layout.BASIC)
