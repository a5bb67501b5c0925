"""Latents, sketches and masks go with their own lines."""

import comfy.controlnet
import comfy.model_patcher
import comfy.ops
import pytest
import torch
from comfy_extras.nodes_model_patch import QwenImageBlockWiseControlNet
from torch.profiler import ProfilerActivity, profile

from harness import random_models
from harness.rehearsal import toy_controlnet
from harness.session import run
from harness.small_families import build
from harness.studio import read, references
from toy.world import SUBJECTS

SET = ["a square", "a heart", "a tree"]
SKETCHES = torch.rand(40, 4, 4, 3, generator=torch.Generator().manual_seed(0)).round()


def close(a, b):
    torch.testing.assert_close(a, b, atol=2e-3, rtol=0)


def make(studio, model, lines=SET, only="", change=lambda inputs: {}, size=64, **options):
    inputs = studio.prompts(lines, size, only=only) | {"negative": studio.text("")}
    return studio.sample(model, **{"steps": 2} | inputs | change(inputs) | options)


def cut(index, length=1):
    def change(inputs):
        return {
            "latent_image": run("LatentFromBatch", samples=inputs["latent_image"], batch_index=index, length=length)[0]
        }

    return change


@pytest.fixture(params=["plain", "styled"])
def model(request, toy, reference):
    return toy.model if request.param == "plain" else toy.styled(reference)


@pytest.fixture(scope="module")
def encoded(toy, drawn):
    return lambda picks: run("VAEEncode", pixels=drawn[1][picks, ::4, ::4], vae=toy.vae)[0]


@pytest.fixture(scope="module")
def sketched():
    control = comfy.controlnet.ControlNet(toy_controlnet(), load_device=torch.device("cpu"))

    def with_sketches(picks):
        def change(inputs):
            given = {name: inputs[name] for name in ("positive", "negative")}
            return dict(
                zip(
                    given,
                    run("ControlNetApplyAdvanced", control_net=control, image=SKETCHES[picks], **given),
                    strict=True,
                )
            )

        return change

    return with_sketches


def test_latent_from_batch_draws_the_line_that_it_names(toy, model):
    whole = make(toy, model)
    for index, length in ((0, 1), (2, 1), (1, 2)):
        close(make(toy, model, change=cut(index, length)), whole[index : index + length])
    close(make(toy, model, only="2, 3", change=cut(1)), whole[2:])


def test_the_third_latent_shows_a_tree(toy):
    picture = toy.decode(make(toy, toy.model, change=cut(2), size=256, steps=8))
    assert SUBJECTS[read(picture).subject_logits.argmax()] == "tree"


def test_repeated_latents_are_further_pictures_of_the_same_lines(toy):
    def repeated(first):
        return lambda inputs: {
            "latent_image": run("RepeatLatentBatch", samples=first(inputs)["latent_image"], amount=2)[0]
        }

    whole, twice, last = (make(toy, toy.model, change=one) for one in (dict, repeated(dict), repeated(cut(2))))
    close(twice[:3], whole)
    close(last, twice[2::3])
    assert (twice[3:] - whole).abs().amax((1, 2, 3)).min() > 0.1
    close(make(toy, toy.model, latent_image={"samples": torch.zeros(6, 4, 8, 8)}), twice)


@pytest.mark.parametrize("lines", [SET, SET[:1]])
def test_one_of_several_pictures_of_a_line_can_be_picked(toy, lines):
    latent = toy.prompts(lines, 64)["latent_image"]
    batches = [run("RepeatLatentBatch", samples=latent, amount=3)[0]]
    batches += [{"samples": torch.zeros(3, 4, 8, 8)}] * (len(lines) == 1)
    for batch in batches:
        picked = cut(index := len(lines) + 1)({"latent_image": batch})["latent_image"]
        close(*(make(toy, toy.model, lines, latent_image=one)[at] for one, at in ((picked, 0), (batch, index))))


def test_one_latent_serves_every_line_and_several_follow_only(toy, model, encoded):
    def redrawn(picks, only=""):
        return make(toy, model, only=only, latent_image=encoded(picks), denoise=0.7)

    close(redrawn([1]), redrawn([1, 1, 1]))
    whole = redrawn([0, 1, 2])
    assert (whole[2] - redrawn([0])[2]).abs().max() > 0.1
    for picks in ([0, 1, 2], [2]):
        close(redrawn(picks, only="3"), whole[2:])
    close(
        make(toy, model, latent_image=cut(2)({"latent_image": encoded([0, 1, 2])})["latent_image"], denoise=0.7),
        whole[2:],
    )


