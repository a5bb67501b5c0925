"""When references are recorded, and what the job tells the host about memory."""

import gc

import comfy.model_management
import pytest
import torch

from harness.session import run
from harness.studio import Studio, references
from pack.styleloom.host.cache import CACHE
from pack.styleloom.host.sampling import storage

STEPS = 4


def balanced(studio, chain, **controls):
    return studio.styled(chain, preset="balanced", **controls)


def extra_rows(studio, calls, model, **options):
    """Rows that went through the denoiser beyond the sampler's own."""
    calls.clear()
    result = studio.sample(model, size=128, steps=STEPS, **options)
    return sum(calls) - 2 * STEPS, result


def test_the_bank_is_recorded_once_and_again_when_something_changes(each_toy, toy, drawn, network_calls):
    calls, pair = network_calls(each_toy.model), drawn[1][:2]

    def recorded(model, **options):
        return extra_rows(each_toy, calls, model, **options)[0]

    styled, levels = balanced(each_toy, references(pair)), 4 if each_toy is toy else 2
    (rows, first), (again, second) = (extra_rows(each_toy, calls, styled) for _ in range(2))
    assert (rows, again) == (2 * levels, 0)
    assert torch.equal(first, second)
    assert recorded(balanced(each_toy, references(pair, [1, 4]), strength=0.5), seed=9) == 0
    assert recorded(balanced(each_toy, references([pair[0], drawn[1][2]]))) == levels
    assert recorded(balanced(each_toy, references(pair, caption="a tree"))) == 2 * levels
    changed = styled.clone()
    name, weight = next(iter(changed.model.diffusion_model.named_parameters()))
    changed.add_patches({f"diffusion_model.{name}": (torch.full_like(weight, 0.01),)})
    assert recorded(changed) == 2 * levels
    assert recorded(styled) == 0


def test_only_the_levels_a_job_reaches_are_recorded(toy, reference, network_calls):
    calls = network_calls(toy.model)
    assert extra_rows(toy, calls, balanced(toy, reference), denoise=0.4)[0] == 2
    assert extra_rows(toy, calls, balanced(toy, reference, end=0.2))[0] == 1


def test_no_exception_crosses_another_packs_code(each_toy, reference, network_calls, monkeypatch):
    network = each_toy.model.model.diffusion_model
    forward, calls = network.forward, network_calls(each_toy.model)

    def wrapping(*args, **kwargs):
        try:
            return forward(*args, **kwargs)
        except BaseException as error:
            raise RuntimeError("the other pack's own message") from error

    monkeypatch.setitem(vars(network), "forward", wrapping)
    assert extra_rows(each_toy, calls, balanced(each_toy, reference))[0] > 0


def test_auto_runs_one_reference_row_for_a_whole_set_and_none_in_the_next_job(each_toy, toy, reference, network_calls):
    calls, styled, lines = network_calls(each_toy.model), each_toy.styled(reference), ["a star", "a boat", "a tree"]
    (first, picture), (second, again) = (extra_rows(each_toy, calls, styled, lines=lines) for _ in range(2))
    other_pictures, path = 2 * 2 * STEPS, 0 if each_toy is toy else 2 * STEPS + 1
    assert (first - other_pictures, second - other_pictures) == (STEPS + path, 0)
    assert torch.equal(picture, again)


def test_start_and_end_leave_other_steps_unstyled(toy, reference):
    def first_half(model):
        options = {"add_noise": "enable", "end_at_step": 2, "return_with_leftover_noise": "enable", "steps": 6}
        return run("KSamplerAdvanced", model=model, negative=toy.text(""), **toy.prompts(["a star"], 128), **options)[
            0
        ]["samples"]

    assert torch.equal(first_half(toy.styled(reference, start=0.5)), first_half(toy.model))
    assert not torch.allclose(first_half(toy.styled(reference, end=0.5)), first_half(toy.model), atol=0.05)
    early, whole = (toy.sample(toy.styled(reference, end=end), size=128, steps=4) for end in (0.5, 1.0))
    assert not torch.allclose(early, whole, atol=0.05)


