"""Serves the pack's scripts, help and templates from a folder whose name the host cannot serve."""

from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aiohttp import web

FOLDERS = {"extensions": "js", "workflow_templates": "workflows"}


def serve_files(server: Any, root: Path) -> None:
    """aiohttp's static routes, which the host uses, never match a name with a space or an accent."""
    if quote(root.name) == root.name:
        return
    name = "".join(f"\\U{ord(character):08x}" for character in root.name)
    for route, folder in FOLDERS.items():
        files = {file.relative_to(root / folder).as_posix(): file for file in (root / folder).rglob("*.*")}
        server.routes.get(f"/{route}/{{pack:{name}}}/{{file:.+}}")(partial(_send, files))


async def _send(files: dict[str, Path], request: web.Request) -> web.FileResponse:
    if request.match_info["file"] not in files:
        raise web.HTTPNotFound
    return web.FileResponse(files[request.match_info["file"]])
