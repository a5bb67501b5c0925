"""A report in words and columns."""

from .metrics import PictureScore, Report

ROWS = 12


def summary(report: Report) -> list[str]:
    optional = {"gain": report.gain, "consistency": report.consistency, "text": report.text_alignment}
    figures = [f"{name} {value:.3f}" for name, value in optional.items() if value is not None]
    lines = [
        f"WMS {report.wms:.3f} of a possible {report.best_possible:.3f}",
        *([", ".join(figures)] if figures else []),
        f"mix off by {report.mix_error:.0%}",
    ]
    if report.missing:
        lines.append(f"COLLAPSED: little of reference {', '.join(map(str, report.missing))}")
    if copies := sum(score.copy_of is not None for score in report.pictures):
        lines.append(f"COPIES: {copies} of {len(report.pictures)} pictures, ranked last")
    return lines


def ranked(report: Report) -> list[PictureScore]:
    return sorted(report.pictures, key=lambda score: score.rank)


def cosines(values: list[float]) -> str:
    return " ".join(f"{value:.2f}" for value in values)


def copy_note(score: PictureScore) -> str:
    return f"COPY of reference {score.copy_of}" if score.copy_of else ""


def table(report: Report) -> str:
    """For a monospaced face."""
    lines = [*summary(report), "", "ref  weight   mix  cosine"]
    for number, row in enumerate(zip(report.weights, report.mix, report.cosines, strict=True), 1):
        lines.append("{:>3}  {:>6.0%}  {:>4.0%}  {:>6.3f}".format(number, *row))
    lines += ["", "pic    WMS  cosines"]
    for score in ranked(report)[:ROWS]:
        prompt = score.prompt or ""
        notes = (cosines(score.cosines), copy_note(score), prompt if len(prompt) <= 60 else prompt[:59] + "…")
        lines.append(f"{score.number:>3}  {score.wms:.3f}  " + "  ".join(filter(None, notes)))
    if len(report.pictures) > ROWS:
        lines.append(f"and {len(report.pictures) - ROWS} more in the JSON")
    return "\n".join(lines)
