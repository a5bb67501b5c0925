"""Where a style goes, and what it takes."""

import pytest
import torch

from benchmarks import placing
from harness.session import run
from harness.small_families import AVAILABLE, build
from harness.studio import references
from pack.styleloom.style.palette import parse
from toy.world import scenes

LEFT = placing.LEFT


def quick(studio, chain, lines=("a star",), preset="auto", **options):
    return studio.sample(studio.styled(chain, preset=preset), lines, **{"size": 128, "steps": 3} | options)


def close(a, b):
    torch.testing.assert_close(a, b, atol=2e-3, rtol=0)


@pytest.mark.parametrize(("architecture", "preset"), [("unet", "auto"), ("flux", "balanced")])
def test_each_half_has_its_own_style_and_the_subject_is_whole(architecture, preset):
    scores, rows = placing.regions(placing.toy(architecture), preset, pairs=6, seed=83)
    assert scores["subject"] >= 0.8
    assert scores["pattern"] >= 0.75
    assert scores["own colours"] >= 0.7
    for drawn, palettes in zip(rows[:, 2], scenes(12, seed=83)[0].colours.split(2), strict=True):
        for own, half in enumerate(drawn.chunk(2, 1)):
            gaps = [torch.cdist(half.flatten(0, 1), colours).amin(1).mean() for colours in palettes]
            assert gaps[own] < gaps[1 - own]


@pytest.mark.parametrize("preset", ["auto", "balanced", "paper"])
def test_what_no_reference_covers_has_none_of_its_colours(toy, preset):
    truth, pictures = scenes(4, seed=83)
    shares = torch.zeros(4, 2)
    for index, picture in enumerate(pictures):
        (drawn,) = toy.draw(toy.styled(references([picture], region=LEFT), preset=preset), [3], steps=10, seed=index)
        shares[index] = torch.stack([placing.near(x, placing.shown_colours(truth, index)) for x in drawn.chunk(2, 1)])
    covered, uncovered = shares.mean(0)
    assert covered > 0.6
    assert uncovered < 0.05


@pytest.mark.parametrize("preset", ["auto", "balanced", "paper"])
def test_on_a_transformer_what_no_reference_covers_is_nearly_unstyled(drawn, preset):
    """Not exactly: the model still sees the styled half."""
    flux = placing.toy("flux")
    half, whole = (quick(flux, references(drawn[1][:1], region=r), preset=preset, steps=1) for r in (LEFT, LEFT**0))
    plain = flux.sample(flux.model, size=128, steps=1)
    assert (half - plain)[..., 12:].norm() < 0.5 * (whole - plain)[..., 12:].norm()
    assert (half - whole)[..., :4].norm() < 0.5 * (plain - whole)[..., :4].norm()


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_a_faint_style_in_a_region_is_nearly_no_style(toy, drawn, preset):
    styled = toy.styled(references(drawn[1][:1], region=LEFT), preset=preset, strength=1e-6)
    close(toy.sample(styled, size=128, steps=2), toy.sample(toy.model, size=128, steps=2))


def test_a_reference_with_no_region_fills_the_rest_at_any_size_of_mask(each_toy, drawn):
    first, second = references(drawn[1][:1], region=LEFT), drawn[1][1:2]
    right = torch.tensor([[[0.0, 1.0]]])
    close(quick(each_toy, first + references(second, [9.0])), quick(each_toy, first + references(second, region=right)))


def test_each_picture_can_have_a_region_of_its_own(toy, drawn):
    masks, lines = torch.cat((LEFT, 1 - LEFT)), ["a star", "a boat"]
    both = quick(toy, references(drawn[1][:1], region=masks), lines)
    for index in (0, 1):
        close(quick(toy, references(drawn[1][:1], region=masks[index]), lines[index:][:1]), both[index, None])
    with pytest.raises(ValueError, match=r"`region` has 2 pictures, and the Prompt Set has 3 prompts"):
        quick(toy, references(drawn[1][:1], region=masks), [*lines, "a tree"])


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_a_conditioning_area_sees_its_own_part_of_the_regions(toy, drawn, preset):
    (area,) = run("ConditioningSetArea", conditioning=toy.text("a moon"), width=64, height=128, x=64, y=0)
    styled = toy.styled(references(drawn[1][:1], region=LEFT), preset=preset)
    found, plain = (toy.sample(model, size=128, steps=1, cfg=1.0, positive=area) for model in (styled, toy.model))
    close(found[..., 8:], plain[..., 8:])
    other_side = toy.styled(references(drawn[1][:1], region=1 - LEFT), preset=preset)
    assert (toy.sample(other_side, size=128, steps=1, cfg=1.0, positive=area) - plain)[..., 8:].abs().max() > 0.1


def test_bad_regions_are_named(toy, drawn):
    with pytest.raises(ValueError, match=r"`region` is empty.*Paint white"):
        references(drawn[1][:1], region=torch.zeros(1, 64, 64))
    with pytest.raises(ValueError, match="differ in `take` or `region`"):
        run("StyleloomBlend", references=references(drawn[1][:1], region=LEFT) + references(drawn[1][1:2]), vae=toy.vae)


def test_marks_from_one_picture_in_the_colours_of_another(toy):
    scores, _ = placing.takes(toy, "auto", pairs=24, seed=84, kinds=("marks", "colours"))
    assert scores["subject"] == 1
    assert scores["B's colours"] >= 0.9
    assert scores["A's pattern"] >= 0.85


def test_marks_alone_bring_no_colours_and_colours_alone_run_no_reference(toy, drawn, network_calls):
    scores, _ = placing.takes(toy, "auto", pairs=2, seed=84, kinds=("marks",), steps=12)
    assert scores["A's pattern"] >= 0.5
    assert scores["A's colours"] < 0.2
    calls, colours = network_calls(toy.model), "#1d3557, #e63946, #f1faee"
    tinted = toy.draw(toy.styled(run("StyleloomPalette", colours=colours)[0]), [3], steps=12)
    assert sum(calls) == 2 * 12
    assert placing.near(tinted, parse(colours)) > 0.5 + placing.near(toy.draw(toy.model, [3], steps=12), parse(colours))


def test_marks_in_a_list_of_colours(toy, drawn):
    colours = "#1d3557, #e63946, #a8dadc, #f1c40f"
    (chain,) = run("StyleloomPalette", colours=colours, references=references(drawn[1][:1], take="marks"))
    assert placing.near(toy.draw(toy.styled(chain), [3]), parse(colours)) > 0.8


def test_every_family_takes_regions_marks_and_colours(drawn):
    (palette,) = run("StyleloomPalette", colours="navy, gold", region=1 - LEFT)
    for studio in map(build, AVAILABLE):
        found = quick(studio, references(drawn[1][:1], take="marks", region=LEFT) + palette, size=96, steps=2)
        assert 1e-3 < (found - studio.sample(studio.model, size=96, steps=2)).abs().max() < torch.inf
