import comfy.samplers
import pytest
import torch

from benchmarks import quality
from devtools.session import run
from devtools.studio import other_subjects, read, references, scenes, toy, verdicts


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


@pytest.mark.parametrize("preset", ["balanced", "paper"])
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


def test_quality_on_the_toys(each_toy):
    scores, _ = quality.transfer(each_toy, each_toy.styled, count=6, subjects=2, seed=77)
    unet = each_toy is toy("unet")
    assert scores["all right"] >= (0.95 if unet else 0.8)
    assert scores["colour error"] <= (0.07 if unet else 0.09)
    assert scores["reference's subject"] == 0


def test_the_share_follows_the_weight(each_toy):
    shares = quality.sweep(each_toy, "separate", pairs=3, subjects=[3], seed=78, steps=10)
    assert (shares.diff() > 0).all()
    # A UNet's references share one softmax, so its pairs lean further and three of them are a rougher mean.
    assert shares.mean(0).tolist() == pytest.approx(quality.SWEEP, abs=0.12 if each_toy is toy("unet") else 0.10)
    assert (shares - torch.tensor(quality.SWEEP)).abs().max() < 0.25, "in one pair, a reference takes over"


def test_on_flux_the_figure_has_its_colour_from_the_first_steps():
    """One that has to change colour on the way ends with a ragged outline."""
    flux, (truth, pictures) = toy("flux"), scenes(4, seed=79)
    for index, picture in enumerate(pictures):
        options = {"add_noise": "enable", "steps": 20, "end_at_step": 5, "cfg": 3.0, "scheduler": "simple"}
        inputs = options | flux.prompts(["a heart"]) | {"negative": flux.text("")}
        early = flux.decode(run("KSamplerAdvanced", model=flux.styled(references([picture])), **inputs)[0]["samples"])
        assert (read(early).colours[0, 2] - truth.colours[index, 2]).norm() < 0.3


def test_presets_are_ordered_and_colour_has_its_own_control(toy, drawn, reference):
    subjects = other_subjects(int(drawn[0].subject[0]), 1)

    def error(**controls):
        return float(
            verdicts(toy.draw(toy.styled(reference, **controls), subjects, steps=8), subjects, drawn[0], 0)[
                "colour error"
            ]
        )

    balanced = error()
    assert max(error(preset="strong"), balanced) < min(error(preset="subtle"), error(colour=0.0))
    assert error(preset="subtle") < error(strength=0.0)


def test_align_batch_gives_every_picture_the_style_of_the_first(each_toy):
    def spread(model):
        reading = read(each_toy.draw(model, [0, 3, 6], steps=10))
        assert reading.subject_logits.argmax(1).tolist() == [0, 3, 6]
        return (reading.colours[1:, 2:] - reading.colours[:1, 2:]).norm(dim=-1).mean()

    # Under a UNet's usual preset the toy loses subjects; test_paper.py checks that one against its definition.
    preset = {"preset": "balanced"} if each_toy is toy("unet") else {}
    assert spread(run("StyleloomAlignBatch", model=each_toy.model, **preset)[0]) < spread(each_toy.model) / 2


def test_a_mask_over_the_subject_keeps_its_colour_out(toy):
    truth, pictures = scenes(1, seed=5)
    mask = torch.ones(1, 256, 256)
    mask[:, 24:232, 24:232] = 0

    def distance(**options):
        figure = read(toy.draw(toy.styled(references(pictures, **options)), [3, 6], steps=10)).colours[:, 2]
        return (figure - truth.colours[0, 2]).norm(dim=-1).mean()

    assert distance(mask=mask) > 2 * distance()
