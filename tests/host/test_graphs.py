"""Styleloom among the host's other nodes."""

import comfy.controlnet
import comfy.ldm.modules.attention as host_attention
import comfy.model_management
import comfy.model_patcher
import comfy.sd
import pytest
import torch

from harness import random_models
from harness.rehearsal import toy_controlnet
from harness.session import run
from harness.studio import Studio, references
from harness.studio import toy as load_toy
from pack.styleloom.host.cache import CACHE
from pack.styleloom.style.settings import Settings


def quick(studio, model, **options):
    return studio.sample(model, **{"size": 128, "steps": 3, "lines": ["a star", "a boat"]} | options)


def differ(a, b):
    return a.isfinite().all() and (a - b).abs().max() > 0.02


def close(a, b):
    torch.testing.assert_close(a, b, atol=2e-3, rtol=0)


@pytest.fixture(params=["auto", "balanced", "paper", "align"])
def style(request, reference):
    def apply(studio, model):
        if request.param == "align":
            return run("StyleloomAlignBatch", model=model)[0]
        if request.param == "paper":
            return studio.styled(reference, model, settings=Settings("paper").changed(inversion_steps=3))
        return studio.styled(reference, model, preset=request.param)

    return apply


def module_state(model):
    return [
        (name, type(module), "forward" in vars(module), len(module._forward_hooks), len(module._forward_pre_hooks))
        for name, module in model.model.named_modules()
    ]


@pytest.mark.parametrize("ending", ["finished", "interrupted", "failed"])
def test_nothing_stays_behind(each_toy, style, ending):
    plain, before = quick(each_toy, each_toy.model, size=64), module_state(each_toy.model)
    styled = style(each_toy, each_toy.model)

    def stop(backend, *args, **kwargs):
        if ending == "failed":
            raise ZeroDivisionError
        comfy.model_management.interrupt_current_processing()
        comfy.model_management.throw_exception_if_processing_interrupted()

    if ending == "finished":
        first, other, again = (quick(each_toy, styled, size=64, seed=seed) for seed in (1, 2, 1))
        assert torch.equal(first, again)
        assert differ(first, other)
    else:
        styled.model_options["transformer_options"]["optimized_attention_override"] = stop
        with pytest.raises((ZeroDivisionError, comfy.model_management.InterruptProcessingException)):
            quick(each_toy, styled, size=64)
    assert torch.equal(quick(each_toy, each_toy.model, size=64), plain)
    assert module_state(each_toy.model) == before


def test_lora_before_or_after(toy, style):
    torch.manual_seed(0)
    layer = "lora_unet_output_blocks_3_1_transformer_blocks_0_attn1_to_v"
    lora = {f"{layer}.lora_up.weight": torch.randn(64, 2) / 4, f"{layer}.lora_down.weight": torch.randn(2, 64) / 4}

    def with_lora(model):
        return comfy.sd.load_lora_for_models(model, None, lora, 1.0, 0.0)[0]

    without = quick(toy, style(toy, toy.model))
    before = quick(toy, style(toy, with_lora(toy.model)))
    assert torch.equal(quick(toy, with_lora(style(toy, toy.model))), before)
    assert differ(before, without)


def test_controlnet_acts_on_each_item_and_never_on_the_reference(toy, style):
    control = comfy.controlnet.ControlNet(toy_controlnet(), load_device=torch.device("cpu"))
    hints = torch.rand(10, 64, 64, 3, generator=torch.Generator().manual_seed(0))
    lines, styled = [f"a star {number}" for number in range(10)], style(toy, toy.model)

    def controlled(picks):
        inputs = toy.prompts([lines[pick] for pick in picks], 64)
        positive, negative = run(
            "ControlNetApplyAdvanced",
            positive=inputs["positive"],
            negative=toy.text(""),
            control_net=control,
            image=hints[picks],
        )
        return toy.sample(styled, steps=2, **inputs | {"positive": positive, "negative": negative})

    CACHE.forget(toy.model.model)
    whole = controlled(list(range(10)))
    close(controlled([0, 9]), whole[[0, 9]])
    after = toy.sample(styled, lines[:2], 64, steps=2)
    assert differ(whole[1], after[1])
    CACHE.forget(toy.model.model)
    assert torch.equal(toy.sample(styled, lines[:2], 64, steps=2), after), "the control got into the bank"


def test_img2img_noise_masks_and_a_second_pass(each_toy, style, drawn):
    styled = style(each_toy, each_toy.model)
    (start,) = run("VAEEncode", pixels=drawn[1][2:4, ::2, ::2], vae=each_toy.vae)
    mask = torch.zeros(1, 128, 128)
    mask[..., 64:] = 1
    (masked,) = run("SetLatentNoiseMask", samples=start, mask=mask)
    (larger,) = run("LatentUpscale", samples=start, width=200, height=136)
    for latent in (start, larger, masked):
        found, plain = (quick(each_toy, m, latent_image=latent, denoise=0.6, steps=2) for m in (styled, each_toy.model))
        assert found.shape == latent["samples"].shape
        assert differ(found[1], plain[1])
    close(found[..., :7], start["samples"][..., :7])


