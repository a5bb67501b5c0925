"""Sets that can be repaired, and batches however the host splits them."""

import itertools

import comfy.hooks
import comfy.sampler_helpers
import comfy.samplers
import pytest
import torch

from harness.session import run
from harness.studio import references
from pack.styleloom.sets import items

LONG = "a star " + "with words " * 200
SET = ["a boat", "a house", "a star"]


def close(a, b):
    torch.testing.assert_close(a, b, atol=2e-3, rtol=0)


def make(studio, model, lines, **options):
    picks = {name: options.pop(name) for name in ("only", "reroll") if name in options}
    return studio.sample(model, **{"steps": 3} | studio.prompts(lines, 64, **picks) | options)


@pytest.fixture(params=["auto", "balanced", "paper", "align"])
def styled(request, each_toy, drawn):
    if request.param == "align":
        return run("StyleloomAlignBatch", model=each_toy.model)[0]
    return each_toy.styled(references(drawn[1][:1], caption="a moon"), preset=request.param)


@pytest.fixture(params=["no Apply", "strength 0", "styled"])
def any_model(request, each_toy, reference):
    if request.param == "no Apply":
        return each_toy.model
    return each_toy.styled(reference, strength=float(request.param == "styled"))


def custom(studio, model, sampler, lines, noise=None, **picks):
    inputs = studio.prompts(lines, 64, **picks)
    return run(
        "SamplerCustomAdvanced",
        guider=run("CFGGuider", model=model, positive=inputs["positive"], negative=studio.text(""), cfg=3.0)[0],
        noise=noise or run("RandomNoise", noise_seed=1)[0],
        sampler=sampler,
        latent_image=inputs["latent_image"],
        sigmas=run("BasicScheduler", model=model, scheduler=studio.scheduler, steps=3)[0],
    )


def wrapped(name):
    """Detail Daemon: a sampler that calls another, and does not name `noise_sampler` itself."""

    def sample(model, x, sigmas, *, inner, **options):
        return inner.sampler_function(model, x, sigmas, **options)

    return comfy.samplers.KSAMPLER(sample, {"inner": comfy.samplers.sampler_object(name)})


def with_own_noise(model, x, sigmas, extra_args, callback, disable):
    """RES4LYF: step noise from torch's own seed, scaled over the whole batch."""
    generator = torch.Generator().manual_seed(torch.initial_seed() + 1)
    for sigma, lower in itertools.pairwise(sigmas):
        noise = torch.randn(x.shape, generator=generator)
        x = model(x, sigma.expand(len(x)), **extra_args) + lower * noise / noise.std()
    return x


def test_every_line_has_a_noise_of_its_own(toy):
    lines = [f"icon {number}" for number in range(254)] + ["plumless", "buckeroo"]  # those two share a CRC
    unchanged = comfy.samplers.KSAMPLER(lambda model, x, sigmas, **_: x)
    noises = custom(toy, toy.model, unchanged, lines)[0]["samples"].flatten(1)
    assert (torch.corrcoef(noises) - torch.eye(256)).abs().max() < 0.35  # 256 values each


@pytest.mark.parametrize("sampler", ["euler", "euler_ancestral", "dpmpp_2m_sde"])
def test_an_item_is_the_same_alone_in_its_set_and_in_an_edited_set(each_toy, any_model, sampler):
    def pictures(lines, **options):
        return make(each_toy, any_model, lines, sampler_name=sampler, **options)

    whole = pictures(SET)
    close(pictures(SET, only="3"), whole[2:])
    close(pictures(["a fish " + "and more " * 50, "a boat", "a tree", "a star"])[1::2], whole[::2])
    rerolled = pictures(SET, reroll="2")
    close(rerolled[::2], whole[::2])
    assert not torch.allclose(rerolled[1], whole[1], atol=0.1)


