"""ComfyUI's {this|that}, decided by a seed and not anew in each job."""

import random
import re

_PIECE = re.compile(r"\\[{|}]|[{|}]|\\|[^{|}\\]+")
MAX_DEPTH = 100  # braces within more are words


def chosen(text: str, seed: int) -> str:
    """Braces with no bar between them stay, as in a prompt that is JSON, and so do those after a backslash."""
    dice = random.Random(seed)
    open_groups: list[list[list[str]]] = [[[]]]  # the pieces of each option of each group; the first is the text
    for piece in _PIECE.findall(text):
        if piece == "{" and len(open_groups) <= MAX_DEPTH:
            open_groups.append([[]])
        elif piece == "|" and len(open_groups) > 1:
            open_groups[-1].append([])
        elif piece == "}" and len(open_groups) > 1:
            options = ["".join(option) for option in open_groups.pop()]
            # Of `random`'s methods, only this one is promised to give the same in every Python.
            picked = options[int(dice.random() * len(options))] if len(options) > 1 else "{" + options[0] + "}"
            open_groups[-1][-1].append(picked)
        else:
            open_groups[-1][-1].append(piece[1] if piece in (r"\{", r"\|", r"\}") else piece)
    return "{".join("|".join("".join(option) for option in group) for group in open_groups)