def test_an_inpainting_model(toy, style, drawn):
    config = random_models.SD15 | {"in_channels": 9, "model_channels": 32, "context_dim": 32, "num_heads": 2}
    studio = Studio(random_models.denoiser("SD15", config), toy.clip, toy.vae)
    assert studio.model.model.concat_keys
    positive, negative, latent = run(
        "InpaintModelConditioning",
        positive=toy.text("a star"),
        negative=toy.text(""),
        vae=toy.vae,
        pixels=drawn[1][:2, ::2, ::2],
        mask=torch.ones(1, 128, 128).tril(),
    )
    inputs = {"positive": positive, "negative": negative, "latent_image": latent}
    assert differ(quick(studio, style(studio, studio.model), **inputs), quick(studio, studio.model, **inputs))


def cross_attention_patch(model):
    patched = model.clone()
    patched.set_model_attn2_patch(lambda q, k, v, options: (q, k, v * 0.5))
    patched.set_model_attn2_replace(lambda q, k, v, options: q * 0, "output", 4)
    return patched


@pytest.mark.parametrize(
    "other",
    [
        lambda model: run("PerturbedAttentionGuidance", model=model)[0],
        lambda model: run("FreeU_V2", model=model)[0],
        lambda model: run("EasyCache", model=model, reuse_threshold=3.0, start_percent=0.0)[0],
        cross_attention_patch,
    ],
    ids=["PAG", "FreeU", "EasyCache", "cross-attention"],
)
def test_other_patches_and_the_style_both_act_in_either_order(toy, style, other):
    steps = 5
    both = quick(toy, other(style(toy, toy.model)), steps=steps, size=64)
    close(quick(toy, style(toy, other(toy.model)), steps=steps, size=64), both)
    assert differ(both[1], quick(toy, style(toy, toy.model), steps=steps, size=64)[1])
    assert differ(both[1], quick(toy, other(toy.model), steps=steps, size=64)[1])


def test_offloaded_weights(toy, style, monkeypatch):
    wanted = quick(toy, style(toy, toy.model))
    studio = Studio(*run("CheckpointLoaderSimple", ckpt_name="toy.safetensors"))
    load = comfy.model_patcher.ModelPatcher.load

    def load_little(patcher, device_to=None, **options):
        little = {"lowvram_model_memory": 1024, "full_load": False} if patcher.model is studio.model.model else {}
        return load(patcher, device_to, **options | little)

    monkeypatch.setattr(comfy.model_patcher.ModelPatcher, "load", load_little)
    close(quick(studio, style(studio, studio.model)), wanted)
    assert studio.model.model.model_lowvram


@pytest.mark.parametrize("backend", ["attention_basic", "attention_split", "attention_sub_quad"])
def test_attention_backends_agree(each_toy, style, backend):
    styled, calls = style(each_toy, each_toy.model), []
    wanted = quick(each_toy, styled, size=64)

    def on_backend(model):
        def use_backend(_, *args, **kwargs):
            calls.append(backend)
            return getattr(host_attention, backend)(*args, **kwargs)

        calls.clear()
        model.model_options["transformer_options"]["optimized_attention_override"] = use_backend
        return quick(each_toy, model, size=64), len(calls)

    found, count = on_backend(styled)
    close(found, wanted)
    assert count >= on_backend(each_toy.model.clone())[1], "the shared layers bypassed the override"


@pytest.mark.parametrize("preset", ["auto", "balanced"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 0.02), (torch.bfloat16, 0.1)])
def test_low_precision_agrees_with_fp32(each_toy, reference, preset, dtype, tolerance):
    half = each_toy.model.clone()
    half.set_model_compute_dtype(dtype)
    (start,) = run("VAEEncode", pixels=reference[0].source.pixels[None, ::2, ::2].flip(-1), vae=each_toy.vae)
    found, wanted = (
        quick(
            each_toy,
            each_toy.styled(reference, m, preset=preset),
            lines=["a star"],
            latent_image=start,
            denoise=0.7,
            steps=2,
        )
        for m in (half, each_toy.model)
    )
    assert 0 < (found - wanted).norm() < tolerance * wanted.norm()


def test_two_styles_in_a_row_are_refused(toy, style, reference):
    with pytest.raises(ValueError, match="already has a Styleloom style"):
        style(toy, toy.styled(reference))


def test_another_owner_of_a_slot_composes_or_is_refused(toy, reference):
    def sag(model):
        return run("SelfAttentionGuidance", model=model)[0]

    both = quick(toy, sag(toy.styled(reference)))
    assert differ(both, quick(toy, toy.styled(reference)))
    assert differ(both, quick(toy, sag(toy.model)))
    with pytest.raises(ValueError, match=r"already replaces self-attention in block \('middle'"):
        toy.styled(reference, sag(toy.model), preset="paper")
    with pytest.raises(ValueError, match="already replaces self-attention"):
        quick(toy, sag(toy.styled(reference, preset="paper")))


def test_a_patch_that_skips_the_shared_blocks_is_an_error_not_a_plain_picture(drawn):
    flux = load_toy("flux")
    styled = flux.styled(references(drawn[1][:1]), preset="balanced")
    for block in (4, 5):
        styled.set_model_patch_replace(lambda args, _: {"img": args["img"]}, "dit", "single_block", block)
    with pytest.raises(RuntimeError, match="bypasses this model's self-attention"):
        quick(flux, styled)
