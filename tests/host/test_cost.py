"""What a style costs at real sizes, counted on weights that have no storage, and the kernels that it uses."""

from functools import cache

import comfy.ldm.modules.attention as host_attention
import pytest
import torch

from benchmarks.counting import Counter
from harness.session import run
from harness.small_families import AVAILABLE, build, full_size
from harness.studio import references
from harness.studio import toy as load_toy
from pack.styleloom.host.cache import CACHE
from pack.styleloom.host.sampling import storage
from pack.styleloom.host.sampling.reference_pass import ReferencePass
from toy.world import scenes

GIB = 2**30
PICTURES = torch.rand(9, 64, 64, 3, generator=torch.Generator().manual_seed(0))
studio_of = cache(build)


@pytest.fixture
def recorded(monkeypatch):
    """How many pairs of a reference and a noise level were recorded since it was last asked."""
    pairs, record = [], ReferencePass.record

    def watched(self, sigmas, since):
        pairs.extend(sigmas)
        return record(self, sigmas, since)

    def count():
        found = len(pairs)
        pairs.clear()
        return found

    monkeypatch.setattr(ReferencePass, "record", watched)
    return count


@pytest.fixture
def machine(monkeypatch):
    """32 GB of RAM, half of it free."""
    monkeypatch.setattr(CACHE, "limit", 16 * GIB)
    monkeypatch.setattr(CACHE, "spare", lambda: 12 * GIB - CACHE.size)


@pytest.mark.parametrize(("family", "cfg", "most", "memory"), [("SDXL", 7.0, 1.04, 0.5), ("ZImage", 1.0, 1.25, 2.0)])
def test_a_later_job_at_full_size(reference, machine, family, cfg, most, memory):
    studio, counts = full_size(family, meta=True), []
    styled = studio.styled(reference)
    for model in (studio.model, styled, styled):
        with Counter() as counter:
            studio.sample(model, size=1024, steps=2, cfg=cfg)
        counts.append(counter)
    plain, first, later = counts
    assert plain.flops <= later.flops <= most * plain.flops < first.flops
    assert max(first.peak, later.peak) - plain.peak <= memory * GIB


@pytest.mark.parametrize("preset", ["auto", "balanced"])
def test_sweeps_and_further_references_record_each_once_and_change_no_picture(each_toy, recorded, monkeypatch, preset):
    monkeypatch.setattr(storage, "BANK_BYTES", 1)  # as at real sizes, where the references share a quota of tokens

    def draw(weights):
        chain = references(PICTURES[: len(weights)], weights)
        return each_toy.sample(each_toy.styled(chain, preset=preset), size=64, steps=2)

    CACHE.forget(each_toy.model.model)
    draw([1])
    levels = recorded()
    for step in range(11):
        draw([1 - step / 10, step / 20, step / 20])
    assert recorded() == 2 * levels > 0
    draw([1] * 8)
    assert recorded() == 5 * levels
    sliced = draw([1] * 9)
    assert recorded() == levels
    CACHE.forget(each_toy.model.model)
    assert torch.equal(draw([1] * 9), sliced)


def test_a_caption_on_one_reference_records_no_other_again(toy, recorded):
    pair = references(PICTURES[:2])
    toy.sample(toy.styled(pair), size=64, steps=2)
    recorded()
    (three,) = run("StyleloomReference", image=PICTURES[2:3], caption="a moon", references=pair)
    toy.sample(toy.styled(three), size=64, steps=2)
    assert recorded() == 2


@pytest.mark.parametrize("preset", ["auto", "balanced"])
def test_a_lower_denoise_finds_the_levels_that_it_shares(each_toy, reference, recorded, preset):
    styled = each_toy.styled(reference, preset=preset)
    each_toy.sample(styled, size=64, steps=4, scheduler="simple")
    recorded()
    each_toy.sample(styled, size=64, steps=2, denoise=0.5, scheduler="simple")
    assert recorded() == 0


def test_a_bank_larger_than_the_cache_keeps_the_steps_that_fit(drawn, network_calls, monkeypatch):
    flux, reference = load_toy("flux"), references(drawn[1][:2])
    calls = network_calls(flux.model)
    before = CACHE.size
    wanted = flux.sample(flux.styled(reference), size=64, steps=8)
    bank = CACHE.size - before
    CACHE.forget(flux.model.model)
    monkeypatch.setattr(CACHE, "limit", int(0.72 * bank))
    for reference_rows in (2 * (17 + 8), 5, 5):  # both paths and every step, and then the steps that did not fit
        calls.clear()
        assert torch.equal(flux.sample(flux.styled(reference), size=64, steps=8), wanted)
        assert sum(calls) - 2 * 8 == reference_rows


