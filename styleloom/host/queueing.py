"""Sees each job as it is queued, before the host validates it."""

from typing import Any

import folder_paths

from . import notes
from .graph import Graph, is_link

LISTENERS = ("StyleloomTranscribe", "StyleloomVoiceTone", "StyleloomMusicTags")
PLACEHOLDERS = ("memo.wav", "track.mp3")  # what a template names until its user has chosen a recording


def watch_queue() -> None:
    from server import PromptServer

    if server := getattr(PromptServer, "instance", None):
        server.add_on_prompt_handler(_queued)


def _queued(request: dict[str, Any]) -> dict[str, Any]:
    if isinstance(request.get("prompt"), dict):
        _leave_out_placeholders(request["prompt"])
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
