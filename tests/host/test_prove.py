import html
import json
import re

import pytest

from devtools import prove
from harness import small_models
from harness.bootstrap import TOY
from pack.styleloom.pixels import as_image

QUICK = ["--size", "256", "--steps", "4", "--cfg", "3", "--score-model", "facebook/dinov2-small", "--text-model", ""]
UNET = ["--checkpoint", str(TOY / "toy.safetensors")]


@pytest.fixture
def files(drawn, tmp_path):
    names = [tmp_path / "first é & co.png", tmp_path / "second.jpg"]
    for name, picture in zip(names, drawn[1], strict=False):
        as_image(picture).save(name)
    return [str(name) for name in names]


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ([*UNET, "--presets", "auto"], "SD"),
        ([*UNET, "--model", str(TOY / "toy-flux.safetensors"), "--presets", "balanced"], "Flux"),
    ],
    ids=["unet", "flux"],
)
def test_one_command_makes_one_page_that_needs_no_other_file(model, family, files, tmp_path):
    out = tmp_path / "new folder" / "proof.html"
    prove.main([*model, *QUICK, "--reference", *files, "--prompt", "a star <script>", "--out", str(out)])
    page = out.read_text(encoding="utf-8")
    assert re.findall("<h2>(.*?)</h2>", page) == ["Presets", "Leaks", "Weights", "Time"]
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data", "data"]
    assert "<script>" not in page
    figures = json.loads(html.unescape(re.search("<pre>(.*)</pre>", page)[1]))
    assert figures["run"]["family"].startswith(family)
    assert figures["mix"][0] > figures["mix"][-1] + 0.5
    assert [row["preset"] for row in figures["times"]] == ["unstyled", model[-1]]


def test_separate_files_load_and_a_stopped_run_leaves_its_page(files, tmp_path):
    separate = ["--vae", str(small_models.real_vae_file()), "--model", str(TOY / "toy-flux.safetensors")]
    options = [*UNET, *separate, *QUICK, "--reference", files[0], "--out", str(tmp_path / "proof.html")]
    with pytest.raises(SystemExit, match="`prompts` is empty"):
        prove.main([*options, "--prompt", " "])
    assert "<h2>Stopped</h2>" in (tmp_path / "proof.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--checkpoint", "absent.safetensors"], "absent.safetensors is not a file"),
        (["--model", UNET[1]], "give --checkpoint, or all of"),
        ([*UNET, "--text-encoder", UNET[1]], "give --text-encoder-type, one of: stable_diffusion"),
    ],
)
def test_missing_files_are_named(arguments, message, files, capsys):
    with pytest.raises(SystemExit):
        prove.main([*arguments, "--reference", files[0]])
    assert message in capsys.readouterr().err
