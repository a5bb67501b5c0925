"""The sheets of Score, and the grid that the sweep and Compare share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from . import heat, table
from .drawing import Cell, Section, draw
from .metrics import PictureScore, Report

MAX_PICTURES = 64  # a larger sheet cannot be read


@dataclass(frozen=True)
class Remark:
    label: str = ""
    warning: str = ""


@dataclass(frozen=True)
class Column:
    """One variant of a set. `labels` go under all its pictures, and there may be one of the `remarks` for each."""

    labels: Sequence[str]
    pictures: Tensor
    report: Report | None = None
    remarks: Sequence[Remark] = ()
    warns: bool = True


def reference_section(references: Sequence[Tensor], labels: Sequence[str] = ()) -> Section:
    labels = labels or [f"Reference {number + 1}" for number in range(len(references))]
    return Section(["References"], [Cell(one, [label]) for one, label in zip(references, labels, strict=True)])


def score_sheet(report: Report, pictures: Tensor, heat_maps: Tensor, references: Sequence[Tensor]) -> Tensor:
    """Of a large set, the best and the worst. Among the worst are first those with a warning."""
    scores, title = table.ranked(report), "Pictures, best first"
    if len(scores) > MAX_PICTURES:
        scores.sort(key=lambda score: bool(table.warning(score)))
        scores = scores[: MAX_PICTURES // 2] + scores[-MAX_PICTURES // 2 :]
        title = f"The {MAX_PICTURES // 2} best and worst of {len(pictures)} pictures"
    cells = [
        replace(_scored(pictures[score.position - 1], score, [_name(score)]), inset=heat_maps[score.position - 1])
        for score in scores
    ]
    sources = [
        Cell(
            picture,
            [f"Reference {index + 1}", f"weight {weight:.0%}, mix {mix:.0%}", f"presence {presence:.2f}"],
            ["MISSING"] * (index + 1 in report.missing),
            stripe=heat.colour(index),
        )
        for index, (picture, weight, mix, presence) in enumerate(
            zip(references, report.weights, report.mix, report.presence, strict=True)
        )
    ]
    sections = [
        Section(table.summary(report), sources, table.warnings(report)),
        Section([f"{title}. Insets have the colour of the reference that each part follows."], cells),
    ]
    return draw(sections, min(max(math.ceil(math.sqrt(len(cells))), 4), 8))


def grid(title: str, columns: Sequence[Column]) -> list[Section]:
    """A named row for each prompt."""
    named = next((column.report for column in columns if column.report), None)
    rows = []
    for row in range(min(len(column.pictures) for column in columns)):
        name = _name(named.pictures[row]) if named else f"picture {row + 1}"
        rows.append(Section([f"{title}: {name}" if title else name], [_cell(column, row) for column in columns]))
    return rows


def _cell(column: Column, row: int) -> Cell:
    if column.report is None:
        return Cell(column.pictures[row], column.labels)
    cell = _scored(column.pictures[row], column.report.pictures[row], column.labels)
    remark = column.remarks[row] if column.remarks else Remark()
    warnings = [*cell.warnings, remark.warning, table.missing_note(column.report)]
    return replace(cell, labels=[*cell.labels, remark.label], warnings=warnings if column.warns else [])


def _scored(picture: Tensor, score: PictureScore, labels: Sequence[str]) -> Cell:
    text = "" if score.text_alignment is None else f"text alignment {score.text_alignment:.3f}"
    figures = [f"presence {table.figures(score.presence)}", f"WMS {score.wms:.3f}", text]
    return Cell(picture, [*labels, *figures], [table.warning(score)])


def _name(score: PictureScore) -> str:
    return f"#{score.number} {score.prompt or ''}"
