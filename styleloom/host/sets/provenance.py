"""What the job's graph says of how some pictures were made."""

from collections.abc import Iterator
from typing import Any

from ...graph import Graph, is_link, upstream

SEED_INPUTS = ("seed", "noise_seed")
RANKED = ("StyleloomScore", 3)  # an output that has the pictures in another order
# The inputs that say what each of these nodes gives a style.
STYLE_INPUTS = {
    "StyleloomApply": ("preset", "strength"),
    "StyleloomAlignBatch": ("preset", "strength"),
    "StyleloomLoadStyle": ("name", "weight"),
    "StyleloomReference": ("image", "weight"),
    "StyleloomMoodboard": ("folder", "pictures", "weight"),
    "StyleloomPalette": ("colours", "weight"),
    "StyleloomBlend": ("method",),
}


def seed_of(graph: Graph, link: Any) -> int | None:
    """That of the sampler which first gave these pictures their noise. None if another node computes it."""
    samplers = [one for one in _before(graph, link) if one["inputs"].get("add_noise") not in ("disable", False)]
    seeds = [_value(graph, one["inputs"][name]) for one in samplers for name in SEED_INPUTS if name in one["inputs"]]
    return seeds[-1] if seeds and isinstance(seeds[-1], int) else None


def style_of(graph: Graph, link: Any) -> list[str]:
    """Such as ["Apply auto 1.0", "Reference linocut.png 0.7"]."""
    described = []
    for entry in _before(graph, link):
        if names := STYLE_INPUTS.get(entry["class_type"]):
            values = (_value(graph, entry["inputs"].get(name)) for name in names)
            words = [str(value) for value in values if value not in (None, "")]
            described.append(" ".join([entry["class_type"].removeprefix("Styleloom"), *words]))
    return described


def is_reordered(graph: Graph, link: Any) -> bool:
    wires = [link, *(wire for entry in _before(graph, link) for wire in entry["inputs"].values())]
    return any(is_link(wire) and (graph.get(wire[0], {}).get("class_type"), wire[1]) == RANKED for wire in wires)


def _before(graph: Graph, link: Any) -> Iterator[dict[str, Any]]:
    """The nearer first. A sampler that draws a reference did not make these pictures."""
    drawn = [one["inputs"].get("image") for one in graph.values() if one.get("class_type") == "StyleloomReference"]
    return (graph[node] for node in upstream(graph, link, lambda _, wire: wire not in drawn) if node in graph)


def _value(graph: Graph, given: Any) -> Any:
    """What was typed there, or into a node that has only that one input, such as Load Image or a primitive."""
    if not is_link(given):
        return given
    inputs = graph.get(given[0], {}).get("inputs", {})
    (only,) = inputs.values() if len(inputs) == 1 else (None,)
    return _value(graph, only)
