"""Where saved styles live: models/styleloom_styles, and whatever extra_model_paths.yaml adds under that key."""

import shutil
import time
import unicodedata
from contextlib import suppress
from pathlib import Path

import folder_paths

from ...sets.names import parts_of
from ...style.style_file import DRAFT_PREFIX
from ..cache import stamp_of
from . import input_folder

FOLDER = "styleloom_styles"
SUFFIX = ".safetensors"
UPLOADED = f"{SUFFIX} [input]"  # ends the name of a style that a program has uploaded with its job
ABANDONED_SECONDS = 60  # a younger draft may be one that another server is writing

folder_paths.add_model_folder_path(FOLDER, str(Path(folder_paths.models_dir) / FOLDER))


def names() -> list[str]:
    """With their subfolders. Hidden files, such as the "._" twins that macOS leaves, are no styles."""
    found = (file.relative_to(folder) for folder in _folders() for file in folder.rglob(f"*{SUFFIX}") if file.is_file())
    return sorted({file.as_posix() for file in found if not any(part.startswith(".") for part in file.parts)})


def path_of(name: str) -> Path:
    """The file of that name, or the place for a new one."""
    if name.endswith(UPLOADED):
        return input_folder.path_of("name", name)
    relative = "/".join(parts_of("name", name.strip().removesuffix(SUFFIX))) + SUFFIX
    candidates = [
        folder / spelling for folder in _folders() for spelling in (relative, unicodedata.normalize("NFD", relative))
    ]
    return next(filter(Path.exists, candidates), candidates[0])


def stamp(name: str) -> str | None:
    """None if there is no such style."""
    try:
        return stamp_of(path_of(name))
    except (OSError, ValueError):
        return None


def clear_drafts() -> None:
    """Those that a killed ComfyUI left."""
    for draft in [draft for folder in _folders() for draft in folder.rglob(f"{DRAFT_PREFIX}*")]:
        with suppress(OSError):
            inside = list(draft.iterdir())
            is_old = all(time.time() - one.stat().st_mtime > ABANDONED_SECONDS for one in (draft, *inside))
            if is_old and all(one.name == "draft" for one in inside):
                shutil.rmtree(draft)


def _folders() -> list[Path]:
    return [Path(folder) for folder in folder_paths.get_folder_paths(FOLDER)]
