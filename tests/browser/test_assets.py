"""A spreadsheet in and named files out, on both canvases."""

import csv
import json

import pytest
from PIL import Image

from devtools.templates import TEMPLATES
from harness.bootstrap import WORK
from harness.frontend import open_frontend
from harness.rehearsal import rehearse

NAMES = {"star": "a star", "home": "a house", "Boat é": "a boat", "fish": "a fish", "love": "a heart", "<b>": "a tree"}
SHEET = "Spring icons;\r\n;\r\nName;Prompt\r\n" + "".join(f"{name};{words}\r\n" for name, words in NAMES.items())


@pytest.mark.parametrize("canvas", ["classic", "nodes-2"])
def test_six_rows_give_six_transparent_files_and_one_is_redone(server, canvas):
    server.run(rehearse(TEMPLATES["save-style"]()).api())
    graph, folder = rehearse(TEMPLATES["icon-set"](), 2), server.base / "output" / canvas
    graph.of_kind("StyleloomSaveSet")[0].inputs["folder"] = canvas
    (prompts,) = graph.of_kind("StyleloomPromptSet")
    prompts.inputs["prompts"] = "# animals\n- a fox\n- a hen // later"

    def files():
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.png")}

    def reroll(words):
        listed.filter(has_text=words).locator("button").click()
        listed.filter(has_text=words).filter(has_text="↻1").wait_for()

    with open_frontend(server, nodes_2=canvas == "nodes-2") as frontend:
        frontend.load(graph.workflow())
        frontend.screenshot(WORK / "screenshots" / f"set-{canvas}.png")
        listed = frontend.page.locator(".styleloom-item:visible")
        reroll("2.a hen")
        assert frontend.prompt()[str(prompts.number)]["inputs"]["prompts"].endswith("- a hen [reroll 1] // later")
        with frontend.page.expect_file_chooser() as chooser:
            frontend.page.get_by_text("Choose a CSV file").click()
        chooser.value.set_files({"name": "icons.csv", "mimeType": "text/csv", "buffer": SHEET.encode("utf-8-sig")})
        listed.filter(has_text="6.<b>: a tree").wait_for()
        frontend.run()
        first = files()
        reroll("home")
        frontend.run()
        frontend.screenshot(WORK / "screenshots" / f"set-{canvas}.png")
        assert "Saved 1, and left 5 unchanged\nMoved 1 to earlier/" in frontend.panels()
        assert not [error for error in frontend.errors if "/extensions/" in error]
    assert sorted(first) == sorted(["star.png", "home.png", "Boat é.png", "fish.png", "love.png", "_b_.png"])
    assert files() == first | {"home.png": files()["home.png"], "earlier/home.1.png": first["home.png"]} != first
    for name in first:
        with Image.open(folder / name) as image:
            assert image.getchannel("A").getextrema() == (0, 255)
            assert json.loads(image.info["workflow"])["nodes"]
    rows = list(csv.DictReader((folder / "manifest.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["name"], row["reroll"], row["seed"]) for row in rows[1::5]] == [
        ("home", "1", "10"),
        ("home", "0", "10"),
    ]
    assert "LoadStyle icons.safetensors" in rows[0]["style"]
