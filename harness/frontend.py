"""The real frontend in headless Chromium."""

import base64
import itertools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

from .bootstrap import chromium
from .graph import Node
from .server import Server

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
FIT = """() => {
    const boxes = [...app.graph.groups, ...app.graph.nodes].map((one) => [...one.pos, ...one.size]);
    const [left, top] = [0, 1].map((axis) => Math.min(...boxes.map((box) => box[axis])));
    const [right, bottom] = [0, 1].map((axis) => Math.max(...boxes.map((box) => box[axis] + box[axis + 2])));
    app.canvas.ds.scale = Math.min((innerWidth - 110) / (right - left), (innerHeight - 220) / (bottom - top), 1);
    app.canvas.ds.offset = [80 / app.canvas.ds.scale - left, 200 / app.canvas.ds.scale - top];
    app.canvas.draw(true, true);
}"""
DROP = """async (content) => {
    const bytes = Uint8Array.from(atob(content), (character) => character.charCodeAt(0));
    await app.handleFile(new File([bytes], "dropped.png", { type: "image/png" }));
}"""
EDIT = """([id, name, value]) => {
    const node = app.graph.getNodeById(id);
    if (name === "mode") node.mode = value;
    else node.widgets.find((widget) => widget.name === name).value = value;
}"""
# Each node's box as it is drawn.
BOXES = """() => app.graph.nodes.map((node) => {
    const shown = document.querySelector(`[data-node-id="${node.id}"]`);
    if (!shown) return [node.title, node.pos[0], node.pos[1] - 30, node.size[0], node.size[1] + 30];
    const { x, y, width, height } = shown.getBoundingClientRect();
    return [node.title, x, y, width, height];
})"""
ACTIVE, MUTED, BYPASSED = 0, 2, 4  # the modes of a node
PANELS_MS = 700  # within which the panels are drawn again


@dataclass
class Frontend:
    page: Page
    server: Server
    errors: list[str] = field(default_factory=list)
    last_job: str = ""

    def load(self, workflow: dict[str, Any]) -> None:
        """The view stays: in Nodes 2.0, frontend 1.32 misplaces the nodes of any workflow if it zooms meanwhile."""
        self.page.evaluate("async (workflow) => { await app.loadGraphData(workflow, true, false) }", workflow)
        self.page.wait_for_timeout(100)

    def drop(self, saved: dict[str, str]) -> None:
        """Drops a picture that a job saved on the canvas."""
        self.page.evaluate(DROP, base64.b64encode(self.server.call("GET", "/view", params=saved).content).decode())

    def edit(self, node: Node, name: str, value: Any) -> None:
        """Sets a widget, or the node's "mode"."""
        self.page.evaluate(EDIT, [node.number, name, value])
        self.page.mouse.click(2100, 1100)  # the frontend looks for changes after each click
        self.page.wait_for_timeout(100)

    def panels(self) -> list[str]:
        self.page.wait_for_timeout(PANELS_MS)
        return self.page.locator(".styleloom-result").all_text_contents()

    def overlaps(self) -> list[tuple[str, str]]:
        """The titles of nodes that cover each other."""
        return [
            (title, other)
            for (title, *a), (other, *b) in itertools.combinations(self.page.evaluate(BOXES), 2)
            if all(a[axis] < b[axis] + b[axis + 2] and b[axis] < a[axis] + a[axis + 2] for axis in (0, 1))
        ]

    def prompt(self) -> dict[str, Any]:
        """The graph on the canvas, as the Run button would send it."""
        return self.page.evaluate("async () => (await app.graphToPrompt()).output")

    def queue(self) -> dict[str, Any]:
        """Presses Run, and gives the server's reply."""
        with self.page.expect_response(
            lambda reply: reply.url.endswith("/prompt") and reply.request.method == "POST"
        ) as sent:
            self.page.evaluate("async () => { await app.queuePrompt(0) }")
        return sent.value.json()

    def run(self) -> dict[str, Any]:
        queued = self.queue()
        assert not queued["node_errors"] and "error" not in queued, queued
        self.last_job = queued["prompt_id"]
        outputs = self.server.wait(self.last_job)
        self.page.wait_for_function("(nodes) => nodes.every((node) => node in app.nodeOutputs)", arg=list(outputs))
        return outputs

    def screenshot(self, path: Path) -> None:
        self.page.evaluate(FIT)
        self.page.wait_for_timeout(700)  # previews load
        self.page.evaluate(FIT)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.page.screenshot(path=path)


@contextmanager
def open_frontend(server: Server, nodes_2: bool = False) -> Iterator[Frontend]:
    settings = {
        "Comfy.TutorialCompleted": True,
        "LiteGraph.Canvas.MinFontSizeForLOD": 0,
        "Comfy.Minimap.Visible": False,
        "Comfy.VueNodes.Enabled": nodes_2,
        "Comfy.Graph.CanvasInfo": False,
    }
    server.call("POST", "/settings", json=settings)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium() or sys.exit("Install Chromium."), args=FLAGS)
        page = browser.new_page(viewport={"width": 2200, "height": 1250})
        page.route(lambda url: not url.startswith((server.url, "blob:", "data:")), lambda route: route.abort())
        frontend = Frontend(page, server)
        page.on("pageerror", lambda error: frontend.errors.append(error.stack or error.message))
        page.goto(server.url)
        page.wait_for_function("!!window.app?.extensionManager?.workflow?.activeWorkflow", timeout=120_000)
        yield frontend
        browser.close()
