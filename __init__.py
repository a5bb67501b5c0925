"""Styleloom: one style for a set of pictures, from several weighted references."""

from pathlib import Path

from .nodes import Styleloom
from .styleloom.host import queueing, routes
from .styleloom.host.pictures import style_folder
from .styleloom.host.sets import carrier
from .styleloom.host.web import serve_files

WEB_DIRECTORY = "js"


async def comfy_entrypoint() -> Styleloom:
    from server import PromptServer

    carrier.keep_dynamic_loading()
    if server := getattr(PromptServer, "instance", None):
        serve_files(server, Path(__file__).parent)
        routes.add_routes(server)
        server.add_on_prompt_handler(queueing.queued)
        style_folder.clear_drafts()
    return Styleloom()
