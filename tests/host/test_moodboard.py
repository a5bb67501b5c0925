import json
import unicodedata

import folder_paths
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from harness.awkward_files import saved
from harness.session import NODES, run
from pack.styleloom.style import board

SIZES = {"a.png": (64, 48), "b é.JPG": (30, 90), "c.webp": (80, 80)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """input/Café, named as macOS names it."""
    monkeypatch.setattr(folder_paths, "input_directory", str(tmp_path / "input"))
    (path := tmp_path / "input" / unicodedata.normalize("NFD", "Café")).mkdir(parents=True)
    for name, size in SIZES.items():
        Image.new("RGB", size, "teal").save(path / name)
    return path


def used(**inputs):
    """The width and weight of each reference."""
    ((chain,),) = run("StyleloomMoodboard", **inputs)
    return [(one.source.pixels.shape[1], round(one.weight, 3)) for one in chain]


def test_files_a_folder_and_wired_pictures_with_weights_and_switches(folder):
    Image.new("RGB", (20, 20)).save(folder.parent / "own.png")
    entries = [
        {"file": "own.png", "weight": 3},
        {"file": f"{folder.name}/a.png", "on": False, "in_folder": True},
        {"file": "elsewhere/gone.png", "weight": 9, "in_folder": True},
        {"file": "gone.png", "on": False},
        {"file": "#2", "weight": 0},
        {"file": "#3", "weight": 4},
    ]
    images = [torch.rand(2, 8, 10, 3), torch.rand(1, 8, 12, 4)]
    found = used(pictures=json.dumps(entries), folder="Café", images=images, weight=10.0)
    assert found == [(20, 3), (30, 1), (80, 1), (10, 1), (12, 4)]


@pytest.mark.parametrize("typed", [" Café/ ", "./Café", "input/Café", ".\\Café\\", '"{folder}"', "x/../Café"])
def test_a_folder_as_people_type_it(folder, typed):
    assert used(folder=typed.format(folder=folder)) == used(folder="Café")


def test_names_on_lines():
    assert used(pictures="\ufeffCafé\\c.webp\r\n\r\n Café/a.png [input]\n") == [(80, 0.5), (64, 0.5)]


@pytest.mark.parametrize("name", ["..", "../outside", "Café/../../outside", "..\\outside", "{outside}", "link", "C:x"])
def test_nothing_outside_the_input_folder_is_read(folder, tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    Image.new("RGB", (8, 8)).save(outside / "a.png")
    (folder.parent / "link").symlink_to(outside)
    for inputs in ({"folder": name.format(outside=outside)}, {"pictures": name.format(outside=outside) + "/a.png"}):
        with pytest.raises(ValueError, match="outside ComfyUI's input folder"):
            used(**inputs)


def test_what_is_no_picture_is_skipped_by_name(folder, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "outside.png")
    (folder / "link.png").symlink_to(tmp_path / "outside.png")
    (folder / "old").mkdir()
    for name in ("notes.txt", "page.png", ".DS_Store"):
        (folder / name).write_text("<html>")
    shown = NODES["StyleloomMoodboard"].execute(folder=["Café"]).ui
    assert shown["text"] == ["Used 3 of 7, and skipped 4"]
    assert [line.split(":")[0].rpartition("/")[2] for line in shown["skipped"]] == [
        "link.png",
        "notes.txt",
        "old",
        "page.png",
    ]


def test_what_would_change_the_style_is_refused_by_name(folder):
    (folder / "cut.png").write_bytes(saved(Image.effect_noise((64, 64), 50))[:900])
    Image.new("RGBA", (8, 8)).save(folder.parent / "clear.png")
    (many := folder.parent / "many").mkdir()
    for number in range(65):
        Image.new("RGB", (1, 1)).save(many / f"{number}.png")
    for inputs, message in (
        ({}, "no picture that is on"),
        ({"pictures": "gone.png"}, r"gone\.png, not in the input folder"),
        ({"folder": "gone"}, "no such folder"),
        ({"folder": "Café"}, r"cut\.png cannot be used"),
        ({"pictures": "clear.png"}, r"clear\.png cannot be used.*transparent"),
        ({"folder": "many"}, "65 pictures, and the limit is 64"),
        ({"pictures": '[{"file": "a.png", "wieght": 2}]'}, "wieght"),
        ({"pictures": '[{"file": "a.png", "weight": NaN}]'}, "Weights go from 0"),
        ({"pictures": '["a.png"'}, "not JSON"),
    ):
        with pytest.raises((ValueError, FileNotFoundError), match=message):
            used(**inputs)


values = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4)


@given(st.lists(values | st.dictionaries(st.sampled_from(["file", "weight", "on", "in_folder"]), values), max_size=3))
def test_any_json_is_a_sound_board_or_is_refused(items):
    try:
        entries = board.parse(json.dumps(items))
    except ValueError as error:
        assert "`pictures`" in str(error)
    else:
        assert len(entries) == len(items)
        assert all(
            isinstance(one.file, str) and 0 <= one.weight <= 1000 and isinstance(one.on, bool) for one in entries
        )
