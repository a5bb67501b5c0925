"""The one loader of helper models, and what a stranger's workflow cannot make it do."""

import json
import shutil

import comfy.model_management
import comfy.utils
import folder_paths
import huggingface_hub
import pytest
import torch

from devtools import small_models
from devtools.bootstrap import MODELS
from pack.styleloom.context.music import Tagger
from pack.styleloom.context.tone import ToneReader
from pack.styleloom.host.helpers import model_files, models
from pack.styleloom.score.embed import Dino


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty models/styleloom, and nothing loaded."""
    small_models.vit_8()
    (inside := tmp_path / "models").mkdir()
    monkeypatch.setitem(folder_paths.folder_names_and_paths, "styleloom", ([str(inside)], set()))
    monkeypatch.setattr(models, "_loaded", {})
    return inside


def test_a_model_downloads_once_with_progress_and_then_needs_no_network(folder, monkeypatch):
    progress = []
    monkeypatch.setattr(comfy.utils, "PROGRESS_BAR_HOOK", lambda *args, **_: progress.append(args))
    first = models.load(Dino, " https://huggingface.co/facebook/dinov2-small/")
    assert progress
    assert {file.suffix for file in (folder / "facebook" / "dinov2-small").iterdir()} == {".json", ".safetensors"}
    assert any(loaded.model.model is first for loaded in comfy.model_management.current_loaded_models if loaded.model)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)
    assert models.load(Dino, "facebook/dinov2-small") is first
    models._loaded.clear()
    assert models.load(Dino, "facebook\\dinov2-small") is not first


def test_a_failed_download_says_where_to_put_the_files_and_leaves_no_half_model(folder, monkeypatch):
    def breaks_off(name, local_dir, allow_patterns, **_):
        if "config.json" not in allow_patterns:
            raise ConnectionError("reset")
        shutil.copytree(MODELS / small_models.vit_8(), local_dir, ignore=shutil.ignore_patterns("*.safetensors"))

    monkeypatch.setattr(huggingface_hub, "snapshot_download", breaks_off)
    with pytest.raises(RuntimeError, match=r"Could not download some/dino.*by hand") as error:
        models.load(Dino, "some/dino")
    assert str(folder / "some" / "dino") in str(error.value)
    assert model_files.find("some/dino") is None


def test_downloads_and_inference_can_be_cancelled(folder):
    shutil.copytree(MODELS / small_models.vit_8(), folder / "local")
    dino = models.load(Dino, "local")
    for work in (lambda: next(dino(torch.rand(1, 8, 8, 3))), lambda: models.load(Dino, "facebook/dinov2-small")):
        comfy.model_management.interrupt_current_processing()
        with pytest.raises(comfy.model_management.InterruptProcessingException):
            work()
        comfy.model_management.interrupt_current_processing(False)
    assert model_files.find("facebook/dinov2-small") is None


@pytest.mark.parametrize(
    "name", ["../outside", "a/../../outside", "..\\outside", "{outside}", "C:outside", "//host/share", ""]
)
def test_nothing_outside_the_model_folders_is_read(folder, name):
    shutil.copytree(MODELS / small_models.vit_8(), folder.parent / "outside")
    with pytest.raises(ValueError, match="inside ComfyUI's model folders"):
        models.load(Dino, name.format(outside=folder.parent / "outside"))


def test_code_named_by_a_config_is_not_run(folder):
    shutil.copytree(MODELS / small_models.vit_8(), model := folder / "tricky")
    (model / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    extra = {
        "auto_map": {"AutoModel": "own.Model"},
        "_attn_implementation_internal": "own",
        "transformers_weights": "../x.safetensors",
    }
    (model / "config.json").write_text(json.dumps(json.loads((model / "config.json").read_text()) | extra))
    assert next(models.load(Dino, "tricky")(torch.rand(1, 8, 8, 3))).cls.shape == (32,)
    assert not (folder / "ran").exists()


def test_pickles_cannot_run_code(folder):
    class Payload:
        def __reduce__(self):
            return open, (str(folder / "ran"), "w")

    shutil.copytree(MODELS / small_models.vit_8(), folder / "pickled", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save({"weight": Payload()}, folder / "pickled" / "pytorch_model.bin")
    torch.save({"state_dict": Payload()}, folder / "music.pt")
    with pytest.raises(RuntimeError, match=r"`model` pickled .* cannot be loaded"):
        models.load(Dino, "pickled")
    with pytest.raises(ValueError, match="holds more than weights"):
        models.load(Tagger, "music.pt")
    assert not (folder / "ran").exists()


def test_the_wrong_kind_of_model_and_a_missing_one_are_named(folder):
    shutil.copytree(MODELS / small_models.vit_8(), folder / "local")
    with pytest.raises(ValueError, match="`model` local is vit, and this node needs a wav2vec2"):
        models.load(ToneReader, "local")
    with pytest.raises(FileNotFoundError, match="`model` absent is in none"):
        models.load(Dino, "absent")