def test_the_later_part_of_a_longer_batch_pairs_in_order(toy, encoded):
    later = cut(3, 3)({"latent_image": encoded([3, 3, 3, 0, 1, 2])})["latent_image"]
    close(*(make(toy, toy.model, latent_image=latent, denoise=0.7) for latent in (later, encoded([0, 1, 2]))))


def test_the_sketches_of_a_controlnet_that_is_a_model_patch_pair_too():
    studio = build("QwenImage")
    network = QwenImageBlockWiseControlNet(num_layers=4, dim=64, operations=comfy.ops.manual_cast)
    random_models.fill(network)
    patch = comfy.model_patcher.ModelPatcher(network, torch.device("cpu"), torch.device("cpu"))

    def drawn(picks, only=""):
        sketches = SKETCHES[picks].repeat_interleave(16, 1).repeat_interleave(16, 2)
        (model,) = run(
            "QwenImageDiffsynthControlnet", model=studio.model, model_patch=patch, vae=studio.vae, image=sketches
        )
        return make(studio, model, only=only)

    whole = drawn([0, 1, 2])  # in three passes, since the lines differ in length
    for picks in ([0, 1, 2], [2]):
        close(drawn(picks, "3"), whole[2:])
    assert (drawn([0], "3") - whole[2:]).abs().max() > 0.1


def test_pictures_to_restyle_and_their_masks_follow_only(toy, reference, drawn):
    model, latent = run("StyleloomRestyle", model=toy.styled(reference), vae=toy.vae, images=drawn[1][1:, ::4, ::4])
    masks = torch.ones(3, 64, 64)
    masks[2, :, :32] = 0
    (masked,) = run("SetLatentNoiseMask", samples=latent, mask=masks)
    last = make(toy, model, only="3", latent_image=masked)
    close(last, make(toy, model, latent_image=masked)[2:])
    close(last[..., :3], latent["samples"][2:, ..., :3])


def test_regions_and_an_edit_models_pictures_follow_only(each_toy, drawn, encoded):
    def change(inputs):
        return {"positive": run("ReferenceLatent", conditioning=inputs["positive"], latent=encoded([1, 2, 3]))[0]}

    regions = torch.stack([torch.ones(8, 8).tril(), torch.ones(8, 8), torch.ones(8, 8).triu()])
    model = each_toy.styled(references(drawn[1][:1], region=regions))
    close(make(each_toy, model, only="3", change=change), make(each_toy, model, change=change)[2:])


def test_each_page_is_drawn_on_its_own_sketch(toy, model, sketched):
    whole = make(toy, model, change=sketched([0, 1, 2]))
    for picks in ([0, 1, 2], [2]):
        close(make(toy, model, only="3", change=sketched(picks)), whole[2:])
    assert (make(toy, model, only="3", change=sketched([0])) - whole[2:]).abs().max() > 0.1, "the sketch has no effect"
    chained = [
        lambda inputs, picks=picks: sketched([5])(inputs | sketched(picks)(inputs)) for picks in ([0, 1, 2], [2])
    ]
    close(*(make(toy, model, only="3", change=change) for change in chained))


def test_counts_that_cannot_pair_are_refused(toy, encoded, sketched):
    with pytest.raises(ValueError, match="ControlNet's `image` has 2 pictures, and the Prompt Set has 3 prompts"):
        make(toy, toy.model, change=sketched([0, 1]))
    for count in (2, 4):
        with pytest.raises(ValueError, match=f"`latent_image` has {count} pictures, .* `only` chooses 1"):
            make(toy, toy.model, only="3", latent_image=encoded(list(range(count))))


def test_forty_pages_take_the_memory_of_one_pass(toy, model, sketched):
    def drawn(count, only=""):
        return make(toy, model, [f"a star {n}" for n in range(count)], only, sketched(list(range(count))), 128, steps=1)

    def peak(count):
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as watched:
            pictures = drawn(count)
        events = [event for event in watched.profiler.kineto_results.events() if event.name() == "[memory]"]
        changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
        return torch.tensor(changes).cumsum(0).max(), pictures

    some = drawn(40, "9, 38")  # which also loads the models, and records the reference
    (forty, pictures), (eight, _) = peak(40), peak(8)
    close(some, pictures[[8, 37]])
    assert forty < 1.15 * eight  # the set's latents are five times as many
