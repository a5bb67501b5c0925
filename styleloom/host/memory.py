"""How much RAM the machine, or the container on it, can spare."""

import ctypes
import sys
from functools import cache
from pathlib import Path

import psutil

LEAST_HEADROOM = 2 * 2**30  # for the system and a browser
HEADROOM_SHARE = 8  # an eighth of all memory stays free, for what the host is about to load
# psutil sees the whole machine from within a container, which is killed at its own limit.
CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@cache
def total() -> int:
    limits = (file.read_text().strip() for file in CONTAINER_LIMITS if file.exists())
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdecimal())])


def spare() -> int:
    """Negative if memory is short. Mapped files, such as a checkpoint's, do not count: the system can drop them."""
    used = psutil.Process().memory_info()
    available = min(psutil.virtual_memory().available, total() - used.rss + getattr(used, "shared", 0))
    return available - max(LEAST_HEADROOM, total() // HEADROOM_SHARE)


def give_back() -> None:
    """glibc keeps freed blocks of under 32 MiB, which a layer's recording is, until it is asked for them."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
