"""Recovers what Load Image loses of a file: its alpha channel, and the range of 16-bit grey."""

from pathlib import Path
from typing import Any

import folder_paths
import numpy as np
import torch
from PIL import Image, ImageOps, ImageSequence
from torch import Tensor

from ..graph import Graph, ancestors, is_link

LOADERS = ("LoadImage", "LoadImageOutput")


def restore(graph: Graph, node: str, image: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The `image` of `node` with its file's alpha as a fourth channel, and the `mask` that is still meant as one.

    Load Image hands on the colours hidden under transparent pixels, and its MASK marks exactly those pixels.
    """
    inputs = graph.get(node, {}).get("inputs", {})
    if image.shape[-1] == 4 or not is_link(inputs.get("image")):
        return image, mask
    source = inputs["image"][0]
    if (grey := _deep_grey(graph.get(source, {}))) is not None and len(image) == 1:
        return grey, mask
    if (alpha := _alpha(graph.get(source, {}), len(image))) is not None:
        return torch.cat((image.cpu(), alpha[..., None]), -1), None if inputs.get("mask") == [source, 1] else mask
    used = [link for entry in graph.values() for link in entry["inputs"].values()]
    for loader in ancestors(graph, source, lambda name: name.startswith("image")):  # as pictures, not through a latent
        if [loader, 1] not in used and _alpha(graph.get(loader, {}), 1) is not None:
            raise ValueError(
                f"`image` comes from {graph[loader]['inputs']['image']}, whose transparency is lost on the way here. "
                "Connect Load Image straight to this node, one file per node, or use Join Image with Alpha."
            )
    return image, mask


def _file(entry: dict[str, Any]) -> Path | None:
    """The file that `entry` loads, if Pillow knows its kind."""
    name = entry.get("inputs", {}).get("image")
    if entry.get("class_type") not in LOADERS or not isinstance(name, str):
        return None
    path = Path(folder_paths.get_annotated_filepath(name))
    return path if path.suffix.lower() in Image.registered_extensions() else None


def _deep_grey(entry: dict[str, Any]) -> Tensor | None:
    """[1, height, width, 1], if `entry` loads 16-bit grey, which older hosts clip to white."""
    if (path := _file(entry)) is None:
        return None
    with Image.open(path) as file:
        if not file.mode.startswith("I;16"):
            return None
        return torch.from_numpy(np.array(ImageOps.exif_transpose(file), np.float32))[None, ..., None] / 65535


def _alpha(entry: dict[str, Any], frames: int) -> Tensor | None:
    """[frames, height, width], if `entry` loads a file that has transparent pixels."""
    # The mask editor saves what was painted as transparency, over pixels that are meant to be seen.
    if (path := _file(entry)) is None or "clipspace" in entry["inputs"]["image"]:
        return None
    with Image.open(path) as file:
        if not file.has_transparency_data:
            return None
        planes = [
            np.array(ImageOps.exif_transpose(frame).convert("RGBA").getchannel("A"))
            for _, frame in zip(range(frames), ImageSequence.Iterator(file), strict=False)
        ]
    alpha = torch.from_numpy(np.stack(planes))
    return alpha / 255 if alpha.min() < 255 else None
