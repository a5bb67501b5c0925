import json
import os
import time
from io import BytesIO

import comfy.model_management
import folder_paths
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from harness.session import run
from harness.studio import references, toy
from pack.styleloom.host.pictures import style_folder
from pack.styleloom.style import stored_pictures, style_file
from pack.styleloom.style.pictures import Picture
from pack.styleloom.style.references import MAX_NESTING, originals
from pack.styleloom.style.settings import Effect


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setitem(folder_paths.folder_names_and_paths, "styleloom_styles", ([str(tmp_path / "styles")], set()))
    return tmp_path / "styles"


def save(chain, name="ink", **inputs):
    return run("StyleloomSaveStyle", references=chain, name=name, **inputs)


def load(name="ink.safetensors", **inputs):
    return run("StyleloomLoadStyle", name=name, **inputs)[:2]


def is_stored(found, given):
    return (found.pixels - given.pixels).abs().max() <= 1 / 255


@pytest.mark.parametrize("architecture", ["unet", "flux"])
def test_a_loaded_style_draws_the_same_on_any_model(drawn, architecture):
    studio, pictures = toy(architecture), (drawn[1] * 255).round() / 255  # as they come from files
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
    assert is_stored(load()[0][0].source, first[0].source)
    assert [file.name for file in folder.iterdir()] == ["ink.safetensors"]
    save(second, overwrite=True)
    assert is_stored(load()[0][0].source, second[0].source)


@pytest.mark.parametrize(
    "name", ["../ink", "..\\ink", "/ink", "C:ink", "a/../../b", "a//b", "a/.b", "", ".", "NUL", "x" * 300]
)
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


def test_a_style_keeps_its_dials_words_and_note_in_a_subfolder(reference, folder):
    save(
        reference,
        "Clients \\ Acme/ink",
        strength=0.5,
        colour=0.25,
        start=0.1,
        end=0.9,
        words=" linocut ",
        note="For 猫",
    )
    (folder / "._ink.safetensors").write_bytes(b"\0\5\x16\7")
    assert style_folder.names() == ["Clients/Acme/ink.safetensors"]
    _, settings, words = run("StyleloomLoadStyle", name=style_folder.names()[0])
    effect = Effect.of(settings)
    assert (effect.strength, effect.colour, effect.start, effect.end, words) == (0.5, 0.25, 0.1, 0.9, "linocut")
    assert style_file.read(folder / style_folder.names()[0]).note == "For 猫"


def test_a_list_of_names_saves_each_and_one_name_takes_no_two_settings(drawn):
    chains = [references(drawn[1][number : number + 1]) for number in range(2)]
    save(chains, ["first", "second"])
    assert is_stored(load("second")[0][0].source, chains[1][0].source)
    with pytest.raises(ValueError, match="several settings"):
        save(chains, strength=[0.5, 1.0])


def test_twelve_grainy_photographs_take_under_25_megabytes(folder):
    dice = torch.Generator().manual_seed(0)
    # Detail at every scale, and more grain than a camera leaves at this size.
    octaves = (torch.randn(12, 3, side, side, generator=dice) / side**0.5 for side in (4, 16, 64, 256))
    scene = 0.5 + 0.2 * sum(F.interpolate(octave, 1024, mode="bilinear") for octave in octaves)
    photos = (scene + torch.randn(scene.shape, generator=dice) * 3 / 255).clamp(0, 1).movedim(1, -1)
    save(chain := run("StyleloomReference", image=photos)[0])
    assert (folder / "ink.safetensors").stat().st_size < 25e6
    assert all(is_stored(found.source, given.source) for found, given in zip(load()[0], chain, strict=True))


@given(st.integers(1, 40) | st.just(17_000), st.integers(1, 40), st.booleans())
def test_any_picture_comes_back_from_its_bytes(width, height, masked):
    dice = torch.Generator().manual_seed(width)
    mask = torch.rand(height, width, generator=dice) > 0.5
    mask[0, 0] = True
    picture = Picture(torch.rand(height, width, 3, generator=dice), mask if masked else None)
    found = stored_pictures.unpacked(stored_pictures.packed([picture]), 0)
    assert is_stored(found, picture)
    assert found.digest == stored_pictures.as_stored(picture).digest


