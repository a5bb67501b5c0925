"""A set's pictures as named files in ComfyUI's output folder."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import comfy.model_management
import folder_paths
import numpy as np
from comfy.cli_args import args as host_arguments
from PIL import Image, ImageChops, PngImagePlugin

from ...sets import manifest, takes
from ...sets.names import parts_of

SAME_WITHIN = 2  # levels of 255, by which a picture differs from itself when it is drawn in another batch
COMPRESSION = 4  # as Save Image's


@dataclass(frozen=True)
class Asset:
    stem: str
    image: Image.Image
    record: dict[str, Any]


@dataclass(frozen=True)
class Saved:
    """`files` are as the host's /view takes them."""

    files: list[dict[str, str]]
    written: int
    redone: int
    csv_written: bool


def folder_of(typed: str) -> Path:
    """Empty is the output folder itself."""
    root, text = Path(folder_paths.get_output_directory()), typed.strip().strip('"').rstrip("/\\")
    folder = root.joinpath(*parts_of("folder", text)) if text else root
    for inner in (folder, folder / takes.EARLIER):
        if not Path(os.path.realpath(inner)).is_relative_to(root.resolve()):
            raise ValueError(f"`folder` is {typed!r}, where a link leads out of ComfyUI's output folder.")
    return folder


def save(folder: Path, assets: Sequence[Asset], graphs: Mapping[str, Any]) -> Saved:
    """`graphs` are the job's own descriptions, by which a dropped picture restores its workflow."""
    texts = {name: json.dumps(graph) for name, graph in graphs.items()}
    written = redone = 0
    with takes.locked(folder):
        records = manifest.read(folder)
        try:
            for asset in assets:
                comfy.model_management.throw_exception_if_processing_interrupted()
                path = folder / f"{asset.stem}.png"
                if _shows(path, asset.image):
                    records[path.name] = records.get(path.name, {}) | asset.record
                    continue
                content = _png(asset, texts)
                for earlier in takes.set_aside([path]):
                    records[earlier.relative_to(folder).as_posix()] = records.pop(path.name, {})
                    redone += 1
                takes.write(path, content)
                records[path.name], written = asset.record, written + 1
        finally:
            csv_written = manifest.write(folder, records)
    subfolder = "/".join(folder.relative_to(folder_paths.get_output_directory()).parts)
    stems = dict.fromkeys(asset.stem for asset in assets)
    files = [{"filename": f"{stem}.png", "subfolder": subfolder, "type": "output"} for stem in stems]
    return Saved(files, written, redone, csv_written)


def _shows(path: Path, image: Image.Image) -> bool:
    """Whether the file is this picture already, and so is to be left as it is."""
    try:
        with Image.open(path) as saved:
            if (saved.size, saved.mode) != (image.size, image.mode):
                return False
            return np.asarray(ImageChops.difference(saved, image)).max() <= SAME_WITHIN
    except OSError:
        return False


def _png(asset: Asset, texts: Mapping[str, str]) -> bytes:
    info = PngImagePlugin.PngInfo()
    if not host_arguments.disable_metadata:
        own = {"Description": asset.record["prompt"], "styleloom": json.dumps(asset.record)}
        for name, text in {**texts, **own}.items():
            info.add_text(name, text.encode(errors="replace").decode())
    asset.image.save(content := BytesIO(), "PNG", pnginfo=info, compress_level=COMPRESSION)
    return content.getvalue()
