"""What users rely on from one version to the next, and the help that comes with each node."""

import json
import re

import pytest

from devtools.release import RELEASED, interface
from devtools.templates import TEMPLATES, paths
from harness.bootstrap import ROOT
from harness.session import NODES
from pack.styleloom.style import style_file
from pack.styleloom.style.references import originals
from pack.styleloom.style.settings import Settings

releases = pytest.mark.parametrize("release", sorted(RELEASED.iterdir()), ids=lambda folder: folder.name)


@releases
def test_released_nodes_keep_their_inputs_outputs_and_choices(release):
    for name, then in json.loads((release / "interface.json").read_bytes()).items():
        now = interface()[name]
        assert list(now["inputs"])[: len(then["inputs"])] == list(then["inputs"])
        assert now["outputs"][: len(then["outputs"])] == then["outputs"]
        assert set(now["required"]) <= set(then["required"])
        for key, (kind, choices) in then["inputs"].items():
            assert now["inputs"][key][0] == kind
            assert set(choices) <= set(now["inputs"][key][1])


@releases
def test_a_released_style_opens_whole(release, toy):
    style = style_file.read(release / "style.safetensors")
    parts = originals(style.references)
    assert [(r.weight, r.caption, r.famous) for r in parts] == [(3, "a boat", 0), (1, "a boat", 0), (1, "", 1)]
    assert style.references[0].source.method == "slerp"
    assert parts[2].source.mask.sum() == 32 * 33 / 2
    assert style.settings == Settings("subtle")
    assert {(r.take, r.region) for r in parts} == {("everything", None)}
    assert toy.sample(toy.styled(style.references, settings=style.settings), size=64, steps=2).isfinite().all()


@releases
def test_saving_a_released_style_again_leaves_its_file_alone(release, tmp_path):
    (saved := tmp_path / "style.safetensors").write_bytes(content := (release / "style.safetensors").read_bytes())
    style_file.write(saved, style_file.read(saved), overwrite=False)
    assert saved.read_bytes() == content


@pytest.mark.parametrize("name", TEMPLATES)
def test_templates_and_their_twins_are_those_of_one_description(name):
    graph, (workflow, twin) = TEMPLATES[name](), paths(name)
    assert json.loads(twin.read_bytes()) == graph.api(), "run: python dev.py templates"
    assert workflow.with_suffix(".jpg").is_file()
    for node in json.loads(workflow.read_bytes())["nodes"]:
        if "Loader" in node["type"]:
            files = [value for value in node["widgets_values"] if value.endswith(".safetensors")]
            assert [download["url"].rpartition("/")[2] for download in node["properties"]["models"]] == files
        if node["type"] in ("StyleloomApply", "StyleloomAlignBatch", "StyleloomSaveStyle"):
            assert ("paper" if name == "poster-pipeline" else "auto") in node["widgets_values"]


def test_every_node_stands_in_a_template_and_no_deprecated_one_does():
    used = {node.kind for build in TEMPLATES.values() for node in build().nodes}
    assert used >= set(interface())
    assert not [kind for kind in used if getattr(NODES[kind], "DEPRECATED", False)]


@pytest.mark.parametrize("words", ["style transfer", "style aligned", "moodboard", "reference"])
def test_a_search_finds_the_nodes(words):
    if not hasattr(NODES["StyleloomApply"].GET_SCHEMA(), "search_aliases"):
        pytest.skip("this host has no search aliases")
    assert words in NODES["StyleloomReference"].GET_NODE_INFO_V1()["search_aliases"]


def test_the_registry_is_told_the_requirements_and_the_release_notes_name_what_its_scan_finds():
    wanted = re.findall(r"^[^#\s]+", (ROOT / "requirements.txt").read_text(), re.M)
    assert f"dependencies = {json.dumps(wanted)}" in (ROOT / "pyproject.toml").read_text()
    flagged = re.compile(
        r"os\.environ|getenv|ClientSession|urlopen|import (requests|httpx|socket|subprocess|ctypes|hugging)"
    )
    sources = [file for folder in ("nodes", "styleloom") for file in (ROOT / folder).rglob("*.py")]
    found = {file.relative_to(ROOT).as_posix() for file in sources if flagged.search(file.read_text(encoding="utf-8"))}
    assert found == set(re.findall(r"`(styleloom/\S+\.py)`", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")))


@pytest.mark.parametrize("name", interface())
def test_every_input_has_a_tooltip_and_every_node_a_help_page(name):
    assert all(one.tooltip for one in NODES[name].GET_SCHEMA().inputs)
    page = (ROOT / "js" / "docs" / f"{name}.md").read_text(encoding="utf-8")
    assert all(part in page for part in (NODES[name].GET_SCHEMA().display_name, "**Connect**", "| If you see |"))


def test_links_in_the_docs_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
