"""When references are recorded, and what the job tells the host about memory."""

import gc

import comfy.model_management
import pytest
import torch

from devtools.session import run
from devtools.studio import Studio, references
from pack.styleloom.host.cache import CACHE
from pack.styleloom.host.sampling import from_references

STEPS = 4


def extra_rows(studio, calls, model, **options):
    """Rows that went through the denoiser beyond the sampler's own."""
    calls.clear()
    result = studio.sample(model, size=128, steps=STEPS, **options)
    return sum(calls) - 2 * STEPS, result


def test_the_bank_is_recorded_once_and_again_when_something_changes(each_toy, toy, drawn, network_calls):
    calls, pair = network_calls(each_toy.model), drawn[1][:2]

    def recorded(model, **options):
        return extra_rows(each_toy, calls, model, **options)[0]

    styled, levels = each_toy.styled(references(pair)), 4 if each_toy is toy else 2
    (rows, first), (again, second) = (extra_rows(each_toy, calls, styled) for _ in range(2))
    assert (rows, again) == (2 * levels, 0)
    assert torch.equal(first, second)
    assert recorded(each_toy.styled(references(pair, [1, 4]), strength=0.5), seed=9) == 0
    assert recorded(each_toy.styled(references([pair[0], drawn[1][2]]))) == levels
    assert recorded(each_toy.styled(references(pair, caption="a tree"))) == 2 * levels
    changed = styled.clone()
    name, weight = next(iter(changed.model.diffusion_model.named_parameters()))
    changed.add_patches({f"diffusion_model.{name}": (torch.full_like(weight, 0.01),)})
    assert recorded(changed) == 2 * levels
    assert recorded(styled) == 0


def test_only_the_levels_a_job_reaches_are_recorded(toy, reference, network_calls):
    calls = network_calls(toy.model)
    assert extra_rows(toy, calls, toy.styled(reference), denoise=0.4)[0] == 2
    assert extra_rows(toy, calls, toy.styled(reference, end=0.2))[0] == 1


def test_recording_stops_at_the_last_shared_layer(toy, reference, network_calls):
    calls, finished = network_calls(toy.model), []
    with toy.model.model.diffusion_model.out.register_forward_hook(lambda *_: finished.append(1)):
        extra_rows(toy, calls, toy.styled(reference))
    assert (len(calls), len(finished)) == (STEPS + 1, STEPS)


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
    assert extra_rows(toy, calls, styled, sampler_name="dpmpp_2m", scheduler="karras")[0] == 2 * STEPS


def test_more_references_add_no_tokens_past_the_budget(toy):
    def longest_keys(count):
        seen = []

        def watch(backend, q, k, *args, **kwargs):
            seen.append(k.shape[1])
            return backend(q, k, *args, **kwargs)

        styled = toy.styled(references(torch.rand(count, 16, 16, 3)))
        styled.model_options["transformer_options"]["optimized_attention_override"] = watch
        toy.sample(styled, size=64, steps=1)
        return max(seen)

    assert longest_keys(8) == 64 + 2048 <= longest_keys(3)


def test_the_bank_goes_when_the_host_drops_the_model(reference):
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
    monkeypatch.setattr(from_references, "BANK_BYTES", 1)
    calls, sizes = network_calls(toy.model), []
    for count in (2, 4):
        CACHE.forget(toy.model.model)
        extra_rows(toy, calls, toy.styled(references(drawn[1][:count])))
        sizes.append(CACHE.size)
        assert extra_rows(toy, calls, toy.styled(references(drawn[1][:count], range(1, count + 1))))[0] == 0
        CACHE.forget(toy.model.model)
        sizes[-1] -= CACHE.size
    assert sizes[1] == pytest.approx(sizes[0], rel=0.02)
