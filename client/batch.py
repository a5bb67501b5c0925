"""Hands chunks to whichever server is free, and those of a server that fails to the others."""

import asyncio
import sys
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from tqdm import tqdm

from styleloom.sets.items import Item

from .results import Results
from .server import TIMEOUT, UNREACHABLE, FailedError, Server, UnfitError
from .workflow import SAVING, Workflow

JOBS_PER_SERVER = 2  # so that it draws one while the other is fetched
ATTEMPTS = 2  # of a chunk whose job fails
FAILURES_IN_A_ROW = 4  # after which a server gets no more
RETRY_SECONDS = 1  # between calls on a server that is down
PATIENCE_SECONDS = 60  # for a server to come back, when there is no other


@dataclass
class Chunk:
    items: list[Item]
    failures: int = 0


@dataclass
class Worker:
    """`trouble` says why the server is not in use, and `last_seen` when it last answered."""

    server: Server
    trouble: str = ""
    last_seen: float = -float("inf")
    failures: int = 0
    dismissed: bool = False
    has_files: bool = False
    uploading: asyncio.Lock = field(default_factory=asyncio.Lock)


async def run(
    addresses: Sequence[str], workflow: Workflow, items: Sequence[Item], results: Results, size: int
) -> list[str]:
    """Makes what is missing, and says what could not be made."""
    # Chunks are cut before what is made is left out, so that an item has the same neighbours in every run.
    wanted = ([item for item in items[at : at + size] if not results.has(item)] for at in range(0, len(items), size))
    chunks = deque(Chunk(own) for own in wanted if own)
    made = len(items) - sum(len(chunk.items) for chunk in chunks)
    with tqdm(total=len(items), initial=made, unit="picture", file=sys.stdout) as bar:
        async with aiohttp.ClientSession(timeout=TIMEOUT, connector=aiohttp.TCPConnector(limit=0)) as http:
            batch = Dispatch([Worker(Server(address, http)) for address in addresses], chunks, workflow, results, bar)
            await batch.finish()
        missing = len(items) - bar.n
    if not missing:
        return []
    troubles = [f"{worker.server.address}: {worker.trouble}" for worker in batch.workers if worker.trouble]
    return [
        *dict.fromkeys(batch.errors),
        *troubles,
        f"{missing} of {len(items)} pictures are missing. Run again to make them.",
    ]


@dataclass
class Dispatch:
    workers: list[Worker]
    chunks: deque[Chunk]
    workflow: Workflow
    results: Results
    bar: Any
    errors: list[str] = field(default_factory=list)
    in_hand: int = 0

    async def finish(self) -> None:
        """Each server gets a first job before any gets a second."""
        await asyncio.gather(*(self._work(worker) for _ in range(JOBS_PER_SERVER) for worker in self.workers))

    async def _work(self, worker: Worker) -> None:
        while (self.chunks or self.in_hand) and not worker.dismissed and self._has_hope():
            if await self._is_ready(worker) and self.chunks:
                await self._attempt(worker, self.chunks.popleft())
            else:
                await asyncio.sleep(RETRY_SECONDS if worker.trouble else RETRY_SECONDS / 20)

    def _has_hope(self) -> bool:
        recently = time.monotonic() - PATIENCE_SECONDS
        return any(not one.dismissed and (not one.trouble or one.last_seen > recently) for one in self.workers)

    async def _is_ready(self, worker: Worker) -> bool:
        async with worker.uploading:
            if not worker.has_files:
                try:
                    await worker.server.json("/system_stats")
                    await worker.server.upload(self.workflow.uploads)
                    worker.has_files, worker.trouble, worker.last_seen = True, "", time.monotonic()
                except (UnfitError, *UNREACHABLE) as error:
                    self._set_back(worker, error)
        return worker.has_files and not worker.dismissed

    async def _attempt(self, worker: Worker, chunk: Chunk) -> None:
        self.in_hand += 1
        try:
            await self._draw(worker.server, chunk.items)
            worker.failures = 0
        except FailedError as error:
            worker.failures += not chunk.failures  # a second failure is the chunk's own
            chunk.failures += 1
            if chunk.failures < ATTEMPTS:
                self.chunks.append(chunk)
            else:
                self.errors.append(f"{worker.server.address}: {error}")
            if worker.failures >= FAILURES_IN_A_ROW:
                self._set_back(worker, UnfitError(f"{worker.failures} jobs in a row failed: {error}"))
        except (UnfitError, *UNREACHABLE) as error:
            self.chunks.appendleft(chunk)
            self._set_back(worker, error)
        finally:
            self.in_hand -= 1

    async def _draw(self, server: Server, items: Sequence[Item]) -> None:
        graph, places = self.workflow.job(items)
        outputs = await server.run(graph, lambda step, steps: self.bar.set_postfix_str(f"step {step} of {steps}"))
        saved, score = outputs[SAVING], self.workflow.score
        scores = outputs[score]["scores"][0]["pictures"] if score else None
        pictures = [await server.download(saved["images"][place]) for place in places]
        for item, place, picture in zip(items, places, pictures, strict=True):
            figures = scores[place] | {"number": item.number} if scores else {}
            self.results.keep(item, picture, figures | saved["records"][place] | {"server": server.address})
        self.bar.update(len(items))

    def _set_back(self, worker: Worker, error: BaseException) -> None:
        if not worker.trouble and worker.has_files:
            worker.last_seen = time.monotonic()
        is_refusal, was_well = isinstance(error, UnfitError), not worker.trouble
        worker.dismissed, worker.has_files = worker.dismissed or is_refusal, False
        worker.trouble = str(error) if is_refusal else f"no ComfyUI answers there ({error or type(error).__name__})"
        if was_well and self._has_hope():
            self.bar.write(f"{worker.server.address}: {worker.trouble}", file=sys.stderr)
