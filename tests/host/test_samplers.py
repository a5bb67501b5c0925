from functools import partial

import comfy.samplers
import pytest
import torch

from benchmarks import controls, quality
from harness.session import run
from harness.studio import other_subjects, read, references, toy, verdicts
from toy.world import scenes


def test_every_stock_sampler_and_scheduler_stays_finite(each_toy, reference):
    styled = each_toy.styled(reference)
    choices = [{"sampler_name": name} for name in comfy.samplers.KSampler.SAMPLERS]
    choices += [{"scheduler": name} for name in comfy.samplers.KSampler.SCHEDULERS]

    def finite(model, choice):
        return bool(each_toy.sample(model, size=64, steps=4, **choice).isfinite().all())

    # A sampler that the host itself cannot run on a flow model is not ours to mend.
    failed = [choice for choice in choices if not finite(styled, choice)]
    assert not [choice for choice in failed if each_toy is toy("unet") or finite(each_toy.model, choice)]


@pytest.mark.parametrize("sampler", ["euler", "heun", "dpmpp_2m", "dpmpp_2m_sde", "er_sde", "uni_pc", "lcm"])
def test_common_samplers_give_the_subject_in_the_style(toy, drawn, reference, sampler):
    subjects = other_subjects(int(drawn[0].subject[0]), 1)
    pictures = toy.draw(toy.styled(reference), subjects, sampler_name=sampler, steps=8 if sampler == "heun" else 12)
    assert verdicts(pictures, subjects, drawn[0], 0)["all right"].all()


@pytest.mark.parametrize("preset", ["auto", "balanced", "paper"])
def test_an_eps_model_gives_what_its_v_prediction_twin_does(toy, reference, preset):
    """The twin is the toy's own network with its output converted, so both must draw the same picture."""
    (twin,) = run("ModelSamplingDiscrete", model=toy.model, sampling="eps")
    sampling = toy.model.model.model_sampling

    def velocity_to_noise(network, args, velocity):
        sigma = sampling.sigma(args[1]).view(-1, 1, 1, 1)
        return (velocity + sigma * args[0]) / (1 + sigma**2).sqrt()

    wanted = toy.sample(toy.styled(reference, preset=preset), size=128, steps=4, scheduler="simple")
    with toy.model.model.diffusion_model.register_forward_hook(velocity_to_noise):
        found = toy.sample(toy.styled(reference, twin, preset=preset), size=128, steps=4, scheduler="simple")
    assert (found - wanted).norm() < 0.05 * wanted.norm()


# The toy Flux does not do well under `auto`, which real models vouch for. test_published.py holds it to its source.
HELD_TO_QUALITY = [("unet", "auto"), ("unet", "balanced"), ("flux", "balanced")]


@pytest.mark.parametrize(
    ("architecture", "preset", "count", "all_right", "colour_error"),
    [("unet", "auto", 6, 0.85, 0.08), ("unet", "balanced", 6, 0.95, 0.07), ("flux", "balanced", 24, 0.8, 0.09)],
)
def test_quality_on_the_toys(architecture, preset, count, all_right, colour_error):
    studio = toy(architecture)
    scores, _ = quality.transfer(studio, partial(studio.styled, preset=preset), count=count, subjects=2, seed=77)
    assert scores["all right"] >= all_right
    assert scores["colour error"] <= colour_error
    assert scores["reference's subject"] == 0


@pytest.mark.parametrize(("architecture", "preset"), HELD_TO_QUALITY)
def test_the_share_follows_the_weight(architecture, preset):
    shares = quality.sweep(toy(architecture), preset, pairs=3, subjects=[3], seed=78, steps=10)
    assert (shares.diff() > 0).all()
    assert shares.mean(0).tolist() == pytest.approx(quality.SWEEP, abs=0.10)
    assert (shares - torch.tensor(quality.SWEEP)).abs().max() < 0.25, "in one pair, a reference takes over"


@pytest.mark.parametrize(("preset", "least"), [("auto", 0.4), ("balanced", 0.2)])
def test_a_famous_reference_keeps_its_share(toy, preset, least):
    """It has half of the attention. Its damped keys then lend less of the figure's colours, which is what is read."""
    assert least < controls.famous_share(toy, preset, pairs=3, seed=78, steps=8) < 0.6


@pytest.mark.parametrize("preset", ["auto", "balanced"])
def test_strength_is_a_dial(toy, preset):
    covered, pictures = controls.dial(toy, preset, (*controls.STRENGTHS, 2.0), count=3, seed=80)
    assert covered[:3] == pytest.approx(controls.STRENGTHS, abs=0.15)
    assert (pictures[:, -1] - pictures[:, 1]).abs().mean() > 8 / 255


def test_on_flux_the_figure_has_its_colour_from_the_first_steps():
    """One that has to change colour on the way ends with a ragged outline."""
    flux, (truth, pictures) = toy("flux"), scenes(4, seed=79)
    for index, picture in enumerate(pictures):
        options = {"add_noise": "enable", "steps": 20, "end_at_step": 5, "cfg": 3.0, "scheduler": "simple"}
        inputs = options | flux.prompts(["a heart"]) | {"negative": flux.text("")}
        early = flux.decode(
            run("KSamplerAdvanced", model=flux.styled(references([picture]), preset="balanced"), **inputs)[0]["samples"]
        )
        assert (read(early).colours[0, 2] - truth.colours[index, 2]).norm() < 0.3


def test_presets_are_ordered_and_colour_has_its_own_control(toy, drawn, reference):
    subjects = other_subjects(int(drawn[0].subject[0]), 1)

    def error(**controls):
        return float(
            verdicts(toy.draw(toy.styled(reference, **controls), subjects, steps=8), subjects, drawn[0], 0)[
                "colour error"
            ]
        )

    balanced = error(preset="balanced")
    assert max(error(preset="strong"), balanced) < min(error(preset="subtle"), error(preset="balanced", colour=0.0))
    assert error(preset="subtle") < error(strength=0.0)


@pytest.mark.parametrize(("architecture", "controls_set"), [("unet", {}), ("flux", {"preset": "balanced"})])
def test_align_batch_gives_every_picture_the_style_of_the_first(architecture, controls_set):
    studio, subjects = toy(architecture), [3, 6, 8]

    def spread(model):
        reading = read(studio.draw(model, subjects, steps=10))
        assert reading.subject_logits.argmax(1).tolist() == subjects
        return (reading.colours[1:, 2:] - reading.colours[:1, 2:]).norm(dim=-1).mean()

    assert spread(run("StyleloomAlignBatch", model=studio.model, **controls_set)[0]) < spread(studio.model) / 2


def test_a_mask_over_the_subject_keeps_its_colour_out(toy):
    truth, pictures = scenes(1, seed=5)
    mask = torch.ones(1, 256, 256)
    mask[:, 24:232, 24:232] = 0

    def distance(**options):
        figure = read(toy.draw(toy.styled(references(pictures, **options)), [3, 6], steps=10)).colours[:, 2]
        return (figure - truth.colours[0, 2]).norm(dim=-1).mean()

    assert distance(mask=mask) > 2 * distance()
