"""Writes nodes' results into the metadata of a job's pictures, also when those nodes are cached and do not run.

Save Image stores the job's graph and its `extra_pnginfo`. A node's notes are kept under a signature like that of the
host's cache, and are written into both when the first node of a later job starts.
"""

import hashlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from comfy_execution.progress import ProgressHandler, add_progress_handler, get_progress_state

from ..graph import Graph, is_link

MAX_KEPT = 10_000  # more than the host's own cache holds


class QueuedGraph(dict[str, dict[str, Any]]):
    """A job's graph with its `extra_pnginfo`, which the host hands only to nodes that run."""

    pnginfo: dict[str, Any] | None = None


@dataclass(frozen=True)
class Metadata:
    """One node's part of what a picture will hold."""

    node_id: str
    graph: Graph
    pnginfo: dict[str, Any] | None

    def set_meta(self, key: str, value: str) -> None:
        self.graph[self.node_id].setdefault("_meta", {})[key] = value
        if self.pnginfo is not None:
            self.pnginfo.setdefault(key, {})[self.node_id] = value

    def set_input(self, name: str, position: int, value: str) -> None:
        """As the picture's graph will open. `position` is among the node's widgets."""
        if not is_link((inputs := self.graph[self.node_id]["inputs"]).get(name)):
            inputs[name] = value
        values = _on_canvas((self.pnginfo or {}).get("workflow"), self.node_id).get("widgets_values")
        if isinstance(values, list) and len(values) >= position:
            values[position : position + 1] = [value]


Writer = Callable[[Metadata, list[str]], None]
WRITERS: dict[str, Writer] = {}  # by the class of node


class _Kept:
    """Notes by signature. When they are given up the epoch changes, and with it the host's cache keys."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.notes: dict[str, list[str]] = {}
        self.epoch = uuid.uuid4().hex


_KEPT = _Kept()


class _Job(ProgressHandler):
    NAME = "styleloom_notes"

    def __init__(self, graph: Graph) -> None:
        super().__init__(self.NAME)
        self.graph = graph
        self.started = False
        self.fresh: dict[str, list[str]] = {}
        noting = (node for node, entry in graph.items() if entry["class_type"] in WRITERS)
        self.queued = {node: dict(graph[node]["inputs"]) for node in noting}

    @cached_property
    def signatures(self) -> dict[str, str]:
        """Taken when the first node starts. By then the host has put every node's fingerprint into the graph."""
        known: dict[str, str] = {}
        return {node: _signature(self.graph, node, known) for node in self.queued}

    def start_handler(self, starting: str, *_: Any) -> None:
        if not self.started:
            self.started = True
            for node, signature in self.signatures.items():
                if signature in _KEPT.notes:
                    self.write(node)
        if starting in self.queued:  # it was not cached after all, and must run on its inputs as they were queued
            self.graph[starting]["inputs"].clear()
            self.graph[starting]["inputs"].update(self.queued[starting])

    def add(self, node: str, note: str) -> None:
        if node in self.signatures:  # one that another node expanded into is not in the graph
            _KEPT.notes[self.signatures[node]] = self.fresh.setdefault(node, [])
            self.fresh[node].append(note)
            self.write(node)

    def write(self, node: str) -> None:
        metadata = Metadata(node, self.graph, getattr(self.graph, "pnginfo", None))
        WRITERS[self.graph[node]["class_type"]](metadata, _KEPT.notes[self.signatures[node]])


def prepare(request: dict[str, Any]) -> None:
    """For a request to queue a job."""
    noting = [entry for entry in request["prompt"].values() if entry.get("class_type") in WRITERS]
    for entry in noting:
        entry.pop("is_changed", None)  # a graph out of a picture has it, and the host would not call `fingerprint`
    if noting:
        request["prompt"] = QueuedGraph(request["prompt"])
        request["prompt"].pnginfo = request.get("extra_data", {}).get("extra_pnginfo")


def fingerprint() -> str:
    """Part of a noting node's fingerprint, which is the one thing that the host asks of it in every job."""
    _running_job()
    return _KEPT.epoch


def add(hidden: Any, note: str) -> None:
    """From a running node, with its hidden inputs. It runs once for each item of a list."""
    if hidden:
        _running_job().add(hidden.unique_id, note)


def _running_job() -> _Job:
    """Made by its first fingerprint or, on a host that caches nothing and asks for none, by its first note."""
    progress = get_progress_state()
    if _Job.NAME not in progress.handlers:
        if len(_KEPT.notes) > MAX_KEPT:
            _KEPT.clear()
        add_progress_handler(_Job(progress.dynprompt.get_original_prompt()))
    return progress.handlers[_Job.NAME]


def _signature(graph: Graph, node: str, known: dict[str, str]) -> str:
    if node not in known:
        known[node] = ""  # ends a cycle, which the host reports
        entry = graph.get(node, {})
        inputs = [
            (name, _signature(graph, str(value[0]), known), value[1]) if is_link(value) else (name, value)
            for name, value in sorted(entry.get("inputs", {}).items())
        ]
        text = ascii((entry.get("class_type"), entry.get("is_changed"), inputs))
        known[node] = hashlib.sha256(text.encode()).hexdigest()
    return known[node]


def _on_canvas(workflow: Any, node_id: str) -> dict[str, Any]:
    """The saved node with this id, which is a path such as "4:2" within subgraphs. Empty if there is none."""
    try:
        subgraphs = {one["id"]: one for one in workflow.get("definitions", {}).get("subgraphs", [])}
        within = workflow
        for step in node_id.split(":"):
            node = {str(one["id"]): one for one in within["nodes"]}[step]
            within = subgraphs.get(node["type"])
    except (AttributeError, LookupError, TypeError):  # a program may send anything as the workflow
        return {}
    return node
