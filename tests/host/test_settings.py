"""Presets, Adjust and Settings, and what Apply says that it runs."""

from dataclasses import replace

import pytest
import torch

from harness.session import NODES, run, widget_defaults
from pack.styleloom.style.controls import CONTROLS
from pack.styleloom.style.recipes import STYLE_KEEPER, UNET_PRESETS
from pack.styleloom.style.settings import Settings


def adjusted(control, value, settings=None):
    return run("StyleloomAdjust", control=control, value=value, settings=settings)[0]


def shown(studio, reference, **controls):
    inputs = {"model": studio.model, "clip": studio.clip, "vae": studio.vae, "references": reference}
    with torch.inference_mode():
        return NODES["StyleloomApply"].execute(**widget_defaults("StyleloomApply") | inputs | controls).ui["text"][0]


@pytest.mark.parametrize("node", ["StyleloomApply", "StyleloomAlignBatch", "StyleloomSaveStyle"])
def test_auto_is_the_default(node):
    assert widget_defaults(node)["preset"] == "auto"


def test_one_control_changes_and_the_rest_of_the_preset_stays(toy, reference):
    settings = adjusted("key_scale", "1.3", adjusted("layers", "decoder", adjusted("key_scale", "2")))
    assert settings.on("auto").recipe(UNET_PRESETS) == replace(STYLE_KEEPER, layers="decoder", key_scale=1.3)
    same, other, usual = (
        toy.sample(toy.styled(reference, settings=one), size=64, steps=2)
        for one in (adjusted("key_scale", "1"), settings, None)
    )
    assert torch.equal(same, usual)
    assert not torch.allclose(other, usual, atol=0.05)


def test_the_settings_node_is_a_preset_where_it_has_that_presets_values():
    assert run("StyleloomSettings")[0] == Settings("balanced")
    assert run("StyleloomSettings", layers="decoder", shift=3.0)[0] == Settings("strong")
    assert run("StyleloomSettings", adain="qk")[0] == Settings("balanced", (("adain", "qk"),))


def test_apply_says_which_recipe_runs(each_toy, toy, reference):
    recipe = "StyleKeeper on SD 1.x, 3 layers" if each_toy is toy else "Untwisting RoPE on Flux, 8 layers"
    assert shown(each_toy, reference) == f"auto: {recipe}"
    overridden = shown(each_toy, reference, settings=run("StyleloomSettings", shift=2.0)[0]).splitlines()
    assert overridden[0].startswith("balanced: ")
    assert overridden[1:] == ["shift = 2", "from `settings`, in place of auto"]
    idle = " (no effect in this recipe)" if each_toy is toy else ""
    assert shown(each_toy, reference, settings=adjusted("beta", "4")).splitlines()[1:] == [f"beta = 4{idle}"]


@pytest.mark.parametrize(
    ("control", "typed", "value"),
    [
        *(("shift", typed, -1.5) for typed in ("-1.5", " -1,5 ", "−1.5", "'-1.50'", "-１．５")),
        *(("levels", typed, 4) for typed in ("4", "4.0", "04")),
        *(("source", typed, "fresh noise") for typed in ("Fresh  Noise", "fresh_noise\n")),
        *(("group_norm", typed, True) for typed in ("On", "TRUE", "1")),
    ],
)
def test_values_as_people_type_them(control, typed, value):
    assert adjusted(control, typed).changes == ((control, value),)


@pytest.mark.parametrize(
    ("control", "typed", "remedy"),
    [
        *(("shift", typed, "a number from -5 to 8") for typed in ("", "nan", "inf", "9", "1,000.5", "high")),
        *(("token_budget", typed, "a whole number") for typed in ("2.5", "2,048", "2.000", "1e999")),
        ("layers", "7-27", "one of: late"),
        ("group_norm", "maybe", "one of: on, off"),
    ],
)
def test_other_values_are_named(control, typed, remedy):
    with pytest.raises(ValueError, match=f"`{control}` is .*{remedy}"):
        adjusted(control, typed)


@pytest.mark.parametrize("control", CONTROLS)
def test_every_control_runs_under_auto_at_its_extremes(each_toy, toy, reference, control):
    values = CONTROLS[control].choices[:4] or CONTROLS[control].limits or (True,)
    for value in values[:1] if control == "inversion_steps" else values:
        settings = Settings().changed(**{control: value})
        if value == "flow" and each_toy is toy:
            with pytest.raises(ValueError, match="no flow model"):
                each_toy.styled(reference, settings=settings)
        else:
            assert each_toy.sample(each_toy.styled(reference, settings=settings), size=64, steps=3).isfinite().all()
