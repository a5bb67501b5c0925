"""A job's graph in API format, as a program sends it and the host hands it to a node."""

from collections.abc import Callable, Iterator
from typing import Any

Graph = dict[str, dict[str, Any]]


def is_link(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2


def upstream(graph: Graph, link: Any, follow: Callable[[str, list[Any]], bool]) -> Iterator[str]:
    """The node at the start of a wire, and those that reach it by inputs whose name and wire `follow` accepts."""
    pending = [link[0]] if is_link(link) else []
    seen = set(pending)
    while pending:
        yield (node := pending.pop())
        for name, wire in graph.get(node, {}).get("inputs", {}).items():
            if is_link(wire) and wire[0] not in seen and follow(name, wire):
                seen.add(wire[0])
                pending.append(wire[0])
