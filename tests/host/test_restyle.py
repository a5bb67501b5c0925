import pytest
import torch
from safetensors.torch import load_file

from benchmarks import placing
from harness.bootstrap import ROOT
from harness.session import run
from harness.studio import references, toy
from pack.styleloom.align.layer import Layer
from pack.styleloom.align.mix import Group, Mix
from pack.styleloom.align.recording import Recorder
from pack.styleloom.align.shapes import KeepingShapes, query_shares
from pack.styleloom.align.styling import Styling
from pack.styleloom.host.sampling.run import Setup
from pack.styleloom.style.settings import Effect, Restyle


def restyle(studio, chain, images, preset="auto", **controls):
    return run("StyleloomRestyle", model=studio.styled(chain, preset=preset), vae=studio.vae, images=images, **controls)


def sampled(studio, model, latent, lines=("a star",)):
    return studio.sample(model, lines, latent_image=latent, steps=2)


def test_the_shapes_stay_and_the_style_replaces_the_pictures_own(toy):
    scores, _ = placing.restyled(toy, 0.0, count=12, seed=85)
    assert scores["colour error"] <= 0.09
    assert scores["overlap"] >= 0.92
    assert scores["pattern"] >= 0.9


def test_keep_colours_holds_the_pictures_colours(toy):
    assert placing.restyled(toy, 1.0, count=8, seed=85)[0]["colour error"] <= 0.12


def attention_inputs():
    """The picture's, the content's and the style's queries, keys and values, and a latent that is all detail."""
    generator = torch.Generator().manual_seed(0)
    return torch.randn(3, 3, 1, 36, 2, 8, generator=generator), torch.randn(1, 16, 6, 6, generator=generator)


def test_the_attention_equals_style_ids(toy):
    """tests/data/README.md says how its code gave the numbers."""
    (own, content, style), latent = attention_inputs()
    restyling = Restyle()
    recipe = Setup.of(toy.model, Effect(restyle=restyling)).recipe

    def attend(q, k, v, _):
        return torch.nn.functional.scaled_dot_product_attention(*(x.transpose(1, 2) for x in (q, k, v))).transpose(1, 2)

    def layer(qkv):
        return Layer(0, dict(zip("qkv", qkv, strict=True)), (6, 6), slice(0, 36), attend)

    (recorder := Recorder(recipe)).attention(layer(style))
    styling = Styling([Mix(Group((0,), (1.0,), 1.0), {0: recorder.recording}, recipe)], (0,), recipe, 0.0, 1.0)
    found = KeepingShapes(styling, {0: content[0]}, query_shares(latent, restyling.keep_structure)).attention(
        layer(own)
    )
    wanted = load_file(ROOT / "tests" / "data" / "published.safetensors")["StyleID"]
    torch.testing.assert_close(found.flatten(2), wanted, atol=1e-4, rtol=0)


@pytest.mark.parametrize("keep_colours", [0.0, 0.6])
def test_a_picture_is_the_same_alone_and_in_a_batch(toy, drawn, reference, keep_colours):
    images = drawn[1][1:3, :72, :100]
    batch, alone = (restyle(toy, reference, x, keep_colours=keep_colours) for x in (images, images[1:]))
    both, second = sampled(toy, *batch, ["a boat", "a star"]), sampled(toy, *alone)
    assert both.shape == (2, 4, 9, 12)
    torch.testing.assert_close(both[1:], second, atol=2e-3, rtol=0)


@pytest.mark.parametrize("preset", ["auto", "balanced", "paper"])
def test_any_preset_with_regions_and_tiny_flat_or_transparent_pictures(toy, drawn, preset):
    chain = references(drawn[1][:1], region=placing.LEFT) + references(drawn[1][1:2], caption="a moon")
    for image in (torch.rand(1, 16, 40, 4), torch.full((1, 64, 64, 3), 0.5)):
        assert sampled(toy, *restyle(toy, chain, image, preset, keep_structure=1.0)).isfinite().all()


def test_the_model_before_restyle_is_unchanged(toy, drawn, reference):
    styled = toy.styled(reference)
    before = toy.sample(styled, size=64, steps=2)
    sampled(toy, *run("StyleloomRestyle", model=styled, vae=toy.vae, images=drawn[1][1:2, :64, :64]))
    assert torch.equal(toy.sample(styled, size=64, steps=2), before)


def test_wrong_wiring_is_named(drawn, reference):
    unet, images = toy("unet"), drawn[1][1:2, :64, :64]
    for model in (unet.model, run("StyleloomAlignBatch", model=unet.model)[0], restyle(unet, reference, images)[0]):
        with pytest.raises(ValueError, match=r"`model` has no references to restyle with\. Connect the MODEL of"):
            run("StyleloomRestyle", model=model, vae=unet.vae, images=images)
    with pytest.raises(ValueError, match=r"`latent_image` is empty.*Connect Restyle's LATENT"):
        unet.sample(restyle(unet, reference, images)[0], size=64, steps=2)
    with pytest.raises(ValueError, match=r"`model` is Flux, and Restyle is for SD.*restyle-edit"):
        restyle(toy("flux"), reference, images)
