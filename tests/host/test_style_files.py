import json
import os

import folder_paths
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from devtools.session import run
from devtools.studio import references, toy
from pack.styleloom.style.references import originals


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setitem(folder_paths.folder_names_and_paths, "styleloom_styles", ([str(tmp_path / "styles")], set()))
    return tmp_path / "styles"


def save(chain, name="ink", **inputs):
    return run("StyleloomSaveStyle", references=chain, name=name, **inputs)


def load(name="ink.safetensors", **inputs):
    return run("StyleloomLoadStyle", name=name, **inputs)


@pytest.mark.parametrize("architecture", ["unet", "flux"])
def test_a_loaded_style_draws_the_same_on_any_model(drawn, architecture):
    studio, pictures = toy(architecture), drawn[1]
    blend = run("StyleloomBlend", references=references(pictures[:2], [1, 2], caption='a "moon" 猫'), vae=studio.vae)[0]
    (chain,) = run(
        "StyleloomReference", image=pictures[2:3], mask=torch.ones(1, 64, 64).tril(), famous=True, references=blend
    )
    (settings,) = run("StyleloomSettings", shift=2.5, levels=2)
    save(chain, " Café 猫.safetensors", settings=settings)
    loaded, loaded_settings = load("Cafe\u0301 猫")
    assert loaded_settings == settings
    assert [(r.caption, r.famous) for r in originals(loaded)] == [(r.caption, r.famous) for r in originals(chain)]
    assert torch.equal(
        *(studio.sample(studio.styled(one, settings=settings), size=64, steps=2) for one in (chain, loaded))
    )


def test_a_style_chains_with_more_references(drawn):
    save(references(drawn[1][:2], [30, 10]))
    chain, _ = load(weight=2.0, references=references(drawn[1][2:3]))
    assert [one.weight for one in chain] == [1, 1.5, 0.5]


def test_nothing_is_overwritten_silently_or_half_written(drawn, folder, monkeypatch):
    first, second = references(drawn[1][:1]), references(drawn[1][1:2])
    save(first)
    save(first)
    with pytest.raises(FileExistsError, match="Change `name`, or switch `overwrite` on"):
        save(second)

    def disk_full(_):
        raise OSError("disk full")

    with monkeypatch.context() as patches, pytest.raises(OSError, match="disk full"):
        patches.setattr(os, "fsync", disk_full)
        save(second, overwrite=True)
    assert load()[0][0].source.digest == first[0].source.digest
    assert [file.name for file in folder.iterdir()] == ["ink.safetensors"]
    save(second, overwrite=True)
    assert load()[0][0].source.digest == second[0].source.digest


@pytest.mark.parametrize("name", ["../ink", "..\\ink", "/ink", "C:ink", "a/b", "", ".", "NUL", "x" * 300])
def test_names_stay_in_the_folder(reference, name, tmp_path):
    for use in (lambda: save(reference, name), lambda: load(name)):
        with pytest.raises(ValueError, match="`name` is"):
            use()
    assert not list(tmp_path.rglob("*"))


def test_damaged_foreign_newer_and_missing_files_are_named(reference, folder):
    save(reference)
    content = (folder / "ink.safetensors").read_bytes()
    for damaged in (b"", content[:500], content[:-1], content[:-9] + b"x" * 9):
        (folder / "bad.safetensors").write_bytes(damaged)
        with pytest.raises(ValueError, match=r"bad\.safetensors is damaged"):
            load("bad")
    save_file({"weight": torch.zeros(1)}, folder / "lora.safetensors")
    with pytest.raises(ValueError, match="not a Styleloom style"):
        load("lora")
    with safe_open(folder / "ink.safetensors", "pt") as file:
        header = json.loads(file.metadata()["styleloom"]) | {"version": 3}
    save_file(load_file(folder / "ink.safetensors"), folder / "new.safetensors", {"styleloom": json.dumps(header)})
    with pytest.raises(Exception, match=r"has format 3.*Update Styleloom"):
        load("new")
    with pytest.raises(FileNotFoundError, match="no such style"):
        load("absent")


def test_a_style_keeps_its_takes_its_regions_and_changes_to_auto(drawn):
    top = torch.ones(1, 8, 8).tril()
    (chain,) = run(
        "StyleloomPalette", colours="navy gold", references=references(drawn[1][:1], take="marks", region=top)
    )
    save(chain, settings=run("StyleloomAdjust", control="beta", value="4")[0])
    loaded, settings = load()
    assert (settings.preset, settings.changes) == ("auto", (("beta", 4.0),))
    assert [(r.take, r.region) for r in loaded] == [(r.take, r.region) for r in chain]
    placed, _ = load(region=top.mT)
    assert [float(r.region.masks.sum()) for r in placed] == [8, 36]
