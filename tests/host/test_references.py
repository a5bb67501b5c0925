"""The Reference and Blend nodes, and what Apply makes of their weights."""

from dataclasses import replace

import comfy.latent_formats
import pytest
import torch

from harness import random_models
from harness.session import run
from harness.small_models import real_vae
from harness.studio import references
from pack.styleloom.align.layer import Layer
from pack.styleloom.align.recording import Recorder
from pack.styleloom.host.pictures import latents
from pack.styleloom.style.recipes import STYLE_ALIGNED
from pack.styleloom.style.references import originals
from toy.world import scenes


def quick(studio, chain, **controls):
    return studio.sample(studio.styled(chain, **controls), size=128, steps=3)


def test_order_scale_and_zero_weights_change_nothing(each_toy, drawn):
    a, b, c = drawn[1][:3]
    base = quick(each_toy, references([a, b], [1, 3]))
    assert torch.equal(quick(each_toy, references([b, a], [3, 1])), base)
    assert torch.equal(quick(each_toy, references([a, b], [2, 6])), base)
    assert torch.equal(quick(each_toy, references([a, c, b], [1, 0, 3])), base)
    assert not torch.allclose(quick(each_toy, references([a, b], [3, 1])), base, atol=0.1)


def test_strength_zero_is_unstyled_and_a_little_is_close(each_toy, reference):
    plain = each_toy.sample(each_toy.model, size=128, steps=3)
    assert torch.equal(quick(each_toy, reference, strength=0.0), plain)
    little, full = ((quick(each_toy, reference, strength=s) - plain).norm() for s in (0.01, 1.0))
    assert 0 < little < full / 5


def test_a_batch_is_several_references_sharing_the_weight(toy, drawn):
    (batch,) = run("StyleloomReference", image=drawn[1][:2], weight=1.0, references=references(drawn[1][2:3]))
    assert torch.equal(quick(toy, batch), quick(toy, references(drawn[1][:3], [0.5, 0.5, 1])))


@pytest.mark.parametrize("shape", [(1, 1, 3), (37, 901, 3), (5000, 3, 3), (300, 200, 1)])
def test_any_size_styles_a_picture_of_the_size_asked_for(each_toy, shape):
    result = quick(each_toy, references([torch.rand(shape)]))
    assert result.shape == (1, 4, 16, 16)
    assert result.isfinite().all()


def test_a_huge_photo_is_shrunk_before_it_is_encoded(toy, monkeypatch):
    chain = references([torch.rand(6000, 1, 3).expand(-1, 8400, -1)])
    assert chain[0].source.pixels[..., 0].numel() == pytest.approx(1024**2, rel=0.03)
    seen, encode = [], toy.vae.encode
    monkeypatch.setattr(toy.vae, "encode", lambda pixels: seen.append(pixels.shape[1:3]) or encode(pixels))
    quick(toy, chain)
    assert seen[-1] == (208, 304)


@pytest.mark.parametrize("preset", ["auto", "balanced", "paper"])
def test_nothing_outside_the_mask_reaches_the_picture(each_toy, drawn, preset):
    mask = torch.ones(1, 256, 256)
    mask[:, 40:216, 40:216] = 0
    other = torch.where(mask[0, ..., None] > 0, drawn[1][0], drawn[1][1])
    first, second = (quick(each_toy, references([x], mask=mask), preset=preset) for x in (drawn[1][0], other))
    assert torch.equal(first, second)


def test_masked_cells_are_in_neither_the_tokens_nor_the_statistics():
    mask = torch.zeros(8, 8, dtype=torch.bool)
    mask[:, :2] = True
    features = torch.where(mask[::2, ::2], 1.0, 100.0)
    recorder = Recorder(replace(STYLE_ALIGNED, output_adain=1.0), mask)
    qkv = dict.fromkeys("qkv", features.view(1, 16, 1, 1))
    recorder.attention(Layer("layer", qkv, (4, 4), slice(0, 16), lambda q, *_: q))
    recorder.norm(0, features.expand(1, 2, 4, 4), 2)
    assert recorder.recording.by_token("layer", 0)[0].shape[1] == 4
    assert len(recorder.recording.tensors) == 4
    assert max(x.max() for x in recorder.recording.tensors.values()) == 1


