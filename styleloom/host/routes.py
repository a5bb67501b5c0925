"""The questions that the panels ask the server, each a POST of JSON to /styleloom/NAME."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from aiohttp import web

from ..style import picture_file, style_file
from .pictures import previews
from .sets import typed_set


def add_routes(server: Any) -> None:
    for name, answer in (previews.ROUTES | {"set": typed_set.preview}).items():
        server.routes.post(f"/styleloom/{name}")(_handler(answer))


def _handler(answer: Callable[[Mapping[str, str]], Any]) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handle(request: web.Request) -> web.Response:
        try:
            asked = {name: str(value) for name, value in dict(await request.json()).items()}
            return web.json_response(await asyncio.get_running_loop().run_in_executor(None, partial(answer, asked)))
        except (*picture_file.UNREADABLE, LookupError, TypeError, style_file.NewerStyleError) as error:
            return web.json_response({"error": str(error)})

    return handle
