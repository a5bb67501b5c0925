"""The files of a moodboard, for its node and for the canvas alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import comfy.model_management

from ...style import picture_file
from ...style.board import Entry
from ...style.pictures import MAX_SIDE, Picture, prepare
from ..cache import CACHE, stamp_of
from . import input_folder, painted

MAX_FILES = 1000  # in a folder, pictures or not
MISSING = "not in the input folder"
SYSTEM_FILES = ("thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Tile:
    """`stamp` changes whenever the file does. With a `problem`, it is no picture."""

    entry: Entry
    path: Path
    stamp: str
    problem: str

    @property
    def counts(self) -> bool:
        return self.entry.counts and not self.problem


def tiles_of(entries: Sequence[Entry], folders: Sequence[str]) -> list[Tile]:
    """The listed files, and then the folders'."""
    listed = {input_folder.path_of("pictures", entry.file): entry for entry in entries if not entry.is_wired}
    inside = dict.fromkeys(file for folder in folders if folder.strip() for file in _files_in(folder))
    own = {path: entry for path, entry in listed.items() if not entry.in_folder}
    found = {path: listed.get(path) or Entry(input_folder.name_of(path), in_folder=True) for path in inside}
    return [_tile(path, entry) for path, entry in (own | found).items()]


def _files_in(folder: str) -> Iterator[Path]:
    if not (path := input_folder.path_of("folder", folder)).is_dir():
        raise ValueError(f"`folder` is {folder!r}, and ComfyUI's input folder has no such folder.")
    files = sorted(path.iterdir(), key=lambda file: (file.name.casefold(), file.name))
    if len(files) > MAX_FILES:
        raise ValueError(f"`folder` has {len(files)} files, and the limit is {MAX_FILES}. Choose a smaller one.")
    return (file for file in files if not file.name.startswith(".") and file.name.lower() not in SYSTEM_FILES)


def _tile(path: Path, entry: Entry) -> Tile:
    if not input_folder.is_inside(path):
        return Tile(entry, path, "", "a link that leaves the input folder")
    if not path.is_file():
        return Tile(entry, path, "", "a folder" if path.is_dir() else MISSING)
    stamp = stamp_of(path)
    return Tile(entry, path, stamp, _problem(path, stamp))


@lru_cache(maxsize=4 * MAX_FILES)
def _problem(path: Path, stamp: str) -> str:
    try:
        with picture_file.opened(path):
            return ""
    except picture_file.UNREADABLE:
        return "not a picture that Styleloom can read"


def picture_of(tile: Tile) -> Picture:
    """Kept between jobs, so that a new weight reads no file again."""
    comfy.model_management.throw_exception_if_processing_interrupted()
    try:
        return CACHE.get(Tile, (tile.path, tile.stamp), lambda: prepare(*painted.read(tile.path, MAX_SIDE)))
    except picture_file.UNREADABLE as error:
        reason = str(error).replace("`image`", "It").rstrip(".")
        raise ValueError(f"{tile.entry.file} cannot be used: {reason}. Replace it, or switch it off.") from None
