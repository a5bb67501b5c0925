"""Which files the picture on a wire comes from, read from the job's graph."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import folder_paths
import nodes

from ...graph import Graph, is_link, upstream

LOADERS = ("LoadImage", "LoadImageOutput")
FOLDER_LOADER, FOLDER_SUFFIXES = "LoadImageDataSetFromFolder", (".png", ".jpg", ".jpeg", ".webp")
JOIN = "JoinImageWithAlpha"
# Nodes that only scale a picture or a mask, and perhaps crop it about its centre, by the input that takes it.
SCALERS = {
    "ImageScale": "image",
    "ImageScaleBy": "image",
    "ImageScaleToMaxDimension": "image",
    "ImageScaleToTotalPixels": "image",
    "ResizeImageMaskNode": "input",
}
PICTURE_TYPES = ("IMAGE", "*", "COMFY_MATCHTYPE_V3")


@dataclass(frozen=True)
class Route:
    """From a loader through nothing but scaling and joining. `alpha` is the wire that was joined as alpha."""

    loader: str
    scaled: bool
    cropped: bool
    alpha: Any


def route_to(graph: Graph, link: Any) -> Route | None:
    scaled, cropped, alpha = False, False, None
    for _ in graph:  # no route is longer, and the graph may not have been validated yet
        if not is_link(link):
            break
        kind, inputs = (graph.get(link[0], {}).get(key) for key in ("class_type", "inputs"))
        if kind in (*LOADERS, FOLDER_LOADER):
            return Route(link[0], scaled, cropped, alpha)
        if not inputs or kind not in (*SCALERS, JOIN):
            break
        scaled |= kind in SCALERS
        cropped, alpha = cropped or "center" in inputs.values(), alpha or inputs.get("alpha")
        link = inputs.get(SCALERS.get(kind, "image"))
    return None


def is_mask_of(graph: Graph, link: Any, loader: str) -> bool:
    """Whether the wire is that loader's own MASK, perhaps scaled."""
    while is_link(link) and (kind := graph.get(link[0], {}).get("class_type")) in SCALERS:
        link = graph[link[0]]["inputs"].get(SCALERS[kind])
    if is_link(link) and graph.get(link[0], {}).get("class_type") == "LoadImageMask":
        return graph[link[0]]["inputs"] == graph[loader]["inputs"] | {"channel": "alpha"}
    return link == [loader, 1]


def uses_mask_of(graph: Graph, node: str, loader: str) -> bool:
    return [loader, 1] in graph.get(node, {}).get("inputs", {}).values()


def loaders_before(graph: Graph, link: Any) -> list[str]:
    """Those whose picture reaches the wire as a picture, and not through a latent or a mask."""
    before = upstream(graph, link, lambda _, wire: _carries_a_picture(graph, wire))
    return [node for node in before if graph.get(node, {}).get("class_type") in (*LOADERS, FOLDER_LOADER)]


def file_of(entry: dict[str, Any], index: int) -> Path | None:
    """What a loader reads. One that makes a list reads it as item `index`."""
    if entry["class_type"] == FOLDER_LOADER:
        if not isinstance(name := entry["inputs"].get("folder"), str):
            return None
        folder = Path(folder_paths.get_input_directory(), name)
        files = [file for file in os.listdir(folder) if file.lower().endswith(FOLDER_SUFFIXES)]  # noqa: PTH208 (its order)
        return folder / files[min(index, len(files) - 1)] if files else None
    name = entry["inputs"].get("image")
    return Path(folder_paths.get_annotated_filepath(name)) if isinstance(name, str) else None


def _carries_a_picture(graph: Graph, link: list[Any]) -> bool:
    source = nodes.NODE_CLASS_MAPPINGS.get(graph.get(link[0], {}).get("class_type"))
    return source is not None and any(str(kind) in PICTURE_TYPES for kind in source.RETURN_TYPES[link[1] :][:1])
