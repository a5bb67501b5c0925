"""The Moodboard, saved styles and shares, on the classic canvas and in Nodes 2.0."""

import base64
import json

import pytest
from PIL import Image

from devtools.templates.jobs import moodboard
from harness.awkward_files import files, saved
from harness.bootstrap import WORK
from harness.frontend import ACTIVE, BYPASSED, MUTED, open_frontend
from harness.graph import Graph
from harness.server import serve
from pack.styleloom.pixels import as_image
from pack.styleloom.style.style_file import read
from toy.world import scenes

pytestmark = pytest.mark.parametrize("nodes_2", [False, True])
DRAGGED = """(files) => {
    const transfer = new DataTransfer();
    for (const [name, content] of files) {
        transfer.items.add(new File([Uint8Array.from(atob(content), (character) => character.charCodeAt(0))], name));
    }
    return transfer;
}"""
COPY = """(id) => {
    app.canvas.selectItems([app.graph.getNodeById(id)]);
    app.canvas.copyToClipboard();
    app.canvas.pasteFromClipboard({ connectInputs: true, position: [900, 700] });
}"""
NEST = """(id) => {
    const { subgraph } = app.graph.convertToSubgraph(new Set([app.graph.getNodeById(id)]));
    window.nested = subgraph;
}"""
NOTE = "<b>For the autumn covers</b> 猫"


def twelve_files():
    first, second, third, fourth = map(as_image, scenes(4, seed=5)[1])
    return files() | {
        "wide é #1.webp": saved(first.resize((700, 200)), "WEBP"),
        "scan.TIF": saved(second, "TIFF"),
        "large.jpeg": saved(third.resize((3000, 4000), Image.Resampling.NEAREST), "JPEG"),
        "old.gif": saved(fourth, "GIF"),
    }


def board_shows(frontend, count):
    """The shares under the thumbnails, once all of those have come."""
    frontend.page.locator(".styleloom-tile img[src]:visible").nth(count - 1).wait_for()
    frontend.panels()
    return frontend.page.locator(".styleloom-tile:visible").all_inner_texts()


def test_twelve_files_become_a_style_that_outlives_a_reload_and_a_restart(tmp_path, nodes_2):
    graph, dropped = moodboard(), twelve_files() | {"notes.txt": b"no picture"}
    graph.of_kind("StyleloomSaveStyle")[0].inputs |= {"note": NOTE, "words": "flat colours"}
    with serve(tmp_path) as server, open_frontend(server, nodes_2) as frontend:
        page, tiles = frontend.page, frontend.page.locator(".styleloom-tile:visible")
        frontend.load(graph.workflow())
        frontend.screenshot(WORK / "screenshots" / f"empty-moodboard-{nodes_2}.png")
        transfer = page.evaluate_handle(DRAGGED, [[name, base64.b64encode(x).decode()] for name, x in dropped.items()])
        page.locator(".styleloom-add").dispatch_event("drop", {"dataTransfer": transfer})
        page.locator(".p-toast-message", has_text="notes.txt").wait_for()
        assert all("8.3%" in text for text in board_shows(frontend, 12))

        tiles.nth(1).locator("button").click()
        assert len(board_shows(frontend, 11)) == 11
        page.mouse.click(2100, 1100)
        page.keyboard.press("Control+z")
        assert len(board_shows(frontend, 12)) == 12
        tiles.nth(0).locator("[type=number]").fill("10")
        page.keyboard.press("Enter")
        tiles.nth(2).locator("[type=checkbox]").click()
        shares = board_shows(frontend, 12)
        assert [text.split()[0] for text in shares[:4]] == ["50%", "5%", "0%", "5%"]

        page.wait_for_timeout(1000)  # the frontend stores the open workflow after a pause
        page.reload()
        assert board_shows(frontend, 12) == shares
        frontend.run()
        frontend.screenshot(WORK / "screenshots" / f"full-moodboard-{nodes_2}.png")
        workflow = page.evaluate("JSON.stringify(app.graph.serialize())")
        assert not [error for error in frontend.errors if "/extensions/" in error]
    style = read(tmp_path / "models" / "styleloom_styles" / "moodboards" / "my style.safetensors")
    assert [one.weight for one in style.references] == pytest.approx([0.5] + [0.05] * 10)

    with serve(tmp_path) as server, open_frontend(server, nodes_2) as frontend:
        frontend.load(json.loads(workflow))
        assert board_shows(frontend, 12) == shares
        (loading := Graph("Load")).add("Style", "StyleloomLoadStyle", name="moodboards/my style.safetensors")
        frontend.load(loading.workflow())
        frontend.page.locator(".styleloom-gallery:visible", has_text=NOTE).wait_for()
        assert board_shows(frontend, 11) == ["50%"] + ["5%"] * 10
        frontend.screenshot(WORK / "screenshots" / f"load-style-{nodes_2}.png")


def test_shares_are_those_of_the_graph_that_would_be_queued(server, nodes_2):
    graph, chain = Graph("Shares"), {}
    picture = graph.add("Pictures", "LoadImage", image="picture-1.png")
    for weight in (1.0, 7.0, 2.0):
        chain = {"references": graph.add("Weights", "StyleloomReference", image=picture[0], weight=weight, **chain)[0]}
    graph.add("Apply", "StyleloomApply", **chain)
    first, second, third = graph.of_kind("StyleloomReference")
    with open_frontend(server, nodes_2) as frontend:
        page = frontend.page

        def shares():
            frontend.panels()
            shown = page.locator(".styleloom-result:visible").all_text_contents()
            return sorted(text.removesuffix(" of the total weight") for text in shown if text)

        frontend.load(graph.workflow())
        assert shares() == ["10%", "20%", "70%"]
        frontend.edit(third, "mode", BYPASSED)
        assert shares() == ["12.5%", "87.5%", "Left out"]
        page.keyboard.press("Control+z")
        assert shares() == ["10%", "20%", "70%"]
        frontend.edit(second, "mode", MUTED)
        assert shares() == ["100%", "Left out", "Not in use"]
        frontend.edit(second, "mode", ACTIVE)
        frontend.edit(first, "weight", 11)
        assert shares() == ["10%", "35%", "55%"]
        page.evaluate(COPY, second.number)
        assert shares() == ["10%", "35%", "55%", "Not in use"]
        page.evaluate(NEST, second.number)
        frontend.edit(first, "weight", 1)
        assert shares() == ["10%", "20%", "Not in use"]
        page.evaluate("app.canvas.openSubgraph(window.nested)")
        assert shares() == ["70%"]
        assert frontend.queue()["error"]["type"] == "prompt_no_outputs"  # Run still reaches the server
    assert not [error for error in frontend.errors if "/extensions/" in error]
