"""The text of a moodboard: which pictures it has, with their weights and switches."""

import json
from dataclasses import dataclass
from typing import Any

MAX_CHARACTERS = 200_000  # room for every file of the largest folder
MAX_WEIGHT = 1000  # as on Reference
FORM = 'Give one file name on each line, or JSON such as [{"file": "a.png", "weight": 2, "on": true}].'


@dataclass(frozen=True)
class Entry:
    """`file` is a path in the input folder, or "#3" for the third picture that comes by wire.

    With `in_folder` it adds no picture, and only sets the weight and switch of one that the board's folder has.
    """

    file: str
    weight: float = 1.0
    on: bool = True
    in_folder: bool = False

    @property
    def is_wired(self) -> bool:
        return self.file.startswith("#") and self.file[1:].isdecimal()

    @property
    def counts(self) -> bool:
        return self.on and self.weight > 0


def parse(text: str) -> list[Entry]:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"`pictures` has {len(text)} characters; the limit is {MAX_CHARACTERS}.")
    text = text.replace("\ufeff", "").strip()
    if not text.startswith(("[", "{")):
        return [Entry(line.strip()) for line in text.splitlines() if line.strip()]
    try:
        items = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"`pictures` is not JSON ({error}). {FORM}") from None
    return [_entry(item) for item in (items if isinstance(items, list) else [items])]


def _entry(item: Any) -> Entry:
    fields = {"file": item} if isinstance(item, str) else item
    if isinstance(fields, dict) and "file" in fields and set(fields) <= set(vars(Entry(""))):
        entry = Entry(**fields)
        is_weight = type(entry.weight) in (int, float) and 0 <= entry.weight <= MAX_WEIGHT
        if isinstance(entry.file, str) and type(entry.on) is type(entry.in_folder) is bool and is_weight:
            return entry
    raise ValueError(f"`pictures` has the entry {json.dumps(item)[:100]}. {FORM} Weights go from 0 to {MAX_WEIGHT}.")
