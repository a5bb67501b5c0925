"""Downloads a helper model from Hugging Face. Only a whole download takes the model's name."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.utils

WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # the first that the repository has
# No code, no adapters and no shard index, all of which can point a loader elsewhere.
SMALL_FILES = ("config.json", "preprocessor_config.json", "tokenizer.json")
REFUSALS = (401, 403, 404)


class DownloadError(RuntimeError):
    """The model did not arrive. Another try may bring it."""


class RefusedError(DownloadError):
    """The hub has no such model, or will not give it out."""


def download(name: str, root: Path, check: Callable[[Path], None], weights: bool) -> Path:
    """The model's new folder under `root`. `check` sees the small files before the weights are fetched."""
    import huggingface_hub

    target, partial = root / name, root / ".partial" / name

    def from_hub(step: Callable[[], Any]) -> Any:
        try:
            return step()
        except comfy.model_management.InterruptProcessingException:
            raise
        except Exception as error:  # the hub's errors have no common base across its versions
            comfy.model_management.throw_exception_if_processing_interrupted()
            raise _failure(name, target, error) from None

    def get(files: list[str]) -> None:
        huggingface_hub.snapshot_download(
            name, local_dir=partial, allow_patterns=files, tqdm_class=_progress(), max_workers=1
        )
        if not all((partial / file).is_file() for file in files):  # a hub that goes away now is not reported
            raise ConnectionError("the hub stopped answering")

    offered = from_hub(lambda: huggingface_hub.HfApi().list_repo_files(name))
    small, large = ([file for file in wanted if file in offered] for wanted in (SMALL_FILES, WEIGHTS))
    if "config.json" not in small or (weights and not large):
        raise ValueError(f"`model` {name} needs a config.json and either {' or '.join(WEIGHTS)}, and lacks one.")
    from_hub(lambda: get(small))
    try:
        check(partial)
    except ValueError:
        shutil.rmtree(partial)  # or the next try would take these files as already fetched
        raise
    if weights:
        from_hub(lambda: get(large[:1]))
    target.mkdir(parents=True, exist_ok=True)
    for file in sorted(filter(Path.is_file, partial.iterdir()), key=lambda file: file.name == "config.json"):
        file.replace(target / file.name)
    shutil.rmtree(partial)
    return target


def _failure(name: str, target: Path, error: Exception) -> DownloadError:
    by_hand = (
        f"To install it by hand, put its .json files and its {' or '.join(WEIGHTS)} "
        f"from https://huggingface.co/{name} in {target}."
    )
    answers = (getattr(getattr(one, "response", None), "status_code", None) for one in (error, error.__cause__))
    if (status := next(filter(None, answers), None)) in REFUSALS:
        return RefusedError(f"The hub refused {name} ({status}). Check the name, and your access to it. {by_hand}")
    reason = f"the hub answered {status}" if status else f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    return DownloadError(f"Could not download {name} ({reason}). Queue again to retry. {by_hand}")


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
