"""Jobs through a real server's HTTP API."""

import itertools
import json
import time

import numpy as np
import psutil
import pytest
import torch

from devtools.templates import TEMPLATES, paths
from devtools.templates.jobs import one_reference
from harness.bootstrap import ROOT
from harness.graph import Graph
from harness.rehearsal import rehearse
from harness.server import JobError, serve
from harness.studio import as_pixels, verdicts
from pack.styleloom.pixels import as_image
from toy.world import SUBJECTS, scenes

SPACES = itertools.count(1)
TRUTH, PICTURES = scenes(4, seed=12)  # the server's picture-1.png to picture-4.png


def pixels(server, graph, outputs=None):
    saved = (outputs or server.run(graph.api()))[str(graph.of_kind("SaveImage")[0].number)]
    return torch.stack([as_pixels(picture) for picture in server.pictures(saved)])


def small(image="picture-1.png", seed=1, steps=2, **controls):
    graph = rehearse(one_reference(), steps)
    graph.of_kind("LoadImage")[0].inputs["image"] = image
    graph.of_kind("StyleloomPromptSet")[0].inputs |= {"prompts": "a star", "width": 64, "height": 64}
    graph.of_kind("StyleloomApply")[0].inputs |= controls
    graph.of_kind("KSampler")[0].inputs["seed"] = seed
    return graph


def afresh(server, graph):
    """Runs the sampler again rather than taking its cached result: its negative differs by white space."""
    graph.of_kind("CLIPTextEncode")[0].inputs["text"] = " " * next(SPACES)
    return pixels(server, graph)


def test_the_shipped_workflow_gives_the_prompts_in_the_style(server):
    graph = json.loads(paths("one-reference")[1].read_bytes())
    inputs = {node["class_type"]: node["inputs"] for node in graph.values()}
    inputs["CheckpointLoaderSimple"]["ckpt_name"] = "toy.safetensors"
    inputs["LoadImage"]["image"] = "picture-1.png"
    inputs["StyleloomPromptSet"] |= {"prompts": "a star\r\n\r\na boat", "width": 256, "height": 256}
    inputs["KSampler"] |= {"steps": 12, "cfg": 3.0}
    (saved,) = (output for output in server.run(graph).values() if "images" in output)
    found = torch.stack([as_pixels(picture) for picture in server.pictures(saved)])
    assert verdicts(found, [SUBJECTS.index("star"), SUBJECTS.index("boat")], TRUTH, 0)["all right"].all()


def test_a_spoken_star_is_drawn_in_the_style_and_its_prompt_saved(server):
    graph = rehearse(one_reference(), 12)
    memo = graph.add("Words", "LoadAudio", audio="memo.flac")
    speech = graph.add("Words", "StyleloomTranscribe", audio=memo[0], model="openai/whisper-base")
    prompt = graph.add(
        "Words", "StyleloomComposePrompt", speech=speech[0], weather=graph.add("Words", "StyleloomWeather")[0]
    )
    graph.of_kind("StyleloomPromptSet")[0].inputs["prompts"] = prompt[0]
    wanted = "A star, steady rain, puddles, soft daylight, windy"
    outputs = server.run(graph.api())
    assert outputs[str(speech.number)]["text"] == ["A star."]
    assert outputs[str(prompt.number)]["text"] == [wanted]
    assert verdicts(pixels(server, graph, outputs), [SUBJECTS.index("star")], TRUTH, 0)["all right"].all()
    graph.of_kind("KSampler")[0].inputs["steps"] = 1  # a second job, in which the prompt's sources are cached
    (picture,) = server.pictures(server.run(graph.api())[str(graph.of_kind("SaveImage")[0].number)])
    assert json.loads(picture.info["prompt"])[str(prompt.number)]["_meta"]["styleloom_prompt"] == wanted