def test_colours_hidden_under_alpha_are_not_kept(drawn):
    alpha = torch.zeros(256, 256, 1)
    alpha[64:192, 64:192] = 1
    first, second = (
        torch.cat((torch.where(alpha > 0, drawn[1][0], hidden), alpha), -1) for hidden in (0.0, drawn[1][1])
    )
    assert references([first])[0].source.digest == references([second])[0].source.digest
    white_icon = references([torch.cat((torch.ones(256, 256, 3), alpha), -1)])[0].source.pixels
    assert white_icon.min() == 0, "a white icon must not vanish into its backdrop"


@pytest.mark.parametrize("method", ["linear", "slerp"])
def test_blend(toy, drawn, method):
    a, b = drawn[1][:2]

    def blend(pictures, weights):
        return run("StyleloomBlend", references=references(pictures, weights), vae=toy.vae, method=method)

    alone, preview = blend([a, b[:100]], [1, 0])
    torch.testing.assert_close(
        preview["samples"], run("VAEEncode", pixels=a[None], vae=toy.vae)[0]["samples"], atol=1e-3, rtol=0
    )
    assert torch.equal(quick(toy, alone), quick(toy, references([a])))
    (mixed, latent), (_, swapped) = blend([a, b[:100]], [3, 1]), blend([b[:100], a], [1, 3])
    assert torch.equal(latent["samples"], swapped["samples"])
    assert [part.weight for part in originals(mixed)] == [3, 1]
    assert len(mixed) == 1
    assert not torch.allclose(quick(toy, mixed), quick(toy, alone), atol=0.1)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"weight": -1.0}, "`weight` is -1.0"),
        ({"weight": float("nan")}, "`weight` is nan"),
        ({"mask": torch.zeros(1, 64, 64)}, "`mask` is empty.*disconnect"),
        ({"mask": torch.ones(3, 8, 8)}, "3 masks for 1 pictures"),
        ({"image": torch.zeros(1, 8, 8, 4)}, "fully transparent"),
        ({"image": torch.zeros(65, 8, 8, 3)}, "limit is 64"),
    ],
)
def test_bad_references_are_named(inputs, message):
    with pytest.raises(ValueError, match=message):
        run("StyleloomReference", **{"image": torch.rand(1, 8, 8, 3)} | inputs)


def test_bad_input_to_apply_is_named(toy, drawn, reference):
    with pytest.raises(ValueError, match="Every `weight` in `references` is 0"):
        toy.styled(references(drawn[1][:2], [0, 0]))
    with pytest.raises(ValueError, match="never act"):
        toy.styled(reference, start=0.6, end=0.4)
    with pytest.raises(ValueError, match="`vae` is of another family: it makes 16-channel"):
        run("StyleloomApply", model=toy.model, clip=toy.clip, vae=random_models.autoencoder(16), references=reference)


@torch.inference_mode()
def test_the_real_sd_vae_passes_for_sd_and_is_refused_for_sdxl():
    latents.check_family(real_vae(), comfy.latent_formats.SD15())
    with pytest.raises(ValueError, match=r"another family: it makes SD 1\.x or 2\.x latents"):
        latents.check_family(real_vae(), comfy.latent_formats.SDXL())


def test_a_masked_reference_in_a_blend_leaves_the_subjects_their_size(toy):
    pictures, ring = scenes(6, 3)[1], torch.ones(1, 256, 256)
    ring[:, 48:208, 48:208] = 0  # as one would hide a subject, and just where the other reference has its own

    def figure(mask):
        pair = run("StyleloomReference", image=pictures[3:4], references=references(pictures[2:3], mask=mask))[0]
        blend = run("StyleloomBlend", references=pair, vae=toy.vae)[0]
        (drawn,) = toy.decode(toy.sample(toy.styled(blend), ["a fish"], steps=10))
        return ((drawn - drawn.flatten(0, 1).median(0).values).norm(dim=-1) > 0.3).float().mean()

    assert figure(ring) > 0.7 * figure(None)
