"""Colour is right whatever the areas, and a pass over an existing picture follows what is there."""

import pytest
import torch

from benchmarks import colour
from harness.session import run
from harness.studio import other_subjects, read, verdicts

presets = pytest.mark.parametrize("preset", ["auto", "balanced"])


@presets
def test_a_white_ground_stays_white_whatever_the_sizes_of_the_figures(toy, preset):
    assert colour.darkest_ground(colour.icons(toy, preset, colour.ICONS[::2], seed=81, steps=12)[:, 1]) >= 248


@presets
def test_tiles_crops_and_masked_passes_keep_their_colour(each_toy, preset):
    assert max(colour.pass_drifts(each_toy, preset, 0.35, count=1, seed=82).values()) <= 15


def test_inpainting_at_denoise_1_takes_the_style(toy, drawn, reference):
    truth, pictures = drawn
    (latent,) = run("VAEEncode", pixels=pictures[1:2], vae=toy.vae)
    mask = torch.zeros(1, 256, 256)
    mask[:, 16:240, 16:240] = 1
    (latent,) = run("SetLatentNoiseMask", samples=latent, mask=mask)
    subjects = other_subjects(int(truth.subject[0]), 1)
    painted = toy.draw(toy.styled(reference), subjects, steps=12, latent_image=latent)
    assert verdicts(painted, subjects, truth, 0)["subject"].all()
    assert (read(painted).colours[0, 2] - truth.colours[0, 2]).norm() < 0.15


def test_a_job_in_two_samplers_equals_the_job_in_one(toy, reference):
    """The second sampler's latent is unfinished, and must not be taken for a picture to refine."""
    inputs = {"model": toy.styled(reference), "negative": toy.text(""), "steps": 6, **toy.prompts(["a star"], 128)}
    (whole,) = run("KSamplerAdvanced", **inputs)
    (half,) = run("KSamplerAdvanced", **inputs, end_at_step=3, return_with_leftover_noise="enable")
    (rest,) = run("KSamplerAdvanced", **inputs | {"latent_image": half}, start_at_step=3, add_noise="disable")
    torch.testing.assert_close(rest["samples"], whole["samples"], atol=2e-3, rtol=0)


def test_a_flat_tile_does_not_weaken_the_style_of_its_neighbour_in_the_batch(each_toy, drawn, reference):
    tiles = torch.stack((drawn[1][0, ::2, ::2], torch.full((128, 128, 3), 0.4)))
    both, first = (
        each_toy.sample(
            each_toy.styled(reference),
            steps=3,
            denoise=0.4,
            latent_image=run("VAEEncode", pixels=x, vae=each_toy.vae)[0],
        )
        for x in (tiles, tiles[:1])
    )
    torch.testing.assert_close(both[:1], first, atol=2e-3, rtol=0)