def test_a_cached_prompt_runs_no_sampler_and_is_still_the_one_saved(server):
    graph = small()
    memo = graph.add("Words", "LoadAudio", audio="changing.flac")
    speech = graph.add("Words", "StyleloomTranscribe", audio=memo[0], model="openai/whisper-base")
    prompt = graph.add("Words", "StyleloomComposePrompt", speech=speech[0])
    graph.of_kind("StyleloomPromptSet")[0].inputs["prompts"] = prompt[0]
    (saving,), (sampler,) = graph.of_kind("SaveImage"), graph.of_kind("KSampler")
    for word in ("star", "lighthouse", "star"):  # a host that caches several jobs has the last from the first
        server.upload("changing.flac", (ROOT / "tests" / "data" / f"{word}.flac").read_bytes())
        jobs = []
        for name in ("first", "second"):  # the second is queued before the first has run
            saving.inputs["filename_prefix"] = f"{name}-{next(SPACES)}"
            jobs.append(server.queue(graph.api()))
        for job in jobs:
            (picture,) = server.pictures(server.wait(job)[str(saving.number)])
            assert word in json.loads(picture.info["prompt"])[str(prompt.number)]["_meta"]["styleloom_prompt"]
        assert str(sampler.number) in server.cached(jobs[1])


def test_the_prompt_is_saved_on_a_host_that_caches_nothing(tmp_path):
    graph = rehearse(one_reference(), 1)
    prompt = graph.add("Words", "StyleloomComposePrompt", subject="a star")
    graph.of_kind("StyleloomPromptSet")[0].inputs |= {"prompts": prompt[0], "width": 64, "height": 64}
    with serve(tmp_path, options=["--cache-none"]) as server:
        server.upload("picture-1.png", as_image(PICTURES[0]))
        (picture,) = server.pictures(server.run(graph.api())[str(graph.of_kind("SaveImage")[0].number)])
    assert json.loads(picture.info["prompt"])[str(prompt.number)]["_meta"]["styleloom_prompt"] == "a star"


def test_weather_that_is_asked_again_is_not_taken_from_its_own_record(server, weather_service):
    graph = Graph("")
    weather = graph.add("", "StyleloomWeather", place="Paris, Texas", refresh_minutes=10080)
    for _ in range(2):
        weather_service.reset()
        assert "Repeated" not in server.run(graph.api())[str(weather.number)]["text"][0]
        assert weather_service.requests
        server.call("POST", "/free", json={"free_memory": True})
        server.run(small(strength=0.0, seed=next(SPACES)).api())  # the flag is read after a job


def test_restyle_takes_a_list_as_it_takes_a_batch(server):
    graph = rehearse(TEMPLATES["restyle"](), 2)
    (restyle,), (scale,) = graph.of_kind("StyleloomRestyle"), graph.of_kind("ImageScaleToMaxDimension")
    scale.inputs["largest_size"] = 96
    other = graph.add("Your picture", "LoadImage", image="picture-3.png")
    both = restyle.inputs["images"] = graph.add("Your picture", "ImageBatch", image1=scale[0], image2=other[0])[0]
    batch = pixels(server, graph)
    restyle.inputs["images"] = graph.add("Your picture", "RebatchImages", images=both, batch_size=1)[0]
    listed = pixels(server, graph)
    assert listed.shape == (2, 96, 96, 3)
    torch.testing.assert_close(listed[0], batch[0], atol=2 / 255, rtol=0)  # only the first has the same noise in both
    assert (listed[1] - listed[0]).abs().mean() > 0.01


def cancel(server, graph):
    """Cancels a long job once it has begun."""
    graph.of_kind("KSampler")[0].inputs["steps"] = 5000
    log = server.base / "server.log"
    start, job = log.stat().st_size, server.queue(graph.api())
    while b"/5000" not in log.read_bytes()[start:] and not server.call("GET", f"/history/{job}").json():
        time.sleep(0.02)
    server.call("POST", "/interrupt", json={})
    with pytest.raises(JobError, match="interrupted"):
        server.wait(job)


