"""The job's graph, as the host hands it to a node."""

from collections.abc import Callable, Iterator
from typing import Any

Graph = dict[str, dict[str, Any]]


def is_link(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2


def ancestors(graph: Graph, node: str, follow: Callable[[str], bool]) -> Iterator[str]:
    """The nodes that reach `node` through inputs whose names `follow` accepts."""
    pending, seen = [node], {node}
    while pending:
        for name, link in graph.get(pending.pop(), {}).get("inputs", {}).items():
            if follow(name) and is_link(link) and link[0] not in seen:
                seen.add(link[0])
                pending.append(link[0])
                yield link[0]
