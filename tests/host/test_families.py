"""Every supported family, as a small random model of its real class."""

import math

import comfy.controlnet
import comfy.ldm.flux.controlnet
import comfy.ops
import comfy.sd
import comfy.supported_models
import comfy.text_encoders.flux
import comfyui_version
import pytest
import torch

from harness import random_models
from harness.bootstrap import ROOT
from harness.random_models import FLUX, SD15, SDXL, denoiser
from harness.session import run
from harness.small_families import AVAILABLE, CONFIGS, SMALL_FLUX, build
from harness.studio import references
from pack.styleloom.align.styling import Styling
from pack.styleloom.host.families.override import by_token
from pack.styleloom.host.families.table import FAMILIES, family_of
from pack.styleloom.host.sampling.run import Setup
from pack.styleloom.style.recipes import AUTO
from pack.styleloom.style.settings import Effect, Settings

SIZE = 96  # 36 tokens, which Z-Image pads


@pytest.fixture(scope="module", params=AVAILABLE)
def studio(request):
    return build(request.param)


def sample(studio, model, lines=("a star",), **options):
    return studio.sample(model, lines, SIZE, **{"steps": 2} | options)


@pytest.mark.parametrize("preset", ["auto", "balanced", "paper"])
def test_the_reference_changes_the_output_through_attention(studio, drawn, preset):
    def result(picture, **controls):
        chain = references([picture], caption="a moon")
        return sample(studio, studio.styled(chain, preset=preset, colour=0.0, **controls))

    first, second, plain = result(drawn[1][0]), result(drawn[1][1, :100]), sample(studio, studio.model)
    assert first.isfinite().all()
    assert min((first - other).abs().max() for other in (second, plain)) > 1e-3
    # With next to no strength the adapter still runs, so this shows that it puts every token back in its place.
    torch.testing.assert_close(result(drawn[1][0], strength=1e-7), plain, atol=1e-4 * float(plain.abs().max()), rtol=0)


