"""The pack as users install it."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from devtools import package
from devtools.release import interface
from devtools.templates.jobs import one_reference
from harness.bootstrap import HOST_PACKAGES, ROOT, SHIPPED
from harness.graph import Graph
from harness.rehearsal import on_toy
from harness.server import JobError, serve
from pack.styleloom.pixels import as_image


def check_works(server, drawn, folder):
    assert set(interface()) <= set(server.call("GET", "/object_info").json())
    assert "one-reference" in server.call("GET", "/workflow_templates").json()[folder]
    assert server.call("GET", f"/api/workflow_templates/{folder}/one-reference.json").json()["nodes"]
    assert server.call("GET", f"/extensions/{folder}/..%2FLICENSE").status_code in (403, 404)
    (script,) = [url for url in server.call("GET", "/extensions").json() if url.endswith("/results.js")]
    assert "Styleloom Apply" in server.call("GET", script.replace("results.js", "docs/StyleloomApply.md")).text
    server.upload("example.png", as_image(drawn[1][0]))
    (saved,) = (out for out in server.run(on_toy(one_reference(), steps=1).api()).values() if "images" in out)
    assert len(saved["images"]) == 4


in_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")


@in_git
def test_the_archive_is_small_and_works_with_no_optional_package(tmp_path, drawn):
    packed = package.build(tmp_path / "pack.zip")
    assert packed.stat().st_size <= 2_000_000
    with zipfile.ZipFile(packed) as archive:
        assert {name.partition("/")[0] for name in archive.namelist()} == set(SHIPPED)
        archive.extractall(tmp_path / "custom_nodes" / "styleloom")
    (blocked := tmp_path / "blocked").mkdir()
    (blocked / "whisper.py").write_text("raise ModuleNotFoundError('whisper')")
    with serve(tmp_path, variables={"PYTHONPATH": str(blocked)}) as server:
        check_works(server, drawn, "styleloom")
        graph = Graph("")
        memo = graph.add(
            "", "LoadAudio", audio=server.upload("star.flac", (ROOT / "tests/data/star.flac").read_bytes())
        )
        graph.add("", "StyleloomTranscribe", audio=memo[0], model="openai/whisper-base")
        with pytest.raises(JobError, match="needs the openai-whisper package"):
            server.run(graph.api())


@in_git
def test_a_clone_works_under_any_folder_name(tmp_path, drawn):
    clone = tmp_path / "custom_nodes" / "Style-loom pack"
    subprocess.run(["git", "clone", "-q", ROOT.as_uri(), clone], check=True)
    with serve(tmp_path) as server:
        check_works(server, drawn, clone.name)


@pytest.mark.skipif(not Path(sys.prefix, HOST_PACKAGES).exists(), reason="not the environment that dev.py builds")
def test_the_requirements_changed_none_of_the_host_s_packages():
    now = subprocess.check_output([sys.executable, "-m", "pip", "freeze"], text=True).splitlines()
    assert set(Path(sys.prefix, HOST_PACKAGES).read_text().splitlines()) <= set(now)
    assert any(line.startswith("openai-whisper") for line in now)
