"""Results kept in RAM between jobs, while the host keeps the model that made them and the machine can spare it."""

import dataclasses
import itertools
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

import torch

from . import memory

T = TypeVar("T")
MAX_ENTRIES = 8192  # 64 references at 100 steps, and their prompts
LEAST_BYTES = 256 * 2**20  # kept however short memory is: latents and prompts, which are small and slow to make
WATCH_SECONDS = 0.5  # in which another model can load about 1 GiB


@dataclasses.dataclass
class _Entry:
    value: Any
    size: int
    last_use: int


class Cache:
    """Least recently used entries go first. An entry also goes with its owner, which it must not refer to.

    It holds at most `limit` bytes. `spare` tells how many more the machine can give, or if negative wants back.
    """

    def __init__(self, limit: int, spare: Callable[[], int]) -> None:
        self.limit, self.spare, self.size = limit, spare, 0
        self._entries: OrderedDict[tuple[int, Hashable], _Entry] = OrderedDict()
        self._owners: set[int] = set()
        self._clock, self._lock, self._is_watched = itertools.count(), threading.RLock(), False

    def now(self) -> int:
        return next(self._clock)

    def get(self, owner: object, key: Hashable, make: Callable[[], T]) -> T:
        if (value := self.find(owner, key)) is None:
            self.put(owner, key, value := make())
        return value

    def find(self, owner: object, key: Hashable) -> Any:
        with self._lock:
            if (entry := self._entries.get(slot := (id(owner), key))) is None:
                return None
            entry.last_use = self.now()
            self._entries.move_to_end(slot)
            return entry.value

    def put(self, owner: object, key: Hashable, value: Any, since: int | None = None) -> None:
        """`since` is when the job began. It is not kept at the cost of what that job has used.

        A job too large for the cache so keeps its first steps, where it would else push out each before its next use.
        """
        with self._lock:
            if id(owner) not in self._owners:
                self._owners.add(id(owner))
                weakref.finalize(owner, self._owner_gone, id(owner))
            self._remove(slot := (id(owner), key))
            self._entries[slot] = entry = _Entry(value, size_of(value), self.now())
            self.size += entry.size
            room, before = self._room(), entry.last_use if since is None else since
            if (
                self.size > room
                and sum(one.size for one in list(self._entries.values()) if one.last_use >= before) > room
            ):
                self._remove(slot)
            self._shrink(room)
            if self.size > LEAST_BYTES and not self._is_watched:
                self._is_watched = True
                threading.Thread(target=self._watch, name="Styleloom cache", daemon=True).start()

    def forget(self, owner: object) -> None:
        self._drop(id(owner))

    def _room(self) -> int:
        return self.limit if self.size <= LEAST_BYTES else min(self.limit, max(self.size + self.spare(), LEAST_BYTES))

    def _shrink(self, room: int) -> None:
        while self.size > room or len(self._entries) > MAX_ENTRIES:
            self._remove(next(iter(self._entries)))

    def _watch(self) -> None:
        """Memory runs short outside our nodes, as when the host loads another model."""
        while self._is_watched:
            time.sleep(WATCH_SECONDS)
            with self._lock:
                size = self.size
                self._shrink(self._room())
                is_last = self.size <= LEAST_BYTES
                self._is_watched = not is_last
            if self.size < size:
                memory.give_back()
            if is_last:
                return

    def _remove(self, slot: tuple[int, Hashable]) -> None:
        if entry := self._entries.pop(slot, None):
            self.size -= entry.size

    def _owner_gone(self, owner: int) -> None:
        self._owners.discard(owner)
        self._drop(owner)

    def _drop(self, owner: int) -> None:
        with self._lock:
            for slot in [slot for slot in list(self._entries) if slot[0] == owner]:
                self._remove(slot)


def stamp_of(path: Path) -> str:
    """Changes whenever the file does."""
    status = path.stat()
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"


def size_of(value: Any) -> int:
    """Bytes of the tensors in nested containers and dataclasses."""
    if isinstance(value, torch.Tensor):
        return value.nbytes
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(size_of, value)) if isinstance(value, list | tuple) else 0


CACHE = Cache(memory.total() // 2, memory.spare)