def test_the_adapter_finds_the_pictures_tokens_and_their_positions(studio, reference, monkeypatch):
    """A flat latent gives a first block the same key at every cell, but for its rotation. No other token has it."""
    if not family_of(studio.model).presets[AUTO].on_grid:
        pytest.skip("a UNet's tokens are all the picture's, and have no positions")
    layers, attention = [], Styling.attention
    monkeypatch.setattr(Styling, "attention", lambda self, layer: layers.append(layer) or attention(self, layer))
    channels, scale = studio.model.model.latent_format.latent_channels, family_of(studio.model).latent_scale
    flat = torch.linspace(-1, 1, channels).view(1, -1, 1, 1).repeat(1, 1, SIZE // scale, SIZE // scale + 2)
    model = studio.styled(reference, settings=Settings(AUTO).changed(layers="all"))
    options = {"add_noise": "disable", "start_at_step": 1, "steps": 2, "cfg": 1.0, "scheduler": "simple"}
    words = {"positive": studio.text("a star"), "negative": studio.text("")}
    run("KSamplerAdvanced", model=model, latent_image={"samples": flat}, **words, **options)
    first = layers[0]
    turned, keys = first.own("k"), first.stacked("k", rotated=False)
    assert keys.shape[1] == math.prod(first.grid) == 6 * (8 if scale == 16 else 7)
    # Z-Image's cells have already attended to its padding, each from its own place.
    assert keys.std(1).max() < (0.2 if "Z-Image" in family_of(studio.model).name else 1e-4) * turned.std(1).max()


@pytest.mark.parametrize("preset", ["auto", "balanced", "paper"])
def test_a_style_sees_no_more_of_masked_words_than_the_model_does(studio, reference, preset):
    """Real encoders pad a prompt and send a mask, which some families obey."""
    if family_of(studio.model).name == "Z-Image" and comfyui_version.__version__ == "0.3.75":
        pytest.skip("this host's own Z-Image fails on a mask, with no style too")
    ((embedding, extras),) = studio.text("a star")
    mask = torch.ones(embedding.shape[:2], dtype=torch.long)
    mask[:, -3:] = 0
    prompts = [[[embedding + shift * (1 - mask[..., None]), extras | {"attention_mask": mask}]] for shift in (0, 1)]
    models = (
        studio.model,
        studio.styled(reference, preset=preset, strength=1e-7),
        studio.styled(reference, preset=preset),
    )
    plain, faint, styled = ([sample(studio, model, positive=one, cfg=1.0) for one in prompts] for model in models)
    tolerance = 1e-4 * float(plain[0].abs().max())
    torch.testing.assert_close(faint, plain, atol=tolerance, rtol=0)
    assert torch.allclose(*styled, atol=tolerance) == torch.allclose(*plain, atol=tolerance)


def test_weights_of_several_references_change_the_output(studio, drawn):
    pair = [drawn[1][0], drawn[1][1, :100]]
    first, second = (sample(studio, studio.styled(references(pair, w), colour=0.0)) for w in ([1, 3], [3, 1]))
    assert 1e-3 < (first - second).abs().max() < torch.inf


@pytest.mark.parametrize("styled", [False, True])
def test_prompts_of_unequal_length_come_out_as_they_do_alone(studio, reference, styled):
    model, lines = studio.styled(reference) if styled else studio.model, ["a star", "a much longer line", "a boat"]
    alone = torch.cat([sample(studio, model, [line]) for line in lines])
    torch.testing.assert_close(sample(studio, model, lines), alone, atol=1e-4 * float(alone.abs().max()), rtol=0)


@pytest.mark.parametrize("preset", ["auto", "balanced", "paper"])
def test_align_batch_leaves_the_first_and_changes_the_rest(studio, preset):
    lines = ["a star", "a much longer line"]
    aligned, plain = (
        sample(studio, m, lines)
        for m in (run("StyleloomAlignBatch", model=studio.model, preset=preset)[0], studio.model)
    )
    torch.testing.assert_close(aligned[0], plain[0], atol=1e-4 * float(plain.abs().max()), rtol=0)
    assert (aligned[1] - plain[1]).abs().max() > 1e-3


def test_flux_guidance_kontext_and_controlnet_still_act(reference):
    studio = build("Flux")
    styled, faint, star = studio.styled(reference), studio.styled(reference, strength=1e-7), studio.text("a star")
    network = comfy.ldm.flux.controlnet.ControlNetFlux(
        latent_input=True, operations=comfy.ops.manual_cast, **SMALL_FLUX
    )
    random_models.fill(network)
    control = comfy.controlnet.ControlNet(
        network,
        compression_ratio=1,
        latent_format=studio.model.model.latent_format,
        load_device=torch.device("cpu"),
        extra_conds=["y", "guidance"],
    )
    conditionings = [
        run("FluxGuidance", conditioning=star, guidance=1.0)[0],
        run("ReferenceLatent", conditioning=star, latent={"samples": torch.randn(1, 16, 8, 10)})[0],
        run(
            "ControlNetApplyAdvanced",
            positive=star,
            negative=star,
            control_net=control,
            image=torch.rand(1, SIZE, SIZE, 3),
            vae=studio.vae,
        )[0],
    ]
    for positive in conditionings:
        both, unstyled = (sample(studio, m, positive=positive, cfg=1.0) for m in (styled, studio.model))
        assert min((both - other).abs().max() for other in (unstyled, sample(studio, styled, cfg=1.0))) > 1e-3
        torch.testing.assert_close(sample(studio, faint, positive=positive, cfg=1.0), unstyled, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("family", "config", "preset", "count", "first"),
    [
        *(("SDXL", SDXL, preset, 6, ("output", 3, 0)) for preset in ("auto", "balanced")),
        *(("SD15", SD15, preset, 6, ("output", 6, 0)) for preset in ("auto", "balanced")),
        ("Flux", FLUX, "auto", 57, 0),
        ("Flux", FLUX, "balanced", 14, 43),
    ],
)
def test_layers_of_the_full_size_models(family, config, preset, count, first):
    layers = Setup.of(denoiser(family, config, meta=True), Effect(Settings(preset))).adapter.layers
    assert (len(layers), layers[0]) == (count, first)


def test_flux_2_pictures_have_the_size_asked_for(reference):
    studio = build("Flux2")
    assert sample(studio, studio.styled(reference)).shape == (1, 128, SIZE // 16, SIZE // 16)


def test_another_architecture_is_refused_by_name(toy, reference):
    with pytest.raises(ValueError, match=r"`model` is Lumina2 \(NextDiT\), which Styleloom does not support"):
        toy.styled(reference, denoiser("Lumina2", CONFIGS["ZImage"][0]))


def test_a_subclass_that_we_have_not_seen_is_refused_by_name(reference):
    studio = build("ZImage")
    studio.model.model.model_config.__class__ = type("MingImage", (comfy.supported_models.ZImage,), {})
    with pytest.raises(ValueError, match=r"`model` is MingImage \(NextDiT\), which Styleloom does not support"):
        studio.styled(reference)


def test_a_latent_of_several_layers_is_refused(reference):
    studio = build("QwenImage")
    with pytest.raises(ValueError, match="`latent_image` has 3 frames or layers"):
        sample(studio, studio.styled(reference), latent_image={"samples": torch.zeros(1, 16, 3, 8, 8)})


def test_flat_and_grouped_heads_are_read_like_the_usual_ones():
    q, k = torch.randn(2, 5, 4, 8), torch.randn(2, 5, 2, 8)
    for given in ([q.flatten(2), k.flatten(2)], [q.transpose(1, 2), k.transpose(1, 2)]):
        torch.testing.assert_close(by_token(given, 4), [q, k[:, :, [0, 0, 1, 1]]])


def test_align_batch_keeps_its_order_when_the_host_is_short_of_memory(monkeypatch):
    """Flux.2 pads unequal prompts to one length, and the host runs those that it could have joined last to first."""
    studio, lines = build("Flux2"), ["a star", "a much longer line", "a boat"]
    aligned = run("StyleloomAlignBatch", model=studio.model)[0]
    wanted = sample(studio, aligned, lines)
    monkeypatch.setattr(studio.model.model, "memory_required", lambda *_, **__: 1e18)
    torch.testing.assert_close(sample(studio, aligned, lines), wanted, atol=1e-4, rtol=0)


def test_the_table_names_real_classes_and_the_manual_has_each_row():
    rows = [line.split(" | ") for line in (ROOT / "docs" / "limits.md").read_text(encoding="utf-8").splitlines()]
    for family in FAMILIES:
        (row,) = (row for row in rows if family.name in row[0].removeprefix("| ").split(", "))
        assert family.presets[AUTO].name in row[1]
        assert len({hasattr(comfy.supported_models, name) for name in family.classes}) == 1
