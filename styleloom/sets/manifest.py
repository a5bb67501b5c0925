"""What each file of a set's folder shows: manifest.json for programs, and manifest.csv for spreadsheets."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any

from . import takes

Records = dict[str, dict[str, Any]]
"""By the file's path within the folder."""

JSON, CSV = "manifest.json", "manifest.csv"
COLUMNS = ("file", "item", "name", "prompt", "negative", "reroll", "seed", "style")
SCORES = ("wms", "presence", "mix", "copy_likeness", "text_alignment")
# What a spreadsheet would run as a formula, or rewrite as a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"\s*(?:[=+\-@\uff1d\uff0b\uff0d\uff20].*|\d[\d\s.,:/%e+-]*|true|false"
    r"|[\d\s./-]*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[\s./-]*\d[\d\s,./-]*)",
    re.I | re.S,
)
_EXACT_DIGITS = 11  # longer numbers are shown with an exponent, and saved so


def read(folder: Path) -> Records:
    """Without the files that have since been deleted."""
    if not (path := folder / JSON).exists():
        return {}
    try:
        return {one["file"]: one for one in json.loads(path.read_bytes()) if (folder / one["file"]).exists()}
    except (ValueError, TypeError, KeyError):
        raise ValueError(
            f"The {JSON} in that folder is not Styleloom's. Move it away, or name another folder."
        ) from None


def write(folder: Path, records: Records) -> bool:
    """False if the CSV file could not be replaced, as on Windows while Excel has it open."""
    ordered = sorted(records.items(), key=lambda entry: ("/" in entry[0], entry[1].get("item", 0), entry[0]))
    rows: list[dict[str, Any]] = [record | {"file": file} for file, record in ordered]
    takes.write(folder / JSON, json.dumps(rows, indent=1).encode())
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow((*COLUMNS, *SCORES))
    for row in rows:
        scores = row.get("scores") or {}
        writer.writerow(map(_cell, (*map(row.get, COLUMNS), *map(scores.get, SCORES))))
    try:
        takes.write(folder / CSV, text.getvalue().encode("utf-8-sig", errors="replace"))
    except PermissionError:
        return False
    return True


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = " | ".join(f"{one:.3f}" for one in value)
    if isinstance(value, int) and len(str(value)) > _EXACT_DIGITS:
        value = str(value)
    if isinstance(value, str):
        # Where the list separator is a semicolon, a cell can also begin after one.
        return "'" * bool(_NOT_TEXT.fullmatch(value)) + re.sub(r";(?=\s*[=+\-@])", ";'", value)
    return round(value, 4) if isinstance(value, float) else value
