"""Finds a helper model's files by name, downloading them once. A name from a workflow is not to be trusted."""

import json
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NoReturn

import comfy.model_management
import comfy.utils
import folder_paths

FOLDER = "styleloom"
WEIGHTS = ("model.safetensors", "pytorch_model.bin")
# No code, no adapters and no shard index, all of which can point a loader elsewhere.
SMALL_FILES = ("config.json", "preprocessor_config.json", "tokenizer.json")
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)

folder_paths.add_model_folder_path(FOLDER, str(Path(folder_paths.models_dir) / FOLDER))


class WrongModelError(ValueError):
    """The files are those of another kind of model."""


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
    folder = find(name) or _download(name, model_types, weights)
    _check_type(name, folder, model_types)
    return folder


def missing(name: str) -> NoReturn:
    root = folder_paths.get_folder_paths(FOLDER)[0]
    raise FileNotFoundError(f"`model` {name} is in none of ComfyUI's model folders. Put it in {root}.")


def _check_type(name: str, folder: Path, model_types: Sequence[str]) -> None:
    found = json.loads((folder / "config.json").read_bytes()).get("model_type") if folder.is_dir() else "a single file"
    if found not in model_types:
        raise WrongModelError(f"`model` {name} is {found}, and this node needs a {' or '.join(model_types)} model.")


def _download(name: str, model_types: Sequence[str], weights: bool) -> Path:
    root = Path(folder_paths.get_folder_paths(FOLDER)[0])
    target = root / name
    if not _REPOSITORY.fullmatch(name):
        missing(name)
    import huggingface_hub

    # Only a finished download takes the real name, so an interrupted one is resumed and never loaded.
    partial = root / ".partial" / name

    def get(*files: str) -> bool:
        huggingface_hub.snapshot_download(
            name, local_dir=partial, allow_patterns=list(files), tqdm_class=_progress(), max_workers=1
        )
        return (partial / files[0]).is_file()

    try:
        if not get(*SMALL_FILES):
            raise FileNotFoundError("it has no config.json")
        _check_type(name, partial, model_types)
        if weights and not any(map(get, WEIGHTS)):
            raise FileNotFoundError(f"it has no {WEIGHTS[0]}")
    except Exception as error:  # the hub's errors have no common base across its versions
        comfy.model_management.throw_exception_if_processing_interrupted()
        if isinstance(error, comfy.model_management.InterruptProcessingException | WrongModelError):
            raise
        raise RuntimeError(
            f"Could not download {name} ({type(error).__name__}: {' '.join(str(error).split())[:200]}). "
            f"To install it by hand, put its .json files and {WEIGHTS[0]} "
            f"from https://huggingface.co/{name} in {target}."
        ) from None
    target.mkdir(parents=True, exist_ok=True)
    for file in sorted(filter(Path.is_file, partial.iterdir()), key=lambda file: file.name == "config.json"):
        file.replace(target / file.name)
    return target


def _progress() -> type:
    from tqdm import tqdm

    bar = comfy.utils.ProgressBar(1)

    class Progress(tqdm):
        def __init__(self, *args: Any, name: str = "", **options: Any) -> None:
            options["disable"] = False  # a disabled bar does not count
            super().__init__(*args, **options)

        def update(self, n: Any = 1) -> Any:
            if comfy.model_management.processing_interrupted():
                raise comfy.model_management.InterruptProcessingException
            if (shown := super().update(n)) and self.total:
                bar.update_absolute(self.n, self.total)
            return shown

    return Progress
