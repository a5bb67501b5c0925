"""A style as one safetensors file. It holds pictures, not latents, so it serves any checkpoint.

The metadata key "styleloom" is JSON: {"version", "settings", "references", "digests"}. The settings are {"preset",
"changes"}. A reference is {"weight", "caption", "famous", "take", "region"} with either "picture": n, naming the
tensors "n.pixels" and perhaps "n.mask", or "method" and "parts", a list of references. "region" is null, or the
digest that names its tensor.

In format 1, the settings are the values of the Settings node's inputs, and there is no "take" or "region".
"""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from .blend import METHODS
from .pictures import Picture
from .references import EVERYTHING, Blend, Reference, References, chain
from .regions import Region
from .settings import Settings

VERSION = 2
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
        if _holds(path, content):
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
        references = chain(_reference(entry, pictures, tensors) for entry in header["references"])
        return Style(references, _settings(header["settings"], header["version"]))
    except (SafetensorError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{path.name} is damaged or is not a Styleloom style ({error!r}). Save it again.") from error


def _holds(path: Path, content: bytes) -> bool:
    """Whether the file is that style, in whichever format."""
    try:
        return _serialised(read(path)) == content
    except (ValueError, NewerStyleError):
        return False


def _settings(entry: dict[str, Any], version: int) -> Settings:
    return Settings.stated(entry) if version == 1 else Settings(entry["preset"]).changed(**entry["changes"])


def _serialised(style: Style) -> bytes:
    pictures: list[Picture] = []
    regions: dict[str, torch.Tensor] = {}

    def describe(reference: Reference) -> dict[str, Any]:
        entry = {"weight": reference.weight, "caption": reference.caption, "famous": reference.famous}
        entry |= {"take": reference.take, "region": reference.region and reference.region.digest}
        if reference.region:
            regions[reference.region.digest] = reference.region.masks.contiguous()
        if isinstance(source := reference.source, Blend):
            return entry | {"method": source.method, "parts": [describe(part) for part in source.parts]}
        pictures.append(source)
        return entry | {"picture": len(pictures) - 1}

    header = {
        "version": VERSION,
        "settings": {"preset": style.settings.preset, "changes": dict(style.settings.changes)},
        "references": [describe(r) for r in style.references],
    }
    header["digests"] = [picture.digest for picture in pictures]
    tensors = {
        f"{number}.{name}": tensor.clone(memory_format=torch.contiguous_format)
        for number, picture in enumerate(pictures)
        for name, tensor in (("pixels", picture.pixels), ("mask", picture.mask))
        if tensor is not None
    }
    return save(tensors | regions, {KEY: json.dumps(header, allow_nan=False)})


def _picture(tensors: dict[str, torch.Tensor], number: int, digest: str) -> Picture:
    picture = Picture(tensors[f"{number}.pixels"], tensors.get(f"{number}.mask"))
    if picture.digest != digest:
        raise ValueError(f"picture {number + 1} has changed since it was saved")
    return picture


def _reference(entry: dict[str, Any], pictures: list[Picture], tensors: dict[str, torch.Tensor]) -> Reference:
    source: Picture | Blend
    if "parts" in entry:
        source = Blend(
            tuple(_reference(part, pictures, tensors) for part in entry["parts"]),
            METHODS[METHODS.index(entry["method"])],
        )
    else:
        source = pictures[entry["picture"]]
    region = Region.of(tensors[entry["region"]]) if entry.get("region") else None
    if region and region.digest != entry["region"]:
        raise ValueError("a region has changed since it was saved")
    weight, caption, famous = float(entry["weight"]), str(entry["caption"]), float(entry["famous"])
    return Reference(source, weight, caption, famous, entry.get("take", EVERYTHING), region)