@pytest.mark.parametrize("preset", ["auto", "balanced", "strong", "subtle", "paper"])
def test_plain_styled_plain(server, preset):
    plain, styled = afresh(server, small(strength=0.0)), afresh(server, small(preset=preset))
    assert not torch.equal(styled, plain)
    assert torch.equal(afresh(server, small(strength=0.0)), plain)
    cancel(server, small(preset=preset))
    assert torch.equal(afresh(server, small(strength=0.0)), plain)
    broken = small(preset=preset)
    sag = broken.add("Sample", "SelfAttentionGuidance", model=broken.of_kind("StyleloomApply")[0][0], blur_sigma=0.0)
    broken.of_kind("KSampler")[0].inputs |= {
        "model": sag[0],
        "negative": broken.add(
            "Sample", "ConditioningSetTimestepRange", conditioning=broken.of_kind("CLIPTextEncode")[0][0], start=0.9
        )[0],
    }
    with pytest.raises(JobError):  # SAG fails in mid-step without a negative
        server.run(broken.api())
    assert torch.equal(afresh(server, small(strength=0.0)), plain)
    afresh(server, small(preset=preset, seed=2))
    assert torch.equal(afresh(server, small(preset=preset)), styled)


def test_two_hundred_jobs_keep_memory_flat_and_leave_each_other_alone(server):
    def job(number):
        return small(f"picture-{number % 3 + 1}.png", seed=number % 2, steps=1, preset=("auto", "strong")[number % 2])

    wanted, memory = [pixels(server, job(number)) for number in range(6)], []
    for number in range(200):
        if number % 25 == 7:
            cancel(server, job(number))
        elif number % 25 == 19:
            with pytest.raises(JobError, match="never act"):
                server.run(small(start=0.8, end=0.2).api())
        else:
            assert torch.equal(pixels(server, job(number)), wanted[number % 6])
        memory.append(psutil.Process(server.process.pid).memory_full_info().uss)
    assert np.median(memory[-30:]) < 1.05 * np.median(memory[30:60])


def test_a_weight_sweep_is_one_job_and_one_sheet(server):
    graph = rehearse(TEMPLATES["weight-sweep"](), 2)
    graph.of_kind("StyleloomWeightSweep")[0].inputs["steps"] = 3
    graph.of_kind("StyleloomPromptSet")[0].inputs |= {"width": 64, "height": 64}
    outputs = server.run(graph.api())
    reports = outputs[str(graph.of_kind("StyleloomScore")[0].number)]["scores"]
    assert [report["weights"][0] for report in reports] == [1, 0.5, 0] * 3
    assert len({report["wms"] for report in reports[::3]}) == len({report["wms"] for report in reports[2::3]}) == 1
    assert len({report["wms"] for report in reports[1::3]}) == 3
    assert len(pixels(server, graph, outputs)) == 1


def test_score_numbers_pictures_by_their_lines_with_or_without_the_prompts_wire(server):
    graph = rehearse(TEMPLATES["several-references"](), 2)
    graph.of_kind("StyleloomPromptSet")[0].inputs |= {"width": 64, "height": 64, "only": "2, 4"}
    (score,) = graph.of_kind("StyleloomScore")
    for prompts in (score.inputs["prompts"], ""):
        score.inputs["prompts"] = prompts
        (report,) = server.run(graph.api())[str(score.number)]["scores"]
        assert [picture["number"] for picture in report["pictures"]] == [2, 4]


def test_save_set_lists_the_scores_and_refuses_early_or_in_the_wrong_order(server):
    graph = rehearse(TEMPLATES["several-references"](), 1)
    (prompts,), (score,) = graph.of_kind("StyleloomPromptSet"), graph.of_kind("StyleloomScore")
    prompts.inputs |= {"width": 64, "height": 64, "only": "2, 4"}
    graph.of_kind("KSampler")[0].inputs["seed"] = graph.add("Sample", "PrimitiveInt", value=77)[0]
    saving = graph.add("Save", "StyleloomSaveSet", images=score.inputs["images"], set=prompts[3], scores=score[1])
    outputs = server.run(graph.api())
    listed = json.loads((server.base / "output" / "styleloom" / "set" / "manifest.json").read_bytes())
    assert [(one["item"], one["seed"], one["scores"]["wms"]) for one in listed] == [
        (one["number"], 77, one["wms"]) for one in outputs[str(score.number)]["scores"][0]["pictures"]
    ]
    assert listed[0]["style"] == "Apply auto 1.0; Reference picture-2.png 0.3; Reference picture-1.png 0.7"
    saving.inputs["images"] = score[3]
    with pytest.raises(JobError, match="not in the set's order"):
        server.run(graph.api())
    saving.inputs["folder"] = "../up"
    with pytest.raises(JobError, match="short plain name"):
        server.queue(graph.api())
