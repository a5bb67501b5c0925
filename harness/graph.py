"""A graph described once, and written both as a frontend workflow and as its API twin."""

import itertools
import json
from dataclasses import dataclass, field
from typing import Any

from .bootstrap import ROOT
from .session import NODES, widget_defaults

WIDGET_TYPES = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")
WIDTH, GAP, TITLE, GROUP_TITLE = 340, 20, 30, 50
WIDGET, TEXT_AREA, SOCKET, FOOT = 33, 120, 24, 36  # heights in Nodes 2.0, whose rows are the taller
# Room for what the frontend adds to a node: previews, players and our own result panels.
PANELS = json.loads((ROOT / "js" / "panels.json").read_bytes())
PANEL_MARGIN = 30
EXTRA_HEIGHT = {"LoadImage": 350, "LoadAudio": 110, "SaveImage": 380, "PreviewImage": 300, "KSampler": 26} | {
    name: height + PANEL_MARGIN for name, height in PANELS.items()
}
GROWTH = {"StyleloomSaveSet": 300}  # left free below a node, since its panel would stretch over room inside it


@dataclass(eq=False)
class Node:
    number: int
    kind: str
    group: str
    inputs: dict[str, Any]
    title: str | None = None
    downloads: list[dict[str, str]] = field(default_factory=list)

    def __getitem__(self, slot: int) -> "Wire":
        return Wire(self, slot)


@dataclass(frozen=True)
class Wire:
    node: Node
    slot: int


@dataclass
class Graph:
    """Each group is a column, in the order of first use."""

    note: str
    nodes: list[Node] = field(default_factory=list)

    def add(self, group: str, kind: str, title: str | None = None, /, **inputs: Any) -> Node:
        self.nodes.append(Node(len(self.nodes) + 1, kind, group, widget_defaults(kind) | inputs, title))
        return self.nodes[-1]

    def of_kind(self, kind: str) -> list[Node]:
        return [node for node in self.nodes if node.kind == kind]

    def api(self) -> dict[str, Any]:
        def value(given: Any) -> Any:
            return [str(given.node.number), given.slot] if isinstance(given, Wire) else given

        return {
            str(node.number): {"class_type": node.kind, "inputs": {name: value(x) for name, x in node.inputs.items()}}
            | ({"_meta": {"title": node.title}} if node.title else {})
            for node in self.nodes
        }

    def workflow(self) -> dict[str, Any]:
        drawn = {node: _drawn(node) for node in self.nodes}
        links: list[list[Any]] = []
        for node in self.nodes:
            for slot, socket in enumerate(drawn[node]["inputs"]):
                if isinstance(wire := node.inputs.get(socket["name"]), Wire):
                    socket["link"] = len(links) + 1
                    drawn[wire.node]["outputs"][wire.slot]["links"].append(socket["link"])
                    links.append([socket["link"], wire.node.number, wire.slot, node.number, slot, socket["type"]])
        text = self.note.replace("`", "**")  # Nodes 2.0 has shown code as dark blue on a note's brown
        note = _frame(len(self.nodes) + 1, "MarkdownNote", 420) | {"title": "About", "widgets_values": [text]}
        columns: dict[str, list[dict[str, Any]]] = {self.nodes[0].group: [note]}
        for node in self.nodes:
            columns.setdefault(node.group, []).append(drawn[node])
        groups = []
        for index, (title, members) in enumerate(columns.items()):
            left = index * (WIDTH + 3 * GAP)
            heights = (one["size"][1] + GROWTH.get(one["type"], 0) + TITLE + GAP for one in members)
            tops = list(itertools.accumulate(heights, initial=GROUP_TITLE))
            for member, top in zip(members, tops, strict=False):
                member["pos"] = [left + GAP, top + TITLE]
            groups.append(
                {"id": index + 1, "title": title, "bounding": [left, 0, WIDTH + 2 * GAP, tops[-1]], "color": "#3f789e"}
            )
        return {
            "last_node_id": note["id"],
            "last_link_id": len(links),
            "nodes": [*drawn.values(), note],
            "links": links,
            "groups": groups,
            "config": {},
            "extra": {"workflowRendererVersion": "Vue-corrected"},  # or older frontends rescale it, and wrongly
            "version": 0.4,
        }


def _frame(number: int, kind: str, height: int) -> dict[str, Any]:
    return {
        "id": number,
        "type": kind,
        "size": [WIDTH, height],
        "flags": {},
        "order": number,
        "mode": 0,
        "properties": {},
    }


def _drawn(node: Node) -> dict[str, Any]:
    definition = NODES[node.kind]
    declared = definition.INPUT_TYPES()
    sockets, widgets, values, height = [], [], [], FOOT + EXTRA_HEIGHT.get(node.kind, 0)
    for name, (kind, *rest) in (declared.get("required", {}) | declared.get("optional", {})).items():
        options = rest[0] if rest else {}
        socket = {"name": name, "type": kind if isinstance(kind, str) else "COMBO", "link": None}
        if socket["type"] not in WIDGET_TYPES or options.get("forceInput"):
            sockets.append(socket)
            continue
        widgets.append(socket | {"widget": {"name": name}})
        values.append(options.get("default", "") if isinstance(node.inputs[name], Wire) else node.inputs[name])
        values += ["fixed"] if options.get("control_after_generate") else []
        height += TEXT_AREA if options.get("multiline") else WIDGET
    names = getattr(definition, "RETURN_NAMES", None) or definition.RETURN_TYPES
    outputs = [
        {"name": name, "type": kind, "links": []} for name, kind in zip(names, definition.RETURN_TYPES, strict=True)
    ]
    drawn = _frame(node.number, node.kind, height + SOCKET * max(len(sockets), len(outputs)))
    drawn["properties"] = {"Node name for S&R": node.kind} | ({"models": node.downloads} if node.downloads else {})
    titled = {"title": node.title} if node.title else {}
    return drawn | titled | {"inputs": sockets + widgets, "outputs": outputs, "widgets_values": values}
