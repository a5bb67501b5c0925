"""Styleloom: one style for a set of pictures, from several weighted references."""

from pathlib import Path

from .nodes import Styleloom
from .styleloom.host import queueing
from .styleloom.host.pictures import previews, style_folder
from .styleloom.host.web import serve_files

WEB_DIRECTORY = "js"


async def comfy_entrypoint() -> Styleloom:
    from server import PromptServer

    if server := getattr(PromptServer, "instance", None):
        serve_files(server, Path(__file__).parent)
        previews.add_routes(server)
        server.add_on_prompt_handler(queueing.queued)
        style_folder.clear_drafts()
    return Styleloom()
