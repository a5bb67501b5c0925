"""A style as one safetensors file. It holds pictures, not latents, so it serves any checkpoint.

The metadata key "styleloom" is JSON: {"version", "settings", "words", "note", "references", "digests"}. The settings
are {"preset", "changes"}. A reference is {"weight", "caption", "famous", "take", "region"} with either "picture": n,
or "method" and "parts", a list of references. "region" is null, or the digest that names its tensor. Picture n has
the nth digest, and is in the tensors that `stored_pictures` describes.

Format 1 has no "words", "note", "take" or "region", and its settings are the values of the Settings node's inputs.
"""

import json
import math
import os
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from . import stored_pictures
from .blend import METHODS
from .pictures import Picture
from .references import EVERYTHING, MAX_NESTING, Blend, Reference, References, check_count, normalised
from .regions import Region
from .settings import Effect, Settings

T = TypeVar("T")
VERSION = 2
KEY = "styleloom"
DRAFT_PREFIX = ".saving"


class NewerStyleError(Exception):
    """The file's format is later than this code."""


@dataclass(frozen=True)
class Style:
    """`words` are for the prompts, and `note` is for people."""

    references: References
    settings: Settings
    words: str = ""
    note: str = ""


def write(path: Path, style: Style, overwrite: bool) -> None:
    """All of the file appears, or none. Saving the same style again does nothing."""
    header, pictures, regions = _described(style)
    if path.exists() and _holds(path, header):
        return
    if path.exists() and not overwrite:
        raise FileExistsError(f"Another style is saved as {path.name}. Change `name`, or switch `overwrite` on.")
    content = save(stored_pictures.packed(pictures) | regions, {KEY: header})
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=DRAFT_PREFIX) as folder:
        with (draft := Path(folder, "draft")).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def read(path: Path) -> Style:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()[KEY])
            if (version := _typed(header, "version", int)) > VERSION:
                raise NewerStyleError(
                    f"{path.name} has format {version}, and this Styleloom reads up to {VERSION}. Update Styleloom."
                )
            # Copied, because a mapped file could not be replaced on Windows.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
        references = _Reader(tensors, _typed(header, "digests", list)).references(header, "references")
        words, note = (_typed({"words": "", "note": ""} | header, name, str) for name in ("words", "note"))
        return Style(references, _settings(_typed(header, "settings", dict), version), words, note)
    except (SafetensorError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
        reason = repr(error)[:300]
        raise ValueError(f"{path.name} is damaged or is not a Styleloom style ({reason}). Save it again.") from error


def _holds(path: Path, header: str) -> bool:
    """Whether the file is that style, in whichever format."""
    try:
        return _described(read(path))[0] == header
    except (ValueError, NewerStyleError):
        return False


def _described(style: Style) -> tuple[str, list[Picture], dict[str, Tensor]]:
    """The header, and the pictures and regions that it names."""
    pictures: list[Picture] = []
    regions: dict[str, Tensor] = {}

    def describe(reference: Reference) -> dict[str, Any]:
        entry = {"weight": float(reference.weight), "caption": reference.caption, "famous": float(reference.famous)}
        entry |= {"take": reference.take, "region": reference.region and reference.region.digest}
        if reference.region:
            regions[reference.region.digest] = reference.region.masks.contiguous()
        if isinstance(source := reference.source, Blend):
            return entry | {"method": source.method, "parts": [describe(part) for part in source.parts]}
        pictures.append(stored_pictures.as_stored(source))
        return entry | {"picture": len(pictures) - 1}

    header = {
        "version": VERSION,
        "settings": {"preset": style.settings.preset, "changes": dict(style.settings.changes)},
        "words": style.words,
        "note": style.note,
        "references": [describe(reference) for reference in style.references],
        "digests": [picture.digest for picture in pictures],
    }
    return json.dumps(header, allow_nan=False), pictures, regions


def _typed(entry: dict[str, Any], name: str, kind: type[T]) -> T:
    """A whole number may stand for a float, and true or false for neither."""
    value = float(entry[name]) if kind is float and type(entry[name]) is int else entry[name]
    if type(value) is not kind or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"its {name} is {value!r:.40}, and should be a {kind.__name__}")
    return value


def _settings(entry: dict[str, Any], version: int) -> Settings:
    stated = version == 1
    settings = Settings.stated(entry) if stated else Settings(entry["preset"]).changed(**_typed(entry, "changes", dict))
    Effect.of(settings)  # refuses a `start` after the `end`
    return settings


class _Reader:
    """Reads each picture and region once, and stops at the first reference past a limit."""

    def __init__(self, tensors: dict[str, Tensor], digests: list[str]) -> None:
        self.tensors, self.digests, self.count = tensors, digests, 0
        self.picture, self.region = cache(self._picture), cache(self._region)

    def references(self, entry: dict[str, Any], name: str, depth: int = 0) -> References:
        if depth > MAX_NESTING:
            raise ValueError(f"it has blends within blends over {MAX_NESTING} deep")
        found = tuple(self._reference(one, depth) for one in _typed(entry, name, list))
        normalised(found)  # refuses those with no weight
        return found

    def _reference(self, entry: dict[str, Any], depth: int) -> Reference:
        source: Picture | Blend
        if "parts" in entry:
            source = Blend(self.references(entry, "parts", depth + 1), METHODS[METHODS.index(entry["method"])])
        else:
            self.count += 1
            check_count(self.count)
            source = self.picture(_typed(entry, "picture", int))
        if not 0 <= round(famous := _typed(entry, "famous", float), 6) <= 1:  # a blend's is a sum
            raise ValueError(f"its famous is {famous}, and should be from 0 to 1")
        region = None if entry.get("region") is None else self.region(_typed(entry, "region", str))
        weight, caption = _typed(entry, "weight", float), _typed(entry, "caption", str)
        return Reference(source, weight, caption, famous, entry.get("take", EVERYTHING), region)

    def _picture(self, number: int) -> Picture:
        picture = stored_pictures.unpacked(self.tensors, number)
        if picture.digest != self.digests[number]:
            raise ValueError(f"picture {number + 1} has changed since it was saved")
        return picture

    def _region(self, digest: str) -> Region:
        if self.tensors[digest].ndim != 3 or not self.tensors[digest].numel():
            raise ValueError("a region is not a mask")
        if (region := Region.of(self.tensors[digest])).digest != digest:
            raise ValueError("a region has changed since it was saved")
        return region
