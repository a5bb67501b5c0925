"""Paths that a workflow names within ComfyUI's input folder. They are not to be trusted."""

import os
import unicodedata
from pathlib import Path, PureWindowsPath

import folder_paths


def root() -> Path:
    return Path(os.path.abspath(folder_paths.get_input_directory()))  # noqa: PTH100 (links stay as they are)


def path_of(name: str, typed: str) -> Path:
    """`typed` is the value of the input `name`: a path from the input folder, or a whole one that leads into it."""
    text = typed.strip().strip("\"'").removesuffix(" [input]").replace("\\", "/")
    wanted = Path(os.path.normpath(root() / text))
    # Decided before any file is touched, since merely looking at a network path would contact its host.
    if not wanted.is_relative_to(root()) or "\0" in text or (PureWindowsPath(text).drive and not Path(text).drive):
        raise _outside(name, typed)
    relative = wanted.relative_to(root()).as_posix()
    spellings = [relative, *(unicodedata.normalize(form, relative) for form in ("NFC", "NFD"))]
    spellings += [spelling.removeprefix("input/") for spelling in spellings]
    path = next((root() / one for one in spellings if os.path.exists(root() / one)), wanted)  # noqa: PTH110 (no errors)
    if not is_inside(path):
        raise _outside(name, typed)
    return path


def is_inside(path: Path) -> bool:
    """Also after following links."""
    return Path(os.path.realpath(path)).is_relative_to(root().resolve())


def name_of(path: Path) -> str:
    return path.relative_to(root()).as_posix()


def _outside(name: str, typed: str) -> ValueError:
    return ValueError(
        f"`{name}` has {typed[:200]!r}, which is outside ComfyUI's input folder. Copy it into that folder."
    )
