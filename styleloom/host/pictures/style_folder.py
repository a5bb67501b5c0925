"""Where saved styles live: models/styleloom_styles, and whatever extra_model_paths.yaml adds under that key."""

import re
import unicodedata
from pathlib import Path

import folder_paths

FOLDER = "styleloom_styles"
SUFFIX = ".safetensors"
MAX_NAME_BYTES = 200
# What some system forbids in a file name, so that a style saved here can be copied anywhere.
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.I)

folder_paths.add_model_folder_path(FOLDER, str(Path(folder_paths.models_dir) / FOLDER))


def names() -> list[str]:
    return sorted({file.name for folder in _folders() for file in folder.glob(f"*{SUFFIX}")})


def path_of(name: str) -> Path:
    """The file of that name, or the place for a new one."""
    stem = unicodedata.normalize("NFC", name).strip().removesuffix(SUFFIX)
    if not 0 < len(stem.encode()) <= MAX_NAME_BYTES or _FORBIDDEN.search(stem):
        raise ValueError(f'`name` is {name!r}. Use a short plain file name, with no folders and none of <>:"/\\|?*')
    candidates = [
        folder / (spelling + SUFFIX) for folder in _folders() for spelling in (stem, unicodedata.normalize("NFD", stem))
    ]
    return next(filter(Path.exists, candidates), candidates[0])


def _folders() -> list[Path]:
    return [Path(folder) for folder in folder_paths.get_folder_paths(FOLDER)]