def test_a_repeat_job_does_not_invert_again(toy, drawn, network_calls):
    calls = network_calls(toy.model)
    styled = toy.styled(references(drawn[1][:1], caption="a moon"), preset="paper")
    assert extra_rows(toy, calls, styled)[0] == 2 * (16 + STEPS)
    # The two schedules end on the same sigma, whose recording is kept too.
    assert extra_rows(toy, calls, styled, sampler_name="dpmpp_2m", denoise=0.7)[0] == 2 * (STEPS - 1)


def test_more_references_add_no_tokens_past_the_budget(toy):
    def longest_keys(count):
        seen = []

        def watch(backend, q, k, *args, **kwargs):
            seen.append(k.shape[1])
            return backend(q, k, *args, **kwargs)

        styled = balanced(toy, references(torch.rand(count, 16, 16, 3)))
        styled.model_options["transformer_options"]["optimized_attention_override"] = watch
        toy.sample(styled, size=64, steps=1)
        return max(seen)

    assert longest_keys(8) == 64 + 2048 <= longest_keys(3) <= 64 + 2048 + 3  # each share is rounded up


def test_the_bank_goes_when_the_host_drops_the_model(reference):
    comfy.model_management.unload_all_models()  # earlier tests' models would otherwise go with this one
    gc.collect()
    before = CACHE.size
    studio = Studio(*run("CheckpointLoaderSimple", ckpt_name="toy.safetensors"))
    studio.sample(studio.styled(reference), size=64, steps=2)
    assert CACHE.size > before
    del studio
    comfy.model_management.unload_all_models()
    gc.collect()
    assert CACHE.size == before


def test_the_host_is_told_of_the_bank_and_of_the_passes(toy, reference, monkeypatch):
    asked, load = [], comfy.model_management.load_models_gpu

    def watch(models, memory_required=0, **options):
        asked.append(memory_required)
        return load(models, memory_required=memory_required, **options)

    def required(model, count):
        toy.sample(model, ["a star"] * count, size=64, steps=1)
        return asked[-1]

    monkeypatch.setattr(comfy.model_management, "load_models_gpu", watch)
    styled = toy.styled(reference)
    assert required(styled, 1) > required(toy.model, 1)
    assert required(styled, 40) == pytest.approx(required(styled, 8))


def test_many_references_share_the_ram_of_a_few_and_weights_still_need_no_recording(
    toy, drawn, network_calls, monkeypatch
):
    monkeypatch.setattr(storage, "BANK_BYTES", 1)
    calls, sizes = network_calls(toy.model), []
    for count in (2, 4):
        CACHE.forget(toy.model.model)
        extra_rows(toy, calls, balanced(toy, references(drawn[1][:count])))
        sizes.append(CACHE.size)
        assert extra_rows(toy, calls, balanced(toy, references(drawn[1][:count], range(1, count + 1))))[0] == 0
        CACHE.forget(toy.model.model)
        sizes[-1] -= CACHE.size
    assert sizes[1] == pytest.approx(4 / 3 * sizes[0], rel=0.02)  # each keeps enough for one reference fewer


def test_under_auto_many_references_take_the_memory_of_two(each_toy, drawn, network_calls, monkeypatch):
    monkeypatch.setattr(storage, "BANK_BYTES", 1)
    calls, sizes = network_calls(each_toy.model), []
    for count in (2, 4):
        assert extra_rows(each_toy, calls, each_toy.styled(references(drawn[1][:count])))[1].isfinite().all()
        sizes.append(CACHE.size)
        CACHE.forget(each_toy.model.model)
        sizes[-1] -= CACHE.size
    assert sizes[0] <= sizes[1] < 1.1 * 4 / 3 * sizes[0]  # each has its own path, and enough for one reference fewer
    monkeypatch.setattr(
        storage.Storage, "within", lambda self, ram, levels, own=storage.Storage.within: own(self, 0, 1)
    )
    before = CACHE.size
    extra_rows(each_toy, calls, each_toy.styled(references(drawn[1])))
    assert CACHE.size - before < 1.1 * sizes[0]  # where RAM is short
