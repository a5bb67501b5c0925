"""A report in words and columns. The words are the JSON's and the help page's."""

from collections.abc import Iterable

from .metrics import PictureScore, Report

ROWS = 12  # beside those with a warning


def summary(report: Report) -> list[str]:
    optional = {"gain": report.gain, "consistency": report.consistency, "text alignment": report.text_alignment}
    figures = [f"{name} {value:.3f}" for name, value in optional.items() if value is not None]
    lines = [f"WMS {report.wms:.3f}, best possible {report.best_possible:.3f}", ", ".join(figures)]
    return list(filter(None, [*lines, f"mix error {report.mix_error:.0%}"]))


def warnings(report: Report) -> list[str]:
    """Of a whole set."""
    counts = {
        "COPY": sum(score.copy_of is not None for score in report.pictures),
        "NO STYLE": sum(score.no_style for score in report.pictures),
    }
    lines = [f"{name}: {count} of {len(report.pictures)} pictures" for name, count in counts.items() if count]
    return list(filter(None, [missing_note(report), *lines]))


def missing_note(report: Report) -> str:
    return f"MISSING: reference {', '.join(map(str, report.missing))}" if report.missing else ""


def warning(score: PictureScore) -> str:
    return f"COPY of reference {score.copy_of}" if score.copy_of else "NO STYLE" if score.no_style else ""


def ranked(report: Report) -> list[PictureScore]:
    return sorted(report.pictures, key=lambda score: score.rank)


def figures(values: Iterable[float]) -> str:
    return " ".join(f"{value:.2f}" for value in values)


def table(report: Report) -> str:
    """For a monospaced face. Pictures with a warning come first, and none of them is left out."""
    lines = [*warnings(report), *([f"reroll: {report.reroll}"] if report.reroll else []), *summary(report)]
    lines += ["", "ref  weight   mix  presence  cosine"]
    for number, row in enumerate(zip(report.weights, report.mix, report.presence, report.cosines, strict=True), 1):
        lines.append("{:>3}  {:>6.0%}  {:>4.0%}  {:>8.2f}  {:>6.3f}".format(number, *row))
    lines += ["", "  #    WMS  presence"]
    warned, fine = [one for one in report.pictures if warning(one)], [one for one in ranked(report) if not warning(one)]
    for score in (*warned, *fine[:ROWS]):
        prompt = score.prompt or ""
        notes = (figures(score.presence), warning(score), prompt if len(prompt) <= 60 else prompt[:59] + "…")
        lines.append(f"{score.number:>3}  {score.wms:.3f}  " + "  ".join(filter(None, notes)))
    if len(fine) > ROWS:
        lines.append(f"and {len(fine) - ROWS} more in the JSON, none with a warning")
    return "\n".join(lines)
