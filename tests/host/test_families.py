"""Every supported family, as a small random model of its real class."""

import copy

import comfy.controlnet
import comfy.ldm.flux.controlnet
import comfy.ops
import comfy.sd
import comfy.supported_models
import comfy.text_encoders.flux
import pytest
import torch
import torch.nn.functional as F

from devtools import random_models
from devtools.random_models import FLUX, SD15, SDXL, Text, denoiser
from devtools.session import run
from devtools.studio import Studio, references
from pack.styleloom.host.families.table import adapter_for
from pack.styleloom.style.settings import BALANCED

SMALL_FLUX = FLUX | {
    "hidden_size": 64,
    "num_heads": 2,
    "axes_dim": [8, 12, 12],
    "depth": 1,
    "depth_single_blocks": 3,
    "context_in_dim": 24,
}
FAMILIES = {
    "SD15": (SD15 | {"model_channels": 32, "context_dim": 24, "num_heads": 4}, None),
    "SD20": (
        SD15 | {"model_channels": 32, "context_dim": 24, "num_head_channels": 16, "use_linear_in_transformer": True},
        None,
    ),
    "SDXL": (SDXL | {"model_channels": 32, "context_dim": 24, "num_head_channels": 16}, 1280),
    "Flux": (SMALL_FLUX, 768),
    "Flux2": (
        SMALL_FLUX
        | {
            "image_model": "flux2",
            "axes_dim": [8] * 4,
            "in_channels": 128,
            "out_channels": 128,
            "patch_size": 1,
            "global_modulation": True,
            "mlp_silu_act": True,
            "qkv_bias": False,
            "ops_bias": False,
            "vec_in_dim": None,
        },
        None,
    ),
    "Chroma": (
        {
            name: value
            for name, value in SMALL_FLUX.items()
            if name not in ("guidance_embed", "vec_in_dim", "txt_ids_dims")
        }
        | {
            "image_model": "chroma",
            "in_channels": 64,
            "out_channels": 64,
            "in_dim": 64,
            "out_dim": 64,
            "hidden_dim": 32,
            "n_layers": 1,
        },
        None,
    ),
    "QwenImage": (
        {
            "image_model": "qwen_image",
            "num_layers": 4,
            "attention_head_dim": 32,
            "num_attention_heads": 2,
            "joint_attention_dim": 24,
            "axes_dims_rope": (8, 12, 12),
        },
        None,
    ),
    "ZImage": (
        {
            "image_model": "lumina2",
            "in_channels": 16,
            "dim": 256,
            "n_layers": 4,
            "n_refiner_layers": 1,
            "n_heads": 8,
            "n_kv_heads": 8,
            "cap_feat_dim": 24,
            "axes_dims": [8, 12, 12],
            "qk_norm": True,
            "z_image_modulation": True,
            "pad_tokens_multiple": 32,
            "time_scale": 1000.0,
            "ffn_dim_multiplier": 1.0,
        },
        None,
    ),
}
SIZE = 96  # 36 tokens, which Z-Image pads


def vae_for(latent_format, scale):
    """A real VAE object whose encoder pools pixels into latents of the family's shape."""
    vae = copy.copy(random_models.autoencoder())
    vae.latent_channels, vae.latent_dim = latent_format.latent_channels, latent_format.latent_dimensions
    colours = torch.randn(3, vae.latent_channels, generator=torch.Generator().manual_seed(1))

    def encode(pixels):
        latent = F.avg_pool2d(((pixels * 2 - 1) @ colours).movedim(-1, 1), scale)
        return latent[:, :, None] if vae.latent_dim == 3 else latent

    vae.encode = encode
    return vae


def build(family):
    config, pooled = FAMILIES[family]
    if family == "Chroma" and "vec_in_dim" in comfy.ldm.chroma.model.ChromaParams.__annotations__:
        config = config | {"vec_in_dim": None, "txt_ids_dims": []}
    model = denoiser(family, config)
    length = (lambda words: 77) if family.startswith("SD") else (lambda words: 3 + len(words))
    return Studio(
        model, Text(24, pooled, length), vae_for(model.model.latent_format, 16 if family == "Flux2" else 8), "simple"
    )


@pytest.fixture(scope="module", params=FAMILIES)
def studio(request):
    return build(request.param)


def sample(studio, model, lines=("a star",), **options):
    return studio.sample(model, lines, SIZE, **{"steps": 2} | options)


@pytest.mark.parametrize("preset", ["balanced", "paper"])
def test_the_reference_changes_the_output_through_attention(studio, drawn, preset):
    def result(picture, **controls):
        chain = references([picture], caption="a moon")
        return sample(studio, studio.styled(chain, preset=preset, colour=0.0, **controls))

    first, second, plain = result(drawn[1][0]), result(drawn[1][1, :100]), sample(studio, studio.model)
    assert first.isfinite().all()
    assert min((first - other).abs().max() for other in (second, plain)) > 1e-3
    # With next to no strength the adapter still runs, so this shows that it puts every token back in its place.
    torch.testing.assert_close(result(drawn[1][0], strength=1e-7), plain, atol=1e-4 * float(plain.abs().max()), rtol=0)


def test_weights_of_several_references_change_the_output(studio, drawn):
    pair = [drawn[1][0], drawn[1][1, :100]]
    first, second = (sample(studio, studio.styled(references(pair, w), colour=0.0)) for w in ([1, 3], [3, 1]))
    assert 1e-3 < (first - second).abs().max() < torch.inf


@pytest.mark.parametrize("styled", [False, True])
def test_prompts_of_unequal_length_come_out_as_they_do_alone(studio, reference, styled):
    model, lines = studio.styled(reference) if styled else studio.model, ["a star", "a much longer line", "a boat"]
    alone = torch.cat([sample(studio, model, [line]) for line in lines])
    torch.testing.assert_close(sample(studio, model, lines), alone, atol=1e-4 * float(alone.abs().max()), rtol=0)


@pytest.mark.parametrize("preset", ["balanced", "paper"])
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
    ("family", "config", "count", "first"),
    [("SDXL", SDXL, 6, ("output", 3, 0)), ("SD15", SD15, 6, ("output", 6, 0)), ("Flux", FLUX, 14, 43)],
)
def test_default_layers_of_the_full_size_models(family, config, count, first):
    layers = adapter_for(denoiser(family, config, meta=True), BALANCED).layers
    assert (len(layers), layers[0]) == (count, first)


def test_flux_2_pictures_have_the_size_asked_for(reference):
    studio = build("Flux2")
    studio.clip.tokenizer = object.__new__(
        comfy.text_encoders.flux.Flux2Tokenizer
    )  # its vocabulary comes with the weights
    assert sample(studio, studio.styled(reference)).shape == (1, 128, SIZE // 16, SIZE // 16)


def test_another_architecture_is_refused_by_name(toy, reference):
    with pytest.raises(ValueError, match=r"`model` is Lumina2 \(NextDiT\), which Styleloom does not support"):
        toy.styled(reference, denoiser("Lumina2", FAMILIES["ZImage"][0]))
