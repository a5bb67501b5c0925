"""Finds a helper model's files by name, downloading them once. A name from a workflow is not to be trusted."""

import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import NoReturn

import folder_paths

from .download import SMALL_FILES, download

FOLDER = "styleloom"
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)

folder_paths.add_model_folder_path(FOLDER, str(Path(folder_paths.models_dir) / FOLDER))


def clean(name: str) -> str:
    """A relative path with forward slashes, also from a pasted Hugging Face address."""
    name = name.strip().strip('"').removeprefix("https://huggingface.co/").replace("\\", "/").rstrip("/")
    if not name or PureWindowsPath(name).anchor or any(not part.strip(". ") for part in name.split("/")):
        raise ValueError(
            f"`model` is {name!r}. Give a Hugging Face id, or a folder's name inside ComfyUI's model folders; "
            "other places can be added in extra_model_paths.yaml."
        )
    return name


def find(name: str) -> Path | None:
    """The file, or the folder with a config.json, of that name in one of the host's model folders."""
    others = [
        path
        for kind, (paths, _) in folder_paths.folder_names_and_paths.items()
        if kind != "custom_nodes"
        for path in paths
    ]
    for root in (*folder_paths.get_folder_paths(FOLDER), *others, folder_paths.models_dir):
        path = Path(root, name)
        if path.is_file() or (path / "config.json").is_file():
            return path
    return None


def fetch(name: str, model_types: Sequence[str], weights: bool = True) -> Path:
    """The folder of a model of one of these types."""
    if folder := find(name):
        _check(name, model_types, remedy(name, folder), folder)
        return folder
    if not _REPOSITORY.fullmatch(name):
        missing(name)
    retry = "A proxy or a sign-in page may have answered for the hub. Queue again to retry."
    return download(name, _root(), partial(_check, name, model_types, retry), weights)


def missing(name: str) -> NoReturn:
    raise FileNotFoundError(f"`model` {name} is in none of ComfyUI's model folders. Put it in {_root()}.")


def remedy(name: str, folder: Path) -> str:
    """For damaged files. They may be the user's own, so they are never replaced unasked."""
    if _REPOSITORY.fullmatch(name):
        return f"To download it afresh, delete the folder {folder} and queue again."
    return f"Replace the files in {folder}."


def _root() -> Path:
    return Path(folder_paths.get_folder_paths(FOLDER)[0])


def _check(name: str, model_types: Sequence[str], if_damaged: str, folder: Path) -> None:
    settings = {}
    for file in filter(Path.is_file, (folder / file for file in SMALL_FILES)):
        try:
            settings[file.name] = dict(json.loads(file.read_bytes()))
        except (ValueError, TypeError):
            raise ValueError(
                f"`model` {name} has a {file.name} that is not JSON: a web page, perhaps, or cut short. {if_damaged}"
            ) from None
    found = settings["config.json"].get("model_type") if settings else "a single file"
    if found not in model_types:
        raise ValueError(f"`model` {name} is {found}, and this node needs a {' or '.join(model_types)} model.")
