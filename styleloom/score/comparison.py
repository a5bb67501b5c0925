"""What Compare found, as a sheet, a table and JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from torch import Tensor

from . import choice, sheet, table
from .choice import Verdict
from .drawing import Section, draw
from .metrics import Report

UNSTYLED = "unstyled"


@dataclass(frozen=True)
class Trial:
    """The pictures of one variant. `seconds` is the sampler's time for each. The unstyled one has no `verdict`."""

    label: str
    pictures: Tensor
    seconds: float
    report: Report
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Comparison:
    unstyled: Trial
    trials: Sequence[Trial]

    @property
    def verdicts(self) -> list[Verdict]:
        return [trial.verdict for trial in self.trials if trial.verdict]

    @property
    def best(self) -> int:
        return choice.best(self.verdicts)

    @property
    def headline(self) -> str:
        label = self.trials[self.best].label
        return f"Best: {label}" if self.verdicts[self.best].good else f"None is good. The least bad: {label}"

    def as_sheet(self, references: Sequence[Tensor]) -> Tensor:
        columns = [self._column(trial) for trial in (self.unstyled, *self.trials)]
        sections = [Section([self.headline], []), sheet.reference_section(references), *sheet.grid("", columns)]
        return draw(sections, len(columns))

    def as_table(self) -> str:
        """For a monospaced face."""
        width = max(len(trial.label) for trial in self.trials)
        lines = [self.headline, "", f"{'':{width}}  merit  presence  seconds"]
        for trial, verdict in zip(self.trials, self.verdicts, strict=True):
            notes = [*table.warnings(trial.report), *["SUBJECT LOST"] * any(verdict.lost)]
            figures = f"{verdict.merit:5.2f}  {verdict.presence:8.2f}  {trial.seconds:7.1f}"
            lines += [f"{trial.label:{width}}  {figures}", *(f"  {note}" for note in notes)]
        return "\n".join(lines)

    def figures(self) -> dict[str, Any]:
        def column(trial: Trial) -> dict[str, Any]:
            verdict = asdict(trial.verdict) if trial.verdict else {}
            return {"label": trial.label, "seconds": trial.seconds, **verdict, "score": asdict(trial.report)}

        variants = [column(trial) for trial in self.trials]
        return {
            "best": self.trials[self.best].label,
            "headline": self.headline,
            UNSTYLED: column(self.unstyled),
            "variants": variants,
        }

    def _column(self, trial: Trial) -> sheet.Column:
        labels = [trial.label + " ★" * (trial is self.trials[self.best]), f"{trial.seconds:.1f} seconds"]
        if trial.verdict is None:
            return sheet.Column(labels, trial.pictures, trial.report, warns=False)
        remarks = [
            sheet.Remark(f"subject {kept:.2f}", "SUBJECT LOST" * lost)
            for kept, lost in zip(trial.verdict.subjects, trial.verdict.lost, strict=True)
        ]
        return sheet.Column(labels, trial.pictures, trial.report, remarks)
