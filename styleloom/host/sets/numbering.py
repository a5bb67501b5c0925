"""Which lines of a Prompt Set a batch of pictures shows."""

from typing import Any

from ...prompts import NumberedLines, Numbering
from ..graph import upstream


def numbering_of(count: int, prompts: str, hidden: Any) -> Numbering:
    """From the set's `prompts` if they are connected, or else from the one Prompt Set before the node.

    `hidden` holds that node's hidden inputs. Pictures that are not a whole set are counted from 1.
    """
    if isinstance(prompts, NumberedLines):
        found = prompts.numbering
    else:
        graph, node = (hidden.prompt or {}, hidden.unique_id) if hidden else ({}, "")
        before = [graph.get(one, {}) for one in upstream(graph, [node, 0], lambda name, _: name != "unstyled")]
        sets = [entry["inputs"] for entry in before if entry.get("class_type") == "StyleloomPromptSet"]
        typed = [sets[0].get(name, "") for name in ("only", "reroll")] if len(sets) == 1 else ["", ""]
        only, reroll = (value if isinstance(value, str) else "" for value in typed)
        found = Numbering.of(only, reroll, count)
    return found if len(found.numbers) == count else Numbering.of("", "", count)
