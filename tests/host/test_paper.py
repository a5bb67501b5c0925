"""The poster's method against a naive statement of StyleAligned, with the reference as row 0 of the batch."""

import math
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import comfy.samplers
import comfy.utils
import pytest
import torch
from comfy.ldm.modules.attention import BasicTransformerBlock

from harness.session import run
from harness.studio import references
from pack.styleloom.host.sets import text

SIGMA, LN_2 = 2.3, math.log(2)


@contextmanager
def style_aligned(network, shift, key_scale):
    def with_first(x, axis):
        return torch.cat((x, x[:1].expand_as(x)), axis)

    def adain(x):
        mean, std = x.mean(2, keepdim=True), (x.var(2, keepdim=True) + 1e-5).sqrt()
        return (x - mean) / std * std[:1] + mean[:1]

    def attention(module):
        def forward(x, **_):
            q, k, v = (
                f(x).unflatten(2, (module.heads, -1)).transpose(1, 2) for f in (module.to_q, module.to_k, module.to_v)
            )
            q, k, v, count = adain(q), with_first(adain(k), 2), with_first(v, 2), x.shape[1]
            k[1:, :, count:] *= key_scale
            logits = q @ k.transpose(2, 3) / math.sqrt(q.shape[-1])
            logits[..., count:] += shift
            return module.to_out((logits.softmax(-1) @ v).transpose(1, 2).flatten(2))

        return forward

    def norm(plain):
        return lambda x: plain(with_first(x, -2))[..., : x.shape[-2], :]

    with ExitStack() as patches:
        for module in network.modules():
            if isinstance(module, BasicTransformerBlock):
                patches.enter_context(patch.object(module.attn1, "forward", attention(module.attn1)))
            if isinstance(module, torch.nn.GroupNorm | torch.nn.LayerNorm):  # sharing LayerNorm changes nothing
                patches.enter_context(patch.object(module, "forward", norm(module.forward)))
        yield


def denoise(toy, x, sigma, prompts):
    text = torch.cat([toy.text(prompt)[0][0] for prompt in prompts])
    return toy.model.model.apply_model(x, torch.full((len(x),), sigma), c_crossattn=text, transformer_options={})


def inverted(toy, picture, caption, sigma):
    """Sixteen DDIM steps at guidance 2 in the textbook's variables, the last cut short at `sigma`."""
    sampling = toy.model.model.model_sampling
    x = toy.model.model.process_latent_in(run("VAEEncode", pixels=picture[None], vae=toy.vae)[0]["samples"])
    now = 0.0
    for step in range(1, 17):
        following = float(sampling.sigma(torch.tensor(999 * step / 16)))
        shown = x * math.hypot(1, following)
        plain, prompted = (shown - denoise(toy, shown.expand(2, -1, -1, -1), following, ["", caption])) / following
        noise = plain + 2 * (prompted - plain)
        clean, now = x * math.hypot(1, now) - now * noise, min(following, sigma)
        x = (clean + now * noise) / math.hypot(1, now)
        if now == sigma:
            return x * math.hypot(1, sigma)


def one_call(toy, model, x, prompts):
    """The guided prediction at CFG 2, from a sampler that does nothing else."""
    sampler = comfy.samplers.KSAMPLER(
        lambda net, _, sigmas, extra_args, **__: net(x, sigmas[0].repeat(len(x)), **extra_args)
    )
    inputs = toy.prompts(prompts) | {"negative": toy.text(""), "sigmas": torch.tensor([SIGMA, 0]), "sampler": sampler}
    inputs["positive"] = text.stack(list(map(toy.text, prompts)))  # a set would give this sampler one row at a time
    return model.model.process_latent_in(run("SamplerCustom", model=model, cfg=2.0, **inputs)[0]["samples"])


def naive_call(toy, x, prompts, shift=LN_2, key_scale=1.0):
    with style_aligned(toy.model.model.diffusion_model, shift, key_scale):
        negative, positive = denoise(toy, x, SIGMA, [""] * len(x)), denoise(toy, x, SIGMA, prompts)
    return negative + 2 * (positive - negative)


@pytest.fixture
def x():
    return torch.randn(3, 4, 32, 32, generator=torch.Generator().manual_seed(0)) * math.hypot(1, SIGMA)


@pytest.mark.parametrize("famous", [False, True])
@torch.inference_mode()
def test_paper_preset(toy, drawn, x, famous):
    model = toy.styled(references(drawn[1][:1], caption="a striped moon", famous=famous), preset="paper")
    found = one_call(toy, model, x[1:], ["a star", "a boat"])
    rows = torch.cat((inverted(toy, drawn[1][0], "a striped moon", SIGMA), x[1:]))
    wanted = naive_call(toy, rows, ["a striped moon", "a star", "a boat"], *((0.0, 0.5) if famous else ()))[1:]
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)
    assert (found - one_call(toy, toy.model, x[1:], ["a star", "a boat"])).abs().max() > 0.1


@torch.inference_mode()
def test_align_batch(toy, x):
    prompts = ["a moon", "a star", "a boat"]
    found = one_call(toy, run("StyleloomAlignBatch", model=toy.model, preset="paper")[0], x, prompts)
    torch.testing.assert_close(found, naive_call(toy, x, prompts), atol=1e-4, rtol=0)


def test_inversion_shows_progress_and_can_be_cancelled(toy, reference, network_calls, monkeypatch):
    calls, steps = network_calls(toy.model), []

    def on_progress(value, total, *_, **__):
        steps.append((value, total))
        comfy.model_management.interrupt_current_processing(value >= 3)

    monkeypatch.setattr(comfy.utils, "PROGRESS_BAR_HOOK", on_progress)
    with pytest.raises(comfy.model_management.InterruptProcessingException):
        toy.sample(toy.styled(reference, preset="paper"), size=64, steps=2)
    assert steps[0] == (1, 16)
    assert len(calls) < 16
