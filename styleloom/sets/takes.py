"""A folder with a file for each item, in which a new take moves the last one aside and never over it."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

EARLIER = "earlier"  # the subfolder of the takes that were redone
DRAFT = ".styleloom-draft"
LOCK = ".styleloom-lock"


@contextmanager
def locked(folder: Path, seconds: float = -1) -> Iterator[None]:
    """All else here needs this: servers may share a folder. Raises `filelock.Timeout` after `seconds`."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK, timeout=seconds):
        yield


def write(path: Path, content: bytes) -> None:
    """Whole or not at all."""
    (draft := path.with_name(DRAFT)).write_bytes(content)
    draft.replace(path)


def set_aside(files: Sequence[Path]) -> list[Path]:
    """Moves those of one take's files that exist to earlier/NAME.1, or the next free number, and says where."""
    present = [file for file in files if file.exists()]
    for take in itertools.count(1):
        places = [file.parent / EARLIER / f"{file.stem}.{take}{file.suffix}" for file in files]
        if not any(place.exists() for place in places):
            break
    moved = [place for file, place in zip(files, places, strict=True) if file in present]
    for file, place in zip(present, moved, strict=True):
        place.parent.mkdir(exist_ok=True)
        file.rename(place)
    return moved
