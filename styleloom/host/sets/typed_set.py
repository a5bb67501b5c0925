"""The set that a Prompt Set node's inputs describe, for that node, the canvas, and nodes further on."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...graph import upstream
from ...sets import items
from ...sets.lines import Row, with_reroll
from ...sets.picks import NumberedLines, Numbering, picked
from ...sets.table import heading_of
from ..pictures import input_folder

TEXTS = ("prompts", "style", "only", "reroll", "file")


def rows_of(prompts: str, file: str) -> list[Row]:
    if not file.strip():
        return items.read(prompts)
    if not (path := input_folder.path_of("file", file)).is_file():
        raise ValueError(f"`file` is {file!r}, and ComfyUI's input folder has no such file. Choose it again.")
    return items.read_file(path)


def set_of(prompts: str = "", style: str = "", only: str = "", reroll: str = "", file: str = "") -> items.PromptSet:
    return items.prompt_set(rows_of(prompts, file), style, only, reroll)


def preview(asked: Mapping[str, str]) -> Any:
    """What the canvas lists. With `again`, the number of an item, it is the input that re-rolls that item."""
    texts = {name: asked.get(name, "") for name in TEXTS}
    whole = items.prompt_set(rows_of(texts["prompts"], texts["file"]), reroll=texts["reroll"])
    drawn = picked("only", texts["only"], whole.total, whole.numbering.names) or whole.numbering.numbers
    if "again" in asked:
        return _rerolling(whole, int(asked["again"]), texts)
    shown = [item.record(None) | {"drawn": item.number in drawn} for item in whole.items[: items.MAX_DRAWN]]
    return {"items": shown, "total": whole.total, "drawn": len(drawn)}


def _rerolling(whole: items.PromptSet, number: int, texts: Mapping[str, str]) -> dict[str, str]:
    """So that it moves with its item: beside the line of a list, and by name for a table's row."""
    row = whole.items[number - 1].row
    if texts["file"].strip() or heading_of("prompts", texts["prompts"]):
        return {"reroll": whole.numbering.rerolling([number])}
    lines = texts["prompts"].splitlines()
    lines[row.line] = with_reroll(lines[row.line], row.rolls + 1)
    return {"prompts": "\n".join(lines)}


def numbering_of(count: int, prompts: str, hidden: Any) -> Numbering:
    """From the set's `prompts` if they are connected, or else from the one Prompt Set before the node.

    `hidden` holds that node's hidden inputs. Pictures that are not a whole set are counted from 1.
    """
    found = prompts.numbering if isinstance(prompts, NumberedLines) else _numbering_before(count, hidden)
    return found if found and len(found.numbers) == count else Numbering(tuple(range(1, count + 1)))


def _numbering_before(count: int, hidden: Any) -> Numbering | None:
    graph, node = (hidden.prompt or {}, hidden.unique_id) if hidden else ({}, "")
    before = [graph.get(one, {}) for one in upstream(graph, [node, 0], lambda name, _: name != "unstyled")]
    sets = [entry["inputs"] for entry in before if entry.get("class_type") == "StyleloomPromptSet"]
    if len(sets) != 1:
        return None
    texts = {name: value for name in TEXTS if isinstance(value := sets[0].get(name), str)}
    with suppress(ValueError):  # names cannot be read where the prompts come by wire
        if "prompts" in texts or texts.get("file"):
            return set_of(**texts).numbering
        only, rolls = (picked(name, texts.get(name, ""), items.MAX_ROWS, {}) for name in ("only", "reroll"))
        return Numbering(tuple(sorted(only) or range(1, count + 1)), rolls)
    return None
