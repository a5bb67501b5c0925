"""The batch command against real servers. STYLELOOM_BATCH_ITEMS=2000 makes the test of crashes a long one."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest
from PIL import Image

from devtools.templates import TEMPLATES, paths
from harness.bootstrap import ROOT
from harness.rehearsal import rehearse
from harness.server import serve
from harness.studio import references
from pack.styleloom.pixels import as_image
from pack.styleloom.sets import takes
from pack.styleloom.style import style_file
from pack.styleloom.style.settings import Settings
from toy.world import scenes

ITEMS = int(os.environ.get("STYLELOOM_BATCH_ITEMS", 96))
CHUNK = str(min(ITEMS // 24, 16))
PICTURES = scenes(4, seed=12)[1]


@pytest.fixture
def command(tmp_path):
    """The command's words, for a template that is rehearsed. Its folder has three references and a saved style."""
    for name, picture in zip(("first é.png", "b.png", "c.png"), PICTURES, strict=False):
        as_image(picture).save(tmp_path / name)
    saved = style_file.Style(references(PICTURES[:2]), Settings("balanced"), "ink", "")
    style_file.write(tmp_path / "ink.safetensors", saved, overwrite=False)

    def words(*options, template="several-references", steps=2):
        (tmp_path / "graph.json").write_text(json.dumps(rehearse(TEMPLATES[template](), steps).api()))
        return [sys.executable, ROOT / "client" / "queue_style.py", "--workflow", "graph.json", *options]

    return words


@pytest.fixture
def batch(command, tmp_path):
    def run(*options, status=0, **template):
        done = subprocess.run(command(*options, **template), cwd=tmp_path, capture_output=True, text=True, timeout=3000)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done.stdout + done.stderr

    return run


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(folder.rglob("*.png"))}


def records(folder):
    return [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))]


def pixels(folder):
    return {name: Image.open(folder / name).tobytes() for name in files(folder)}


def test_the_documented_call_and_a_second_run_in_its_folder(server, batch, tmp_path):
    call = ["first é.png", "b.png", "--weights", "70", "30", "--prompt", "a star", "--prompt", "a boat"]
    call, out = [*call, "--server", server.url, "--size", "64"], tmp_path / "pictures"
    assert "step 2 of 2" in batch(*call)
    assert [(one["file"], one["prompt"], len(one["cosines"])) for one in records(out)] == [
        ("001 a star.png", "a star", 2),
        ("002 a boat.png", "a boat", 2),
    ]
    first = files(out)
    assert "step" not in batch(*call)
    batch(*call, "--seed", "5")
    second = files(out)
    assert [one["seed"] for one in records(out)] == [5, 5]
    assert len(set(second.values())) == 4 and set(first.values()) < set(second.values())
    assert "step" not in batch(*call)  # the earlier takes come back
    assert files(out).items() > first.items() and sorted(files(out).values()) == sorted(second.values())


@pytest.mark.parametrize(("template", "style"), [("one-reference", ["b.png", "c.png", "b.png"]), ("align-batch", [])])
def test_chunks_give_the_pictures_of_one_job(server, batch, tmp_path, template, style):
    (tmp_path / "list.txt").write_text("a star\n# twins\na boat\na boat [reroll 2]\na boat")
    for out, chunk in (("whole", "4"), ("parts", "1")):
        options = ["--prompts", "list.txt", "--server", server.url.removeprefix("http://"), "--size", "64x80"]
        batch(*style, *options, "--out", out, "--chunk", chunk, template=template)
    whole, parts = (pixels(tmp_path / out) for out in ("whole", "parts"))
    assert len(set(whole.values())) == 4 and list(whole) == list(parts)
    assert max(abs(a - b) for name in whole for a, b in zip(whole[name], parts[name], strict=True)) <= 1


def test_every_item_is_made_once_though_a_server_and_the_command_are_killed(server, command, batch, tmp_path):
    (tmp_path / "items.csv").write_text("name;prompt\n" + "".join(f"item {n};a star {n % 90}\n" for n in range(ITEMS)))
    job = ["--style", "ink.safetensors", "--prompts", "items.csv", "--size", "64", "--no-score", "--chunk", CHUNK]
    job += ["--server", server.url]
    batch(*job, "--out", "calm", template="icon-set")
    out = tmp_path / "pictures"

    def wait_for(condition):
        while not condition():
            assert client.poll() is None
            time.sleep(0.01)

    with serve(tmp_path / "second") as second:
        job += ["--server", second.url]
        client = subprocess.Popen(command(*job, template="icon-set"), cwd=tmp_path, stdout=subprocess.DEVNULL)
        try:
            wait_for(lambda: len(list(out.glob("*.png"))) >= ITEMS / 8 and second.url in str(records(out)))
            second.process.kill()
            enough = len(list(out.glob("*.png"))) + ITEMS / 8
            wait_for(lambda: len(list(out.glob("*.png"))) >= enough)
        finally:
            client.kill()
            client.wait()
    before = files(out)
    assert len(before) < ITEMS
    batch(*job, template="icon-set")
    assert files(out).items() > before.items()
    assert sorted(one["item"] for one in records(out)) == list(range(1, ITEMS + 1))
    assert {one["prompt"].rpartition(", ")[2] for one in records(out)} == {"ink"}
    assert pixels(out) == pixels(tmp_path / "calm")


def test_trouble_is_named_without_a_traceback(server, batch, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        nobody = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "no ComfyUI answers there" in batch("b.png", "--prompt", "a", "--server", nobody, status=1)
    (tmp_path / "broken.safetensors").write_text("no style")
    for options, message in [
        (["b.png", "--checkpoint", "absent.safetensors"], "absent.safetensors"),
        (["b.png", "--workflow", paths("one-reference")[0]], "not a workflow in API format"),
        (["b.png", "--workflow", paths("save-style")[1]], "has 0 StyleloomPromptSet nodes"),
        (["b.png", "--workflow", paths("weight-sweep")[1]], "cannot be drawn in chunks"),
        (["absent.png"], "absent.png"),
        (["--style", "broken.safetensors"], "1 of 1 pictures are missing"),
    ]:
        assert message in batch(*options, "--prompt", "a star", "--server", server.url, status=1)
    with takes.locked(tmp_path / "pictures"):
        assert "Another run is writing" in batch("b.png", "--prompt", "a star", "--server", server.url, status=1)
    assert not files(tmp_path / "pictures")
