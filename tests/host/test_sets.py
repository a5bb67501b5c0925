"""Sets that can be repaired, and batches however the host splits them."""

import pytest
import torch

from devtools.session import run
from devtools.studio import references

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


@pytest.mark.parametrize("sampler", ["euler", "euler_ancestral", "dpmpp_2m_sde", "er_sde", "lcm"])
def test_an_item_is_the_same_alone_in_its_set_and_in_an_edited_set(each_toy, reference, sampler):
    def pictures(lines, **options):
        return make(each_toy, each_toy.styled(reference), lines, sampler_name=sampler, **options)

    whole = pictures(SET)
    close(pictures(SET, only="3"), whole[2:])
    close(pictures(["a fish", "a boat", "a tree", "a star"])[1::2], whole[::2])
    rerolled = pictures(SET, reroll="2")
    close(rerolled[::2], whole[::2])
    assert not torch.allclose(rerolled[1], whole[1], atol=0.1)


def test_prompts_of_unequal_length_equal_the_stock_encoding_of_each(each_toy, reference):
    lines, styled = ["a boat", LONG, "a tree " + "and more " * 50], each_toy.styled(reference)
    whole = make(each_toy, styled, lines)
    for index, line in enumerate(lines):
        close(make(each_toy, styled, [line], positive=each_toy.text(line)), whole[index, None])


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


@pytest.mark.parametrize("node", ["apply", "align"])
def test_forty_prompts_run_a_few_at_a_time(toy, reference, network_calls, node):
    model = toy.styled(reference) if node == "apply" else run("StyleloomAlignBatch", model=toy.model)[0]
    lines, calls = [f"a star number {number}" for number in range(40)], network_calls(toy.model)
    whole = make(toy, model, lines, steps=2)
    assert max(calls) == 16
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
