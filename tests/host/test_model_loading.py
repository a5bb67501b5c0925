"""The one loader of helper models, and what a stranger's workflow cannot make it do."""

import gc
import json
import re
import shutil
import weakref
from io import BytesIO

import comfy.model_management
import comfy.utils
import folder_paths
import huggingface_hub
import pytest
import torch
import transformers

from harness import small_models
from harness.bootstrap import MODELS
from harness.hub import Hub
from pack.styleloom.context.music import Tagger
from pack.styleloom.context.speech import Transcriber
from pack.styleloom.context.tone import ToneReader
from pack.styleloom.host.helpers import model_files, models
from pack.styleloom.host.helpers.download import DownloadError, RefusedError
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
    assert any(
        first in loaded.model.model.children()
        for loaded in comfy.model_management.current_loaded_models
        if loaded.model
    )
    monkeypatch.setattr(huggingface_hub, "HfApi", None)
    assert models.load(Dino, "facebook/dinov2-small") is first
    models._loaded.clear()
    assert models.load(Dino, "facebook\\dinov2-small") is not first


@pytest.fixture
def hub(folder, monkeypatch):
    """A hub on loopback that has a small DINO as `some/dino`."""
    files = {file.name: file.read_bytes() for file in (MODELS / small_models.vit_8()).iterdir()}
    with Hub({"some/dino": files}) as service:
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", service.url)
        monkeypatch.setattr(
            huggingface_hub.constants,
            "HUGGINGFACE_CO_URL_TEMPLATE",
            service.url + "/{repo_id}/resolve/{revision}/{filename}",
        )
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(folder.parent / "cache"))
        monkeypatch.setattr("time.sleep", lambda _: None)  # the hub's client pauses between its own tries
        yield service


def embedding(name):
    return next(models.load(Dino, name)(torch.ones(1, 8, 8, 3))).cls


def check_a_retry_works(hub):
    assert model_files.find("some/dino") is None
    hub.faults.clear()
    found = embedding("some/dino")
    shutil.copytree(MODELS / small_models.vit_8(), model_files.find("some/dino").parent / "original")
    assert torch.equal(found, embedding("some/original"))


@pytest.mark.parametrize(
    ("route", "fault"), [("api", 503), ("config.json", 500), ("model.safetensors", "cut"), ("model.safetensors", 503)]
)
def test_a_failed_download_leaves_no_half_model_and_is_retried(hub, folder, route, fault):
    hub.faults[route] = fault
    with pytest.raises(DownloadError, match=r"Could not download some/dino.*by hand.*pytorch_model\.bin") as error:
        models.load(Dino, "some/dino")
    assert not isinstance(error.value, RefusedError)
    assert str(folder / "some" / "dino") in str(error.value)
    check_a_retry_works(hub)


@pytest.mark.parametrize("route", ["api", "config.json", "model.safetensors"])
@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_is_told_from_a_failure(hub, route, status):
    hub.faults[route] = status
    with pytest.raises(RefusedError, match=f"refused some/dino .{status}"):
        models.load(Dino, "some/dino")


def test_a_web_page_in_place_of_a_file_is_named_and_not_kept(hub):
    hub.faults["config.json"] = "page"
    with pytest.raises(ValueError, match=r"config\.json that is not JSON.*Queue again"):
        models.load(Dino, "some/dino")
    check_a_retry_works(hub)


def test_a_download_cancelled_within_the_weights_is_retried(hub):
    hub.faults["model.safetensors"] = comfy.model_management.interrupt_current_processing
    with pytest.raises(comfy.model_management.InterruptProcessingException):
        models.load(Dino, "some/dino")
    comfy.model_management.interrupt_current_processing(False)
    check_a_retry_works(hub)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_the_advice_for_a_damaged_model_works(hub, folder, file):
    models.load(Dino, "some/dino")
    models._loaded.clear()
    (broken := folder / "some" / "dino" / file).unlink()  # the loaded model may still map it
    broken.write_text("<!DOCTYPE html>")
    with pytest.raises((ValueError, RuntimeError), match="`model` some/dino") as error:
        models.load(Dino, "some/dino")
    shutil.rmtree(re.search("delete the folder (.*) and queue again", str(error.value))[1])
    check_a_retry_works(hub)


def test_whisper_from_a_repository_with_only_a_pickle(hub):
    config = transformers.WhisperConfig(d_model=12, encoder_layers=1, decoder_layers=1)
    config.encoder_ffn_dim = config.decoder_ffn_dim = 48
    network = transformers.WhisperForConditionalGeneration(config)
    torch.save(network.state_dict(), pickled := BytesIO())
    hub.repositories["some/whisper"] = {
        "config.json": config.to_json_string(False).encode(),
        "pytorch_model.bin": pickled.getvalue(),
    }
    loaded = models.load(Transcriber, "some/whisper").network
    assert torch.equal(loaded.decoder.blocks[0].mlp[0].weight, network.model.decoder.layers[0].fc1.weight)


def test_unloading_models_frees_a_helper_and_it_comes_back(folder):
    shutil.copytree(MODELS / small_models.vit_8(), folder / "local")
    before, held = embedding("local"), weakref.ref(models.load(Dino, "local").network)
    gc.collect()
    assert held() is models.load(Dino, "local").network
    comfy.model_management.unload_all_models()
    gc.collect()
    assert held() is None
    assert torch.equal(embedding("local"), before)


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
    with pytest.raises(RuntimeError, match=r"`model` pickled cannot be loaded"):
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
