"""A picture for each item of a set, from a folder in ComfyUI's input folder."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import comfy.model_management
import comfy.utils
import torch
from torch import Tensor

from ...sets.items import PromptSet
from ...style import picture_file
from ...style.pictures import opaque
from . import moodboard


def files_in(folder: str) -> list[moodboard.Tile]:
    """Those that are pictures, with page 2 before page 10."""
    tiles = [tile for tile in moodboard.tiles_of([], [folder.strip() or "."]) if not tile.problem]
    return sorted(tiles, key=lambda tile: re.sub(r"\d+", lambda digits: digits[0].zfill(20), _stem(tile.path.stem)))


def pictures_for(prompts: PromptSet, folder: str) -> Tensor:
    """All at the size of the folder's first, which is the same whichever items are drawn."""
    if not (files := [tile.path for tile in files_in(folder)]):
        raise ValueError(f"`folder` is {folder!r}, which has no pictures.")
    height, width = _read(files[0]).shape[:2]
    planes = (_read(file).movedim(-1, 0)[None] for file in _paired(prompts, files))
    return torch.cat([comfy.utils.common_upscale(one, width, height, "area", "center") for one in planes]).movedim(
        1, -1
    )


def _paired(prompts: PromptSet, files: Sequence[Path]) -> list[Path]:
    """By name, if any file has an item's, and else by their order."""
    named = [[file for file in files if _stem(file.stem) == _stem(item.stem)] for item in prompts.items]
    if not any(named) and not {_stem(file.stem) for file in files} & set(map(_stem, prompts.numbering.names.values())):
        return [files[pick] for pick in prompts.picks("`folder`", len(files))]
    for item, own in zip(prompts.items, named, strict=True):
        if len(own) != 1:
            raise ValueError(
                f"`folder` has pictures named after the items, and {len(own)} for {item.stem!r}. Give it one."
            )
    return [own[0] for own in named]


def _stem(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _read(file: Path) -> Tensor:
    comfy.model_management.throw_exception_if_processing_interrupted()
    try:
        return opaque(picture_file.read(file))
    except picture_file.UNREADABLE as error:
        raise ValueError(f"{file.name} in `folder` cannot be read: {error}") from None
