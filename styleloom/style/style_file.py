"""A style as one safetensors file. It holds pictures, not latents, so it serves any checkpoint.

The metadata key "styleloom" is JSON: {"version", "settings", "references", "digests"}. A reference is {"weight",
"caption", "famous"} with either "picture": n, naming the tensors "n.pixels" and perhaps "n.mask", or "method" and
"parts", a list of references.
"""

import json
import os
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from .blend import METHODS
from .pictures import Picture
from .references import Blend, Reference, References, chain
from .settings import Settings

VERSION = 1
KEY = "styleloom"


class NewerStyleError(Exception):
    """The file's format is later than this code."""


@dataclass(frozen=True)
class Style:
    references: References
    settings: Settings


def write(path: Path, style: Style, overwrite: bool) -> None:
    """All of the file appears, or none. Saving the same style again does nothing."""
    content = _serialised(style)
    if path.exists() and not overwrite:
        if path.read_bytes() == content:
            return
        raise FileExistsError(f"Another style is saved as {path.name}. Change `name`, or switch `overwrite` on.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".saving") as folder:
        with (draft := Path(folder, "draft")).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def read(path: Path) -> Style:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()[KEY])
            if header["version"] > VERSION:
                raise NewerStyleError(
                    f"{path.name} has format {header['version']}, and this Styleloom reads up to {VERSION}. "
                    "Update Styleloom."
                )
            # Copied, because a mapped file could not be replaced on Windows.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
        pictures = [_picture(tensors, number, digest) for number, digest in enumerate(header["digests"])]
        references = chain(_reference(entry, pictures) for entry in header["references"])
        return Style(references, Settings(**header["settings"]))
    except (SafetensorError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{path.name} is damaged or is not a Styleloom style ({error!r}). Save it again.") from error


def _serialised(style: Style) -> bytes:
    pictures: list[Picture] = []

    def describe(reference: Reference) -> dict[str, Any]:
        entry = {"weight": reference.weight, "caption": reference.caption, "famous": reference.famous}
        if isinstance(source := reference.source, Blend):
            return entry | {"method": source.method, "parts": [describe(part) for part in source.parts]}
        pictures.append(source)
        return entry | {"picture": len(pictures) - 1}

    header = {
        "version": VERSION,
        "settings": asdict(style.settings),
        "references": [describe(r) for r in style.references],
    }
    header["digests"] = [picture.digest for picture in pictures]
    tensors = {
        f"{number}.{name}": tensor.clone(memory_format=torch.contiguous_format)
        for number, picture in enumerate(pictures)
        for name, tensor in (("pixels", picture.pixels), ("mask", picture.mask))
        if tensor is not None
    }
    return save(tensors, {KEY: json.dumps(header, allow_nan=False)})


def _picture(tensors: dict[str, torch.Tensor], number: int, digest: str) -> Picture:
    picture = Picture(tensors[f"{number}.pixels"], tensors.get(f"{number}.mask"))
    if picture.digest != digest:
        raise ValueError(f"picture {number + 1} has changed since it was saved")
    return picture


def _reference(entry: dict[str, Any], pictures: list[Picture]) -> Reference:
    source: Picture | Blend
    if "parts" in entry:
        source = Blend(
            tuple(_reference(part, pictures) for part in entry["parts"]), METHODS[METHODS.index(entry["method"])]
        )
    else:
        source = pictures[entry["picture"]]
    return Reference(source, float(entry["weight"]), str(entry["caption"]), float(entry["famous"]))
