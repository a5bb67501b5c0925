"""The columns of a comparison: one setting at several values."""

import re
import unicodedata
from dataclasses import dataclass, replace

from . import controls
from .controls import CONTROLS, Control, Value
from .recipes import AUTO, PRESET_NAMES
from .settings import Effect, Settings

PRESET = "preset"
VARIABLES = (PRESET, "strength", *(name for name in CONTROLS if name != "strength"))
MAX_VALUES = 12  # columns on one sheet
USUAL: dict[str, tuple[Value, ...]] = {
    PRESET: PRESET_NAMES,
    "strength": (0.5, 0.75, 1.0, 1.5),
    "colour": (0.0, 0.5, 1.0),
    "start": (0.0, 0.1, 0.2, 0.3),
    "end": (0.5, 0.75, 1.0),
}


@dataclass(frozen=True)
class Variant:
    """`control` is the one that varies, unless the preset does."""

    label: str
    effect: Effect
    control: Control | None = None


def variants(base: Settings, vary: str, typed: str) -> list[Variant]:
    """`typed` lists the values. With none, a setting that has few or usual ones takes those."""
    values = list(dict.fromkeys(_value(vary, entry) for entry in _entries(vary, typed))) or _usual(vary)
    if len(values) > MAX_VALUES:
        raise ValueError(f"`values` has {len(values)} entries, and the limit is {MAX_VALUES}. Compare them in parts.")
    if vary == PRESET:
        return [Variant(str(value), Effect.of(replace(base, preset=str(value)))) for value in values]
    return [
        Variant(
            Settings().changed(**{vary: value}).describe_changes()[0],
            Effect.of(base.on(AUTO).changed(**{vary: value})),
            CONTROLS[vary],
        )
        for value in values
    ]


def _entries(vary: str, typed: str) -> list[str]:
    """A comma between digits is a decimal point if something else parts the entries, as in "0,5; 0,75"."""
    text = unicodedata.normalize("NFKC", "".join(c for c in typed if unicodedata.category(c) != "Cf")).lower()
    text = re.sub(r"fresh[\s_]noise", "fresh_noise", text).strip("[]() \t\r\n")
    entries = [entry for entry in re.split(r"[\s;/|、]+|,(?!\d)|(?<!\d),", text) if entry]
    fractional = vary != PRESET and CONTROLS[vary].limits is not None and not CONTROLS[vary].whole
    if fractional and "." not in text and any("," in entry for entry in entries):
        if len(entries) == 1:
            raise ValueError(f"`values` is {typed.strip()[:40]!r}, whose commas could be decimal points. Write: 0.5, 1")
        return entries
    return [part for entry in entries for part in entry.split(",")]


def _value(vary: str, entry: str) -> Value:
    value = controls.parse(vary, entry)
    if value not in PRESET_NAMES if vary == PRESET else not CONTROLS[vary].allows(value):
        remedy = f"Choose from: {', '.join(PRESET_NAMES)}." if vary == PRESET else CONTROLS[vary].remedy
        raise ValueError(f"`values` has {entry[:40]!r}, which `{vary}` cannot be. {remedy}")
    return value


def _usual(vary: str) -> list[Value]:
    if vary in USUAL:
        return list(USUAL[vary])
    if (control := CONTROLS[vary]).limits is not None:
        raise ValueError(f"`values` is empty. List those of `{vary}` to compare. {control.remedy}")
    return [*control.choices] or [False, True]
