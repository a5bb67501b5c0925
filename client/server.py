"""One ComfyUI server, through its own HTTP API."""

import asyncio
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp

from styleloom.graph import Graph

from .workflow import UPLOADS

UNREACHABLE = (aiohttp.ClientError, asyncio.TimeoutError, ConnectionError)
TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=120)
POLL_SECONDS = 1  # where there is no socket to tell of the job's end
QUIET_SECONDS = 10  # with no news for so long, the server is asked whether it still has the job


class UnfitError(Exception):
    """The server lacks something that every job needs."""


class FailedError(Exception):
    """One job failed."""


@dataclass(frozen=True)
class Server:
    address: str
    http: aiohttp.ClientSession

    async def upload(self, files: Mapping[str, bytes]) -> None:
        """The host keeps a file that it has already as it is."""
        for name, content in files.items():
            form = aiohttp.FormData({"subfolder": UPLOADS})
            form.add_field("image", content, filename=name)
            async with self.http.post(f"{self.address}/upload/image", data=form) as reply:
                if not reply.ok:
                    raise UnfitError(f"it answers {reply.status} {reply.reason} to an upload")
                if (await reply.json())["name"] != name:
                    raise UnfitError(f"its input/{UPLOADS}/{name} is damaged; delete that file")

    async def run(self, graph: Graph, on_step: Callable[[int, int], None]) -> dict[str, Any]:
        """The job's outputs by node id."""
        client = uuid.uuid4().hex
        async with self.http.ws_connect(f"{self.address}/ws", params={"clientId": client}) as socket:
            job = await self._queue(graph, client)
            try:
                while True:
                    await _until_quiet(socket, job, on_step)
                    if (outputs := await self._outputs(job)) is not None:
                        return outputs
                    await asyncio.sleep(POLL_SECONDS * socket.closed)  # a proxy may close one that is idle
            except asyncio.CancelledError:
                await self._cancel(job)
                raise

    async def download(self, file: Mapping[str, str]) -> bytes:
        async with self.http.get(f"{self.address}/view", params=file, raise_for_status=True) as reply:
            return await reply.read()

    async def json(self, route: str) -> Any:
        async with self.http.get(self.address + route, raise_for_status=True) as reply:
            return await reply.json()

    async def _queue(self, graph: Graph, client: str) -> str:
        async with self.http.post(f"{self.address}/prompt", json={"prompt": graph, "client_id": client}) as reply:
            queued = await reply.json()
        reasons = [
            f"{node['class_type']}: {error['details'] or error['message']}"
            for node in (queued.get("node_errors") or {}).values()
            for error in node["errors"]
        ]
        if "error" in queued or reasons:  # the status is 200 when only some outputs are valid
            raise UnfitError("; ".join(reasons) or queued["error"]["message"])
        return queued["prompt_id"]

    async def _outputs(self, job: str) -> dict[str, Any] | None:
        """None while it waits or runs. The queue is read first, since a job goes from there to the history."""
        waiting = any(entry[1] == job for entries in (await self.json("/queue")).values() for entry in entries)
        if not (ended := (await self.json(f"/history/{job}")).get(job)):
            if waiting:
                return None
            raise FailedError("the job was taken from its queue")
        for event, details in ended["status"]["messages"]:
            if event in ("execution_error", "execution_interrupted"):
                raise FailedError(details.get("exception_message", "the job was cancelled there").strip())
        return ended["outputs"]

    async def _cancel(self, job: str) -> None:
        with suppress(*UNREACHABLE):
            for route, body in (("/queue", {"delete": [job]}), ("/interrupt", {"prompt_id": job})):
                (await self.http.post(self.address + route, json=body)).release()


async def _until_quiet(socket: aiohttp.ClientWebSocketResponse, job: str, on_step: Callable[[int, int], None]) -> None:
    """Returns when the job ends, the socket closes, or nothing is heard."""
    with suppress(asyncio.TimeoutError):
        while not socket.closed:
            message = await socket.receive(QUIET_SECONDS)
            event = message.json() if message.type == aiohttp.WSMsgType.TEXT else {}
            if isinstance(about := event.get("data"), dict) and about.get("prompt_id") == job:
                if event["type"] == "progress":
                    on_step(about["value"], about["max"])
                elif event["type"] == "executing" and about["node"] is None:  # sent once /history has the job
                    return
