"""What a benchmark leaves: Markdown tables that name the machine, and sheets of pictures."""

from collections.abc import Mapping, Sequence

import torch

from harness.bootstrap import WORK
from harness.machine import machine
from pack.styleloom.pixels import as_image


def save_sheet(rows: torch.Tensor, name: str) -> None:
    """`rows` is [rows, columns, height, width, 3]; the sheet has half that size."""
    sheet = rows.permute(0, 2, 1, 3, 4).flatten(0, 1).flatten(1, 2)
    as_image(sheet).reduce(2).save(WORK / f"{name}.png")


class Table:
    """Prints each row as it comes; the first row's keys make the header."""

    def __init__(self, title: str) -> None:
        self.started = False
        print(f"\n{title} ({machine()})\n", flush=True)

    def add(self, row: Mapping[str, object]) -> None:
        if not self.started:
            self.started = True
            self._line(list(row))
            self._line(["---"] * len(row))
        self._line([f"{value:.3f}" if isinstance(value, float) else str(value) for value in row.values()])

    @staticmethod
    def _line(cells: Sequence[str]) -> None:
        print("| " + " | ".join(cells) + " |", flush=True)