@pytest.mark.parametrize("kind", ["apply", "align"])
def test_streamed_recordings_give_the_same_picture(each_toy, drawn, monkeypatch, kind):
    aligned = run("StyleloomAlignBatch", model=each_toy.model)[0]
    model = aligned if kind == "align" else each_toy.styled(references(drawn[1][:2]))
    wanted = each_toy.sample(model, ["a star", "a boat"], 64, steps=2)
    monkeypatch.setattr(storage, "RESIDENT_BYTES", 0)
    assert torch.equal(each_toy.sample(model, ["a star", "a boat"], 64, steps=2), wanted)


@pytest.mark.parametrize("seed", [1, 2])
def test_packed_recordings_are_half_the_size_and_within_two_levels(monkeypatch, seed):
    flux, found = load_toy("flux"), []
    styled = flux.styled(references(scenes(1, seed)[1]))
    for packed_from in (storage.PACKED_BYTES, 0):
        monkeypatch.setattr(storage, "PACKED_BYTES", packed_from)
        before = CACHE.size
        found.append((flux.decode(flux.sample(styled, steps=8, cfg=1.0, seed=seed)), CACHE.size - before))
    (exact, exact_size), (packed, packed_size) = found
    assert 0 < (packed - exact).abs().max() <= 2 / 255
    assert packed_size < 0.3 * exact_size  # these tests run in 32 bits


def attention_calls(studio, model, backend=None):
    """The head width of each call, and whether our override was in its options."""
    calls = []

    def watch(chosen, q, k, v, heads, mask=None, **rest):
        width = q.shape[-1] // (1 if rest.get("skip_reshape") else heads)
        calls.append((width, rest["transformer_options"]["optimized_attention_override"] is not watch, chosen))
        return chosen(q, k, v, heads, mask=mask, **rest)

    model = model.clone()
    model.model_options["transformer_options"]["optimized_attention_override"] = watch
    studio.sample(model, ["a star", "a boat"], 64, steps=2)
    return calls


@pytest.mark.parametrize("family", AVAILABLE)
def test_auto_uses_no_head_width_that_the_model_does_not(family):
    studio = studio_of(family)
    (famous,) = run("StyleloomReference", image=PICTURES[:1, :40], famous=True, mask=torch.ones(1, 40, 64).tril())
    (chain,) = run("StyleloomReference", image=PICTURES[1:3], region=torch.ones(1, 8, 8).tril(), references=famous)
    models = [studio.model, studio.styled(chain), run("StyleloomAlignBatch", model=studio.model)[0]]
    plain, *styled = ({width for width, *_ in attention_calls(studio, model)} for model in models)
    assert styled == [plain, plain]


def test_unshared_blocks_get_no_override_of_ours(reference):
    flux = load_toy("flux")
    calls = attention_calls(flux, flux.styled(reference, preset="balanced"))
    assert [ours for _, ours, _ in calls[:7]] == [False] * 6 + [True]


def test_widened_heads_do_not_go_to_sage(each_toy, reference, monkeypatch):
    widths = set()

    def attention_sage(q, k, v, heads, **rest):
        widths.add(q.shape[-1] // (1 if rest.get("skip_reshape") else heads))
        return host_attention.attention_pytorch(q, k, v, heads, **rest)

    for module in ("comfy.ldm.modules.attention", "comfy.ldm.flux.math"):
        for name in ("optimized_attention", "optimized_attention_masked"):
            monkeypatch.setattr(f"{module}.{name}", host_attention.wrap_attn(attention_sage), raising=False)
    each_toy.sample(each_toy.styled(reference, preset="balanced"), size=64, steps=2)
    assert len(widths) == 1


@pytest.mark.parametrize("preset", ["auto", "balanced"])
def test_a_styled_job_runs_compiled_blocks_and_never_the_graph_made_without_it(each_toy, reference, preset):
    """The host's own compile node, on a backend that traces as usual and needs no C++ compiler."""
    made, ran = [], []

    def backend(graph, inputs, **_):
        made.append(graph)
        return lambda *given: ran.append(graph) or graph(*given)

    def draw(model, seed=1):
        ran.clear()
        return each_toy.sample(model, size=64, steps=2, seed=seed)

    torch.compiler.reset()
    (compiled,) = run("TorchCompileModel", model=each_toy.model, backend=backend)
    plain, wanted = draw(each_toy.model), draw(each_toy.styled(reference, preset=preset))
    if preset == "auto":
        torch.testing.assert_close(draw(compiled), plain, atol=2e-3, rtol=0)
    styled = each_toy.styled(reference, compiled, preset=preset)
    torch.testing.assert_close(draw(styled), wanted, atol=2e-3, rtol=0)
    graphs = len(made)
    draw(styled, seed=2)
    assert len(ran) >= 2 * 8 and len(made) == graphs  # every block at both steps, and none is compiled again
    assert not any("forward" in vars(module) for module in each_toy.model.model.modules())
