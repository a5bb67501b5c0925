"""Templates and result panels in the real frontend. Screenshots go to .dev/screenshots."""

import json
import os

import pytest

from devtools.templates import TEMPLATES, paths
from harness.bootstrap import ROOT, WORK
from harness.frontend import open_frontend
from harness.graph import Graph
from harness.rehearsal import rehearse

SHOTS = WORK / "screenshots"
EVERY_TEMPLATE = "STYLELOOM_SCREENSHOT_STEPS" in os.environ  # in Nodes 2.0 too
STEPS = int(os.environ.get("STYLELOOM_SCREENSHOT_STEPS", 1))
SHIPPED = [
    *(paths(name)[0] for name in TEMPLATES),
    *sorted((ROOT / "tests" / "data" / "released").glob("*/workflows/*.json")),
]


def holds(found, wanted):
    """Whether the canvas has the nodes, links and values of an API graph. It may have inputs added since."""
    assert {number: node["class_type"] for number, node in found.items()} == {
        n: node["class_type"] for n, node in wanted.items()
    }
    for number, node in wanted.items():
        assert {name: found[number]["inputs"].get(name) for name in node["inputs"]} == node["inputs"], node[
            "class_type"
        ]


class TestClassicCanvas:
    @pytest.fixture(scope="class")
    def frontend(self, server):
        with open_frontend(server) as opened:
            yield opened
        assert not [error for error in opened.errors if "/extensions/" in error]

    def test_every_template_of_every_release_loads_as_its_api_twin(self, frontend):
        assert sorted(frontend.server.call("GET", "/workflow_templates").json()["styleloom"]) == sorted(TEMPLATES)
        for path in SHIPPED:
            frontend.load(json.loads(path.read_bytes()))
            holds(frontend.prompt(), json.loads((path.parent / "api" / path.name).read_bytes()))
        frontend.page.keyboard.press("Escape")  # the notice that the real checkpoints are missing

    @pytest.mark.parametrize("name", TEMPLATES)
    def test_every_template_runs(self, frontend, name):
        check_template(frontend, name, SHOTS)

    def test_an_output_picture_restores_its_graph(self, frontend):
        graph = rehearse(TEMPLATES["several-references"](), 2)
        frontend.load(graph.workflow())
        saved = frontend.run()[str(graph.of_kind("SaveImage")[0].number)]["images"][0]
        frontend.load(TEMPLATES["save-style"]().workflow())
        frontend.drop(saved)
        holds(frontend.prompt(), graph.api())

    def test_panels(self, frontend):
        check_panels(frontend, "classic")


class TestNodes2:
    @pytest.fixture(scope="class")
    def frontend(self, server):
        with open_frontend(server, nodes_2=True) as opened:
            yield opened
        assert not [error for error in opened.errors if "/extensions/" in error]

    def test_panels(self, frontend):
        check_panels(frontend, "nodes-2")
        assert frontend.page.locator("[data-node-id] .styleloom-result").count() == 3

    @pytest.mark.parametrize("name", TEMPLATES if EVERY_TEMPLATE else ["several-references", "storybook"])
    def test_every_template_runs(self, frontend, name):
        check_template(frontend, name, SHOTS / "nodes-2")


def check_template(frontend, name, folder):
    if name == "icon-set":
        frontend.server.run(rehearse(TEMPLATES["save-style"]()).api())
        frontend.page.evaluate("async () => { await app.refreshComboInNodes() }")
    graph = rehearse(TEMPLATES[name](), STEPS)
    frontend.load(graph.workflow())
    outputs = frontend.run()
    frontend.screenshot(folder / f"{name}.png")
    savers = (*graph.of_kind("SaveImage"), *graph.of_kind("StyleloomSaveSet"))
    assert all(outputs[str(node.number)]["images"] for node in savers)
    panels = frontend.panels()
    for output in outputs.values():
        assert all(any(text in panel for panel in panels) for text in output.get("text", []))
    for node in graph.of_kind("StyleloomPromptSet"):
        items = outputs.get(str(node.number), {}).get("items", [])
        assert frontend.page.locator(".styleloom-item:visible").count() == len(items) or not items
    assert not frontend.overlaps()


def check_panels(frontend, name):
    text = '<img src=x onerror="window.ran=1"> "猫" 🙂'
    graph, panels = Graph("Panels"), frontend.page.locator(".styleloom-result:visible")
    picture = graph.add("Pictures", "LoadImage", image="picture-1.png")
    first = graph.add("Weights", "StyleloomReference", image=picture[0], weight=3.0)
    second = graph.add("Weights", "StyleloomReference", image=picture[0], weight=1.0, references=first[0])
    score = graph.add(
        "Score",
        "StyleloomScore",
        images=picture[0],
        references=second[0],
        prompts=text,
        text_model="",
        model="facebook/dinov2-small",
    )
    graph.add("Sheet", "PreviewImage", images=score[2])
    frontend.load(graph.workflow())
    frontend.run()
    frontend.screenshot(SHOTS / f"panels-{name}.png")
    for shown in (text, "75% of the total weight", "25% of the total weight"):
        panels.filter(has_text=shown).wait_for()
    assert frontend.page.evaluate("window.ran") is None
    frontend.edit(first, "weight", 9)
    panels.filter(has_text="90% of the total weight").wait_for()
