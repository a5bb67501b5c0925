"""Save Set's files."""

import csv
import json
import uuid

import folder_paths
import pytest
import torch
from PIL import Image

from harness.session import run
from pack.styleloom.pixels import from_image

TABLE = 'name,prompt\nfox,a fox\n"../../CON: a?",a hen\n007,"=HYPERLINK(""x"");-1"\n,猫 on a mat'
FILES = ["fox.png", "_.._CON_ a_.png", "007.png", "004 猫 on a mat.png"]
PICTURES = torch.rand(4, 16, 16, 3, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_paths, "output_directory", str(tmp_path / "output"))
    return tmp_path / "output" / "sets" / "spring"


@pytest.fixture
def save(toy, folder):
    def saving(images=PICTURES, only="", **inputs):
        drawn = run("StyleloomPromptSet", clip=toy.clip, prompts=TABLE, only=only)[3]
        run("StyleloomSaveSet", **{"images": images, "set": drawn, "folder": "sets\\spring/"} | inputs)
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.png")}

    return saving


def test_each_item_is_a_file_under_its_name_with_its_own_prompt(save, folder):
    assert sorted(save()) == sorted(FILES)
    for file, picture, start in zip(FILES, PICTURES, ("a fox", "a hen", "=HYPER", "猫"), strict=True):
        with Image.open(folder / file) as image:
            assert image.info["Description"].startswith(start)
            torch.testing.assert_close(from_image(image), picture, atol=1 / 255, rtol=0)


def test_the_manifest_has_exact_values_for_programs_and_text_for_spreadsheets(save, folder):
    save()
    assert [one["name"] for one in json.loads((folder / "manifest.json").read_bytes())][2:] == ["007", ""]
    rows = list(csv.DictReader((folder / "manifest.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["file"], row["item"]) for row in rows] == list(zip(FILES, "1234", strict=True))
    assert (rows[2]["name"], rows[2]["prompt"]) == ("'007", "'=HYPERLINK(\"x\");'-1")


def test_a_redo_keeps_every_earlier_take_and_touches_no_other_file(save, folder):
    first = save()
    assert save(PICTURES + 1 / 255) == first
    second = save(torch.cat((1 - PICTURES[:1], PICTURES[1:])))
    third = save(PICTURES[3:], only="fox")
    assert third == first | {
        "fox.png": third["fox.png"],
        "earlier/fox.1.png": first["fox.png"],
        "earlier/fox.2.png": second["fox.png"],
    }
    assert len(set(third.values())) == 6
    (folder / "007.png").unlink()
    assert sorted(save(PICTURES[3:], only="fox")) == sorted(
        one["file"] for one in json.loads((folder / "manifest.json").read_bytes())
    )


def test_a_mask_of_any_size_makes_them_transparent(save, folder):
    masks = torch.ones(4, 8, 8)
    masks[0, :, :4] = 0
    save(list(PICTURES.split(1)), mask=masks)
    fox, last = (from_image(Image.open(folder / file))[..., 3] for file in FILES[::3])
    assert (fox[:, :7].max(), fox[:, 9:].min(), last.min()) == (0, 1, 1)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"images": PICTURES[:3]}, "`images` has 3 pictures, and `set` has 4"),
        ({"mask": torch.ones(2, 8, 8)}, "`mask` has 2 masks for 4"),
        ({"mask": torch.zeros(1, 64, 64)}, "`mask` is all black"),
        ({"scores": "a fox"}, "`scores` is not a report"),
        *(
            ({"folder": name}, "`folder` is")
            for name in ("../up", "a/../../up", "/tmp/x", "C:\\x", "nul", "a?", "link/a")
        ),
    ],
)
def test_what_cannot_be_saved_rightly_is_refused_before_any_file(save, tmp_path, inputs, message):
    for name in ("output", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "output" / "link").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ValueError, match=message):
        save(**inputs)
    assert not list(tmp_path.rglob("*.png"))


def test_load_set_pairs_files_by_name_or_else_in_order(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(folder_paths, "input_directory", str(tmp_path))

    def loaded(names, prompts, only=""):
        (folder := tmp_path / uuid.uuid4().hex).mkdir()
        (folder / "notes.txt").write_text("no picture")
        for shade, name in enumerate(names):
            Image.new("L", (16 + 8 * shade, 16), shade).save(folder / name)
        drawn = run("StyleloomPromptSet", clip=toy.clip, prompts=prompts, only=only)[3]
        return (run("StyleloomLoadSet", set=drawn, folder=folder.name)[0].mean((1, 2, 3)) * 255).round().tolist()

    pages, table = ["page 10.png", "Page 2.png", "page 1.bmp"], "name,prompt\nfox,a\nhen,b"
    assert (loaded(pages, "a\nb\nc"), loaded(pages, "a\nb\nc", only="3")) == ([2, 1, 0], [0])
    assert loaded(["cow.png", "HEN.png", "fox.png"], table) == [2, 1]
    with pytest.raises(ValueError, match="and 0 for 'hen'"):
        loaded(["fox.png", "hem.png"], table, only="hen")
    with pytest.raises(ValueError, match="`folder` has 3 pictures, and the Prompt Set has 2"):
        loaded(pages, table)