@pytest.mark.parametrize("sampler", sorted(set(comfy.samplers.KSampler.SAMPLERS) - {"dpm_adaptive"}))
def test_an_item_is_what_any_stock_sampler_draws_from_its_seed(toy, sampler):
    positive, latent, _, drawn = run("StyleloomPromptSet", clip=toy.clip, prompts="a boat\na star", width=64, height=64)
    options = {"steps": 4, "sampler_name": sampler, "scheduler": "karras"}
    plain = {"positive": toy.text("a star"), "latent_image": {"samples": latent["samples"][:1]}}
    both = toy.sample(toy.model, positive=positive, latent_image=latent, **options)
    wanted = toy.sample(toy.model, seed=drawn.items[1].noise_seed(1), **plain, **options)
    assert (both[1:] - wanted).norm() < 1e-3 * wanted.norm()  # few steps of some samplers give large values


def test_a_wrapped_sampler_gives_what_the_one_inside_it_gives(each_toy, any_model):
    inside = comfy.samplers.sampler_object("euler_ancestral")
    found, wanted = (custom(each_toy, any_model, sampler, SET) for sampler in (wrapped("euler_ancestral"), inside))
    for one, other in zip(found, wanted, strict=True):  # the result, and the last prediction
        close(one["samples"], other["samples"])


@pytest.mark.parametrize("aligned", [False, True])
def test_under_a_sampler_with_noise_of_its_own_an_item_is_still_its_own(toy, aligned):
    model = run("StyleloomAlignBatch", model=toy.model)[0] if aligned else toy.model
    sampler = comfy.samplers.KSAMPLER(with_own_noise)
    whole, part = (custom(toy, model, sampler, SET, only=only)[0]["samples"] for only in ("", "1, 3"))
    close(part, whole[::2])
    assert torch.allclose(whole, custom(toy, toy.model, sampler, SET)[0]["samples"], atol=0.05) != aligned


def test_another_nodes_starting_noise_is_left_as_it_is(toy):
    class Ones:
        seed = 1

        def generate_noise(self, latent):
            return torch.ones_like(latent["samples"])

    unchanged = comfy.samplers.KSAMPLER(lambda model, x, sigmas, **_: x)
    assert custom(toy, toy.model, unchanged, SET, Ones())[0]["samples"].std((2, 3)).max() == 0


def test_align_batch_needs_its_first_prompt(toy):
    with pytest.raises(ValueError, match="Add 1 to `only`"):
        make(toy, run("StyleloomAlignBatch", model=toy.model)[0], SET, only="3")


def test_a_rows_negative_takes_the_place_of_the_samplers(each_toy, any_model):
    table = ["prompt;negative", "a boat;", "a house;a moon", f"a star;{LONG}"]
    whole = make(each_toy, any_model, table, negative=each_toy.text("a tree"))
    for index, negative in enumerate(("a tree", "a moon", LONG)):
        close(make(each_toy, any_model, [SET[index]], negative=each_toy.text(negative)), whole[index, None])


def test_areas_on_a_set_of_unequal_prompts_act_as_on_each_prompt(each_toy, any_model):
    def in_area(lines):
        inputs = each_toy.prompts(lines, 128)
        (area,) = run("ConditioningSetArea", conditioning=inputs["positive"], width=64, height=128, strength=0.8)
        (both,) = run("ConditioningCombine", conditioning_1=area, conditioning_2=each_toy.text("a moon"))
        return each_toy.sample(any_model, steps=2, **inputs | {"positive": both})

    lines = ["a boat", LONG]
    close(in_area(lines), torch.cat([in_area([line]) for line in lines]))


def test_self_attention_guidance_sees_each_items_own_attention(toy):
    (guided,) = run("SelfAttentionGuidance", model=toy.model)
    lines = ["a boat", LONG, "a star"]
    close(make(toy, guided, lines)[::2], make(toy, guided, lines[::2]))


def test_a_set_does_not_cost_the_model_its_dynamic_loading(toy):
    """Newer hosts load the model afresh for a conditioning with hooks."""
    has_hooks = getattr(comfy.sampler_helpers, "cond_has_hooks", None) or pytest.skip("this host has no dynamic VRAM")
    positive = toy.prompts(SET)["positive"]
    (other := comfy.hooks.HookGroup()).add(comfy.hooks.WeightHook())
    assert not has_hooks(positive)
    assert all(has_hooks(comfy.hooks.set_hooks_for_conditioning(one, other)) for one in (positive, toy.text("a")))


