"""Sees each job as it is queued, before the host validates it."""

from pathlib import Path
from typing import Any

import folder_paths

from ..graph import Graph, is_link
from . import notes
from .pictures import origins, painted

LISTENERS = ("StyleloomTranscribe", "StyleloomVoiceTone", "StyleloomMusicTags")
PLACEHOLDERS = ("memo.wav", "track.mp3")  # what a template names until its user has chosen a recording


def queued(request: dict[str, Any]) -> dict[str, Any]:
    if isinstance(request.get("prompt"), dict):
        _leave_out_placeholders(request["prompt"])
        _wire_painted_masks(request["prompt"])
        notes.prepare(request)
    return request


def _leave_out_placeholders(graph: Graph) -> None:
    """The host would drop the picture for the missing file, run the other sources, and call that a success."""
    for entry in graph.values():
        if entry.get("class_type") in LISTENERS and is_link(link := entry["inputs"].get("audio")):
            source = graph.get(link[0], {})
            file = source.get("inputs", {}).get("audio") if source.get("class_type") == "LoadAudio" else None
            if file in PLACEHOLDERS and not folder_paths.exists_annotated_filepath(file):
                del entry["inputs"]["audio"]


def _wire_painted_masks(graph: Graph) -> None:
    """A mask that was painted on a reference and serves nothing else is for that reference.

    It is wired here, and not just read by the node, so that the host's cache tells the two cases apart.
    """
    wires = {}
    for node, entry in graph.items():
        if entry.get("class_type") != "StyleloomReference" or "mask" in entry["inputs"]:
            continue
        if route := origins.route_to(graph, entry["inputs"].get("image")):
            name = graph[route.loader]["inputs"].get("image")
            is_painted = isinstance(name, str) and painted.is_painted(Path(name))
            if is_painted and not any(origins.uses_mask_of(graph, other, route.loader) for other in graph):
                wires[node] = [route.loader, 1]
    for node, wire in wires.items():
        graph[node]["inputs"]["mask"] = wire
