"""The poster's pipeline in the real frontend, as a new user handles it."""

import json

import pytest

from devtools.templates.jobs import poster_pipeline
from harness.bootstrap import WORK
from harness.frontend import ACTIVE, BYPASSED, open_frontend
from harness.graph import Graph
from harness.rehearsal import rehearse
from harness.server import JobError
from pack.styleloom.host.queueing import PLACEHOLDERS

EARLIER = "From an earlier run:"
SWITCH = """async (path) => {
    const workflow = app.extensionManager.workflow.getWorkflowByPath(path);
    await app.loadGraphData(JSON.parse(JSON.stringify(workflow.activeState)), true, true, workflow);
}"""


class TestPipeline:
    @pytest.fixture(scope="class")
    def frontend(self, server):
        with open_frontend(server) as opened:
            yield opened
        assert not [error for error in opened.errors if "/extensions/" in error]

    @pytest.fixture
    def graph(self):
        """The template, small, and with the references' captions typed, since BLIP is slow."""
        graph = rehearse(poster_pipeline(), 1)
        graph.of_kind("StyleloomPromptSet")[0].inputs |= {"width": 64, "height": 64}
        graph.of_kind("StyleloomApply")[0].inputs["preset"] = "balanced"
        graph.of_kind("StyleloomWeather")[0].inputs["refresh_minutes"] = 10080
        for reference in graph.of_kind("StyleloomReference"):
            reference.inputs["caption"].node.inputs.pop("image")
        return graph

    def drawn(self, frontend, graph):
        """The saved picture and its prompt."""
        outputs = frontend.run()
        (saved,) = outputs[str(graph.of_kind("SaveImage")[0].number)]["images"]
        return saved, outputs[str(graph.of_kind("StyleloomComposePrompt")[0].number)]["text"][0]

    def test_each_source_can_be_bypassed(self, frontend, graph):
        frontend.load(graph.workflow())
        whole = self.drawn(frontend, graph)[1]
        readers = [
            wire.node for wire in graph.of_kind("StyleloomComposePrompt")[0].inputs.values() if hasattr(wire, "node")
        ]
        files = [node for node in graph.nodes if node.title in ("Photo", "Voice memo", "Track")]
        assert len(readers + files) == 8
        for node in files + readers:
            frontend.edit(node, "mode", BYPASSED)
            fewer = self.drawn(frontend, graph)[1]
            assert set(whole.split(", ")) - set(fewer.split(", ")), node.kind
            assert "/" not in fewer and "Rome" not in fewer  # a bypassed node hands on none of its own widgets
            frontend.edit(node, "mode", ACTIVE)

    def test_untouched_placeholders_are_left_out_and_another_missing_file_is_named(self, frontend, graph):
        for node, name in zip(graph.of_kind("LoadAudio"), PLACEHOLDERS, strict=True):
            node.inputs["audio"] = name
        frontend.load(graph.workflow())
        assert "rain" in self.drawn(frontend, graph)[1]
        assert frontend.panels().count("No audio came, so there are no words.") == 3
        frontend.edit(graph.of_kind("LoadAudio")[0], "audio", "lost.wav")
        frontend.server.wait(frontend.queue()["prompt_id"])
        frontend.page.locator(".p-toast-message", has_text="Only part").filter(has_text="lost.wav").wait_for()
        frontend.screenshot(WORK / "screenshots" / "missing-file.png")

    def test_a_second_queue_runs_no_sampler_and_its_picture_repeats_offline(self, frontend, graph, weather_service):
        (saving,), (weather,) = graph.of_kind("SaveImage"), graph.of_kind("StyleloomWeather")
        weather.inputs["place"] = "Sydney"
        frontend.load(graph.workflow())
        frontend.run()
        frontend.edit(saving, "filename_prefix", "renamed")
        saved, prompt = self.drawn(frontend, graph)
        assert str(graph.of_kind("KSampler")[0].number) in frontend.server.cached(frontend.last_job)
        (picture,) = frontend.server.pictures({"images": [saved]})
        assert list(json.loads(picture.info["styleloom_prompt"]).values()) == [prompt]

        weather_service.reset()
        weather_service.script += [(503, "")] * 3
        frontend.drop(saved)
        again, same_prompt = self.drawn(frontend, graph)
        assert str(graph.of_kind("KSampler")[0].number) not in frontend.server.cached(frontend.last_job)
        assert (same_prompt, frontend.server.pictures({"images": [again]})[0].tobytes()) == (prompt, picture.tobytes())
        assert any("Repeated from a saved picture" in panel for panel in frontend.panels())
        frontend.screenshot(WORK / "screenshots" / "repeated.png")
        by_api = json.loads(picture.info["prompt"])
        by_api[str(saving.number)]["inputs"]["filename_prefix"] = "by-api"
        assert (
            frontend.server.pictures(frontend.server.run(by_api)[str(saving.number)])[0].tobytes() == picture.tobytes()
        )
        assert not weather_service.requests
        frontend.edit(weather, "recorded", "")
        frontend.edit(weather, "place", "Paris")
        with pytest.raises(JobError, match="could not be reached"):
            frontend.run()


@pytest.mark.parametrize("nodes_2", [False, True])
def test_panels_survive_undo_and_tabs_and_say_when_they_are_old(server, weather_service, nodes_2):
    graph, other = Graph("First"), Graph("Second")
    weather = graph.add("Words", "StyleloomWeather", place="São Paulo", refresh_minutes=10080)
    prompt = graph.add("Words", "StyleloomComposePrompt", subject="a fox", weather=weather[0])
    other.add("Words", "StyleloomWeather")
    other.add("Words", "StyleloomComposePrompt", subject="a hen")
    with open_frontend(server, nodes_2) as frontend:
        page = frontend.page

        def old():
            return sorted(panel.startswith(EARLIER) for panel in frontend.panels())

        frontend.load(graph.workflow())
        frontend.run()
        shown = sorted(frontend.panels())
        assert "a fox, steady rain, puddles, soft daylight, windy" in shown
        frontend.edit(prompt, "subject", "a wolf")
        assert old() == [False, True]
        page.keyboard.press("Control+z")
        assert sorted(frontend.panels()) == shown

        first = page.evaluate("app.extensionManager.workflow.activeWorkflow.path")
        frontend.load(other.workflow())
        assert frontend.panels() == ["", ""]
        page.evaluate(SWITCH, first)
        assert sorted(frontend.panels()) == shown

        frontend.edit(weather, "mode", BYPASSED)
        assert old() == [True, True]
        frontend.run()
        assert old() == [False, True]
        frontend.edit(weather, "mode", ACTIVE)
        frontend.edit(weather, "place", "Nowhere")
        with pytest.raises(JobError, match="was not found"):
            frontend.run()
        assert old() == [True, True]
        frontend.screenshot(WORK / "screenshots" / f"old-panels-{nodes_2}.png")
    assert not [error for error in frontend.errors if "/extensions/" in error]
