"""With other packs' patches, a job gives the right picture or is refused in its first model call.

Those packs are not installed here, so each patch below does to the real host what the pack named does.
"""

from unittest.mock import patch

import comfy.ldm.modules.attention as host_attention
import comfy.utils
import pytest
import torch

from harness.session import run
from harness.studio import references, toy


def quick(studio, model, **options):
    return studio.sample(model, **{"size": 128, "steps": 3, "lines": ["a star", "a boat"]} | options)


def refused_at_once(studio, model, message, **options):
    calls, earlier = (
        [],
        model.model_options.get("model_function_wrapper", lambda apply, a: apply(a["input"], a["timestep"], **a["c"])),
    )
    model.set_model_unet_function_wrapper(lambda *arguments: calls.append(1) or earlier(*arguments))
    with pytest.raises((ValueError, RuntimeError), match=message):
        quick(studio, model, **options)
    assert len(calls) == 1


def styled(studio, drawn, kind, model=None, **options):
    if kind == "align":
        return run("StyleloomAlignBatch", model=model or studio.model, **options)[0]
    return studio.styled(references(drawn[1][:1], caption="a moon"), model, preset=kind, **options)


def tiled(model, together):
    """Tiled Diffusion: the four quarters of each call, `together` at a time, as one batch."""

    def wrapper(apply_model, call):
        tiles = [tile for half in call["input"].chunk(2, 2) for tile in half.chunk(2, 3)]
        results = []
        for first in range(0, 4, together):
            x = torch.cat(tiles[first : first + together])
            given = {"t": call["timestep"]} | call["c"]
            repeated = {
                name: comfy.utils.repeat_to_batch_size(value, len(x)) if torch.is_tensor(value) else value
                for name, value in given.items()
            }
            results += apply_model(x, **repeated).chunk(together)
        return torch.cat((torch.cat(results[:2], 3), torch.cat(results[2:], 3)), 2)

    model = model.clone()
    model.set_model_unet_function_wrapper(wrapper)
    return model


@pytest.mark.parametrize("kind", ["auto", "paper", "align"])
def test_tiles_in_one_batch_equal_tiles_one_by_one(each_toy, drawn, kind):
    model = styled(each_toy, drawn, kind)
    torch.testing.assert_close(quick(each_toy, tiled(model, 4)), quick(each_toy, tiled(model, 1)), atol=2e-3, rtol=0)


def test_tiles_cannot_have_regions_or_be_restyled(toy, drawn):
    model = toy.styled(references(drawn[1][:1], region=torch.ones(1, 8, 8).tril()))
    refused_at_once(toy, tiled(model, 4), "as Tiled Diffusion does, so a `region` cannot be placed")
    model, latent = run(
        "StyleloomRestyle", model=styled(toy, drawn, "auto"), vae=toy.vae, images=drawn[1][:2, ::2, ::2]
    )
    refused_at_once(toy, tiled(model, 1), "Restyle needs all of it", latent_image=latent)


@pytest.mark.parametrize("kind", ["auto", "balanced", "align"])
def test_token_merging_is_refused(toy, drawn, kind):
    (merging,) = run("TomePatchModel", model=toy.model)
    refused_at_once(toy, styled(toy, drawn, kind, merging), "changes the tokens of self-attention.*ToMe")


def test_a_pack_that_appends_its_own_reference_is_refused(toy, drawn):
    """Advanced-ControlNet's reference modes."""
    model = styled(toy, drawn, "auto")
    model.set_model_attn1_patch(lambda q, k, v, _: (q, k.repeat(1, 2, 1), v.repeat(1, 2, 1)))
    refused_at_once(toy, model, "Advanced-ControlNet's reference modes")


def test_a_pack_that_keeps_a_reference_for_the_whole_batch_is_refused_when_the_batch_is_split(toy, drawn):
    """Advanced-ControlNet's reference modes."""
    other = toy.model.clone()
    other.model_options["transformer_options"]["ref_control_list_all"] = [object()]
    assert quick(toy, styled(toy, drawn, "auto", other)).isfinite().all()
    refused_at_once(toy, styled(toy, drawn, "align", other), "reference modes need the whole batch in one pass")


def test_a_pack_with_its_own_copy_of_the_block_gives_the_same_picture(toy, drawn):
    """Advanced-ControlNet's copy passes no `attn_precision`."""
    model = styled(toy, drawn, "auto")
    wanted = quick(toy, model)
    model.set_model_attn1_patch(lambda q, k, v, extra: (extra.pop("attn_precision"), (q, k, v))[1])
    assert torch.equal(quick(toy, model), wanted)


def test_hypertile_works_with_apply_and_is_refused_by_align_batch(toy, drawn):
    (tiling,) = run("HyperTile", model=toy.model, tile_size=32, swap_size=1)
    with patch.object(host_attention, "optimized_attention", wraps=host_attention.optimized_attention) as attention:
        both = quick(toy, styled(toy, drawn, "auto", tiling))
    assert max(len(call.args[0]) for call in attention.call_args_list) > 4, "nothing was tiled"
    assert 0.05 < (both - quick(toy, tiling)).abs().max() < torch.inf
    refused_at_once(toy, styled(toy, drawn, "align", tiling), "as HyperTile does, and Align Batch needs whole")


@pytest.mark.parametrize("start", [0.0, 0.5])
@pytest.mark.parametrize("kind", ["auto", "balanced", "align"])
def test_blocks_run_without_their_options_still_get_the_style(drawn, kind, start):
    """TeaCache on Flux."""
    flux = toy("flux")
    model = styled(flux, drawn, kind, start=start)
    wanted = quick(flux, model)
    for block in range(6):
        model.set_model_patch_replace(
            lambda given, host: host["original_block"](given | {"transformer_options": {}}),
            "dit",
            "single_block",
            block,
        )
    assert torch.equal(quick(flux, model), wanted)


@pytest.mark.parametrize("kind", ["auto", "balanced", "align"])
def test_blocks_folded_into_one_are_refused(drawn, kind):
    """WaveSpeed on Flux."""
    flux = toy("flux")
    model, network = styled(flux, drawn, kind), flux.model.model.diffusion_model

    def folded(apply_model, call):
        with patch.dict(network._modules, single_blocks=torch.nn.ModuleList()):
            return apply_model(call["input"], call["timestep"], **call["c"])

    model.set_model_unet_function_wrapper(folded)
    refused_at_once(flux, model, "bypasses this model's self-attention.*WaveSpeed")


def test_align_batch_goes_on_when_a_cache_skips_the_first_picture_alone(toy, drawn):
    """WaveSpeed on a UNet decides for each pass."""
    model, results = styled(toy, drawn, "align"), []

    def cache(executor, *arguments, **extras):
        results.append(results[0] if len(results) == 2 else executor(*arguments, **extras))
        return results[-1]

    model.add_wrapper("diffusion_model", cache)
    assert quick(toy, model).isfinite().all()
    assert len(results) == 6
