"""Results kept in RAM between jobs, for as long as the host keeps the model that made them."""

import dataclasses
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

import psutil
import torch

T = TypeVar("T")
MAX_ENTRIES = 1024


class Cache:
    """Least recently used entries go first. An entry also goes with its owner, which it must not refer to."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._entries: OrderedDict[tuple[int, Hashable], tuple[Any, int]] = OrderedDict()
        self._owners: set[int] = set()

    @property
    def size(self) -> int:
        return sum(size for _, size in list(self._entries.values()))

    def get(self, owner: object, key: Hashable, make: Callable[[], T]) -> T:
        slot = (id(owner), key)
        if slot in self._entries:
            self._entries.move_to_end(slot)
            return self._entries[slot][0]
        value = make()
        if id(owner) not in self._owners:
            self._owners.add(id(owner))
            weakref.finalize(owner, self._owner_gone, id(owner))
        self._entries[slot] = (value, size_of(value))
        while self.size > self.limit or len(self._entries) > MAX_ENTRIES:
            self._entries.popitem(last=False)
        return value

    def forget(self, owner: object) -> None:
        self._drop(id(owner))

    def _owner_gone(self, owner: int) -> None:
        self._owners.discard(owner)
        self._drop(owner)

    def _drop(self, owner: int) -> None:
        for slot in [slot for slot in list(self._entries) if slot[0] == owner]:
            self._entries.pop(slot, None)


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


CACHE = Cache(min(4 * 2**30, psutil.virtual_memory().total // 6))