def test_drafts_that_a_kill_left_are_cleared_and_one_being_written_is_not(reference, folder):
    for name, age in ((".savingold", 3600), ("sub/.savingold", 3600), (".savingnew", 0)):
        (draft := folder / name).mkdir(parents=True)
        (draft / "draft").write_bytes(b"half")
        for path in (draft / "draft", draft):
            os.utime(path, (time.time() - age,) * 2)
    save(reference)
    assert [path.name for path in folder.rglob(".saving*")] == [".savingnew"]


def edited(folder, change):
    """Saves `ink` again as `edited`, after `change` has had its header and tensors."""
    with safe_open(folder / "ink.safetensors", "pt") as file:
        header, tensors = json.loads(file.metadata()["styleloom"]), load_file(folder / "ink.safetensors")
    change(header, tensors)
    save_file(tensors, folder / "edited.safetensors", {"styleloom": json.dumps(header)})
    return "edited"


def with_pixels(pixels):
    return lambda header, tensors: (
        tensors.update({"0.pixels": pixels}),
        header.update(digests=[Picture(pixels).digest]),
    )


def with_a_huge_picture(_, tensors):
    Image.new("1", (9000, 9000)).save(content := BytesIO(), "PNG")
    tensors["0.image"] = torch.tensor(list(content.getvalue()), dtype=torch.uint8)


@pytest.mark.parametrize(
    "change",
    [
        *(
            lambda header, _, wrong=wrong: header["references"][0].update(wrong)
            for wrong in (
                *({"weight": value} for value in ("2", True, float("nan"), float("inf"), -1, 0, 10**400)),
                *({"famous": value} for value in (float("nan"), 7, "1")),
                *({"caption": None}, {"picture": False}, {"take": []}, {"region": 3}, {"parts": [], "method": "slerp"}),
            )
        ),
        *(
            lambda header, _, wrong=wrong: header["settings"]["changes"].update(wrong)
            for wrong in ({"shift": float("nan")}, {"levels": True}, {"levels": 1.5}, {"start": 0.9, "end": 0.1})
        ),
        *(
            lambda header, _, wrong=wrong: header.update(wrong)
            for wrong in ({"note": 1}, {"version": "2"}, {"references": []})
        ),
        lambda header, _: header.update(references=header["references"] * 65),
        *map(
            with_pixels,
            (torch.full((8, 8, 3), torch.nan), torch.ones(8, 8, 3).long(), torch.ones(8, 8), torch.ones(0, 8, 3)),
        ),
        with_a_huge_picture,
    ],
)
def test_wrong_values_are_refused_when_the_file_loads(drawn, folder, change):
    save(references(drawn[1][:1, :16, :16]))
    assert load(edited(folder, lambda *_: None))
    with pytest.raises(ValueError, match=r"edited\.safetensors is damaged"):
        load(edited(folder, change))


def test_nested_blends_draw_as_their_picture_does_up_to_a_limit(reference, folder, toy):
    def nested(depth):
        def change(header, _):
            for _ in range(depth):
                outer = {"weight": 1, "caption": "", "famous": 0, "method": "linear"}
                header["references"] = [outer | {"parts": header["references"]}]

        return load(edited(folder, change))[0]

    save(reference)
    assert torch.equal(*(toy.sample(toy.styled(nested(depth)), size=64, steps=2) for depth in (0, MAX_NESTING)))
    with pytest.raises(ValueError, match=f"over {MAX_NESTING} deep"):
        nested(MAX_NESTING + 1)


def test_a_blend_can_be_cancelled_when_its_pictures_are_already_encoded(drawn, toy):
    pair = references(drawn[1][:2])
    run("StyleloomBlend", references=pair, vae=toy.vae)
    comfy.model_management.interrupt_current_processing()
    with pytest.raises(comfy.model_management.InterruptProcessingException):
        run("StyleloomBlend", references=pair, vae=toy.vae)