def test_prompts_of_unequal_length_equal_the_stock_encoding_of_each(each_toy, reference):
    lines, styled = ["a boat", LONG, "a tree " + "and more " * 50], each_toy.styled(reference)
    whole = make(each_toy, styled, lines)
    for index, line in enumerate(lines):
        seed = items.prompt_set(items.read(line)).items[0].noise_seed(1)
        plain = {"positive": each_toy.text(line), "latent_image": {"samples": torch.zeros(1, 4, 8, 8)}, "seed": seed}
        close(make(each_toy, styled, [line], **plain), whole[index, None])


def test_joined_and_split_conditioning_agree(each_toy, styled, network_calls, monkeypatch):
    joined = make(each_toy, styled, SET)
    calls = network_calls(each_toy.model)
    monkeypatch.setattr(each_toy.model.model, "memory_required", lambda *_, **__: 1e18)
    close(make(each_toy, styled, SET), joined)
    assert max(calls) <= 4


def test_batches_of_any_size_at_cfg_1_with_a_long_prompt(each_toy, styled):
    lines = ["a boat", LONG, "a house"]
    three = make(each_toy, styled, lines, cfg=1.0)
    for count in (1, 2):
        close(make(each_toy, styled, lines[:count], cfg=1.0), three[:count])
    assert not torch.allclose(three[2], make(each_toy, each_toy.model, lines[2:], cfg=1.0), atol=0.05)
    assert make(each_toy, styled, lines).isfinite().all()


def test_area_conditioning(each_toy, styled):
    (area,) = run("ConditioningSetArea", conditioning=each_toy.text("a moon"), width=64, height=96, x=64, y=0)
    (both,) = run("ConditioningCombine", conditioning_1=each_toy.text("a star"), conditioning_2=area)
    with_area, plain = (each_toy.sample(m, SET[:2], 128, steps=2, positive=both) for m in (styled, each_toy.model))
    without = each_toy.sample(styled, SET[:2], 128, steps=2, positive=each_toy.text("a star"))
    assert with_area.isfinite().all()
    assert min((with_area - other)[1, ..., 8:].abs().max() for other in (plain, without)) > 0.05


@pytest.mark.parametrize("node", ["none", "strength 0", "apply", "align"])
def test_forty_prompts_run_a_few_at_a_time(toy, reference, network_calls, node):
    model = toy.model if node == "none" else toy.styled(reference, strength=float(node == "apply"))
    model = run("StyleloomAlignBatch", model=toy.model)[0] if node == "align" else model
    lines, calls = [f"a star number {number}" for number in range(40)], network_calls(toy.model)
    whole = make(toy, model, lines, steps=2)
    assert (max(calls), sum(calls)) == (16, 2 * (80 + (node == "apply")))
    close(make(toy, model, lines, steps=2, only="1, 37"), whole[[0, 36]])


def test_the_negative_is_found_by_name_not_by_place(toy, drawn):
    model, inputs = toy.styled(references(drawn[1][:1], caption="a moon"), preset="paper"), toy.prompts(["a star"], 64)
    star, empty = inputs["positive"], toy.text("")

    def sample(guider):
        return run(
            "SamplerCustomAdvanced",
            guider=guider,
            noise=run("RandomNoise", noise_seed=1)[0],
            sampler=run("KSamplerSelect", sampler_name="euler")[0],
            latent_image=inputs["latent_image"],
            sigmas=run("BasicScheduler", model=model, scheduler="normal", steps=3)[0],
        )[0]["samples"]

    usual = make(toy, model, ["a star"])
    close(sample(run("CFGGuider", model=model, positive=star, negative=empty, cfg=3.0)[0]), usual)
    dual = {"cond1": star, "cond2": star, "negative": empty, "cfg_conds": 3.0, "cfg_cond2_negative": 3.0}
    close(sample(run("DualCFGGuider", model=model, **dual)[0]), usual)
