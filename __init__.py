"""Styleloom: one style for a set of pictures, from several weighted references."""

from pathlib import Path

from .nodes import Styleloom
from .styleloom.host.queueing import watch_queue
from .styleloom.host.web import serve_files

WEB_DIRECTORY = "js"


async def comfy_entrypoint() -> Styleloom:
    serve_files(Path(__file__).parent)
    watch_queue()
    return Styleloom()
