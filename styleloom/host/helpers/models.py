"""The one loader of helper models: lazy, under the host's memory management, and open to cancelling."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.model_patcher
import comfy.patcher_extension
import torch

from . import model_files

CHECKPOINT_SUFFIXES = (".pt", ".pth")
ROBERTA = "FacebookAI/roberta-base"
# Settings with which a config.json could make transformers fetch code or read another file.
UNSAFE_SETTINGS = ("auto_map", "custom_pipelines", "transformers_weights", "quantization_config")

# The latest model of each kind, as its name and patcher. The host holds its own references weakly.
_loaded: dict[type, tuple[str, Any]] = {}


def load(kind: Any, name: str) -> Any:
    """The model of this `kind` (a module with `model_types`) and name, on the device and ready to call."""
    name = model_files.clean(name)
    if kind not in _loaded or _loaded[kind][0] != name or not _loaded[kind][1].model:
        _loaded.pop(kind, None)
        _loaded[kind] = name, _managed(_build(kind, name))
    patcher = _loaded[kind][1]
    # A partial load would leave behind the layers that are not the host's own.
    comfy.model_management.load_models_gpu([patcher], force_full_load=True)
    return patcher.model["helper"]


def _managed(model: torch.nn.Module) -> Any:
    """A patcher that lets go of the model when the host unloads it. The host still needs the emptied holder then."""
    devices = comfy.model_management.get_torch_device(), comfy.model_management.unet_offload_device()
    patcher = comfy.model_patcher.ModelPatcher(torch.nn.ModuleDict({"helper": model}), *devices)
    patcher.add_callback(comfy.patcher_extension.CallbacksMP.ON_DETACH, _let_go)
    return patcher


def _let_go(patcher: Any, unloaded: bool) -> None:
    if unloaded:  # the host also detaches a model just before it loads it again
        patcher.model.clear()


def _build(kind: Any, name: str) -> torch.nn.Module:
    if "clap" in kind.model_types and name.endswith(CHECKPOINT_SUFFIXES):
        checkpoint = model_files.find(name) or model_files.missing(name)
        model = kind(model_files.fetch(ROBERTA, ("roberta",), weights=False), None, checkpoint)
    else:
        folder = model_files.fetch(name, kind.model_types)
        try:
            model = kind(folder, partial(_pretrained, folder))
        except ImportError:
            raise
        except Exception as error:  # each file's reader has errors of its own, and none names the model
            reason = " ".join(str(error).split())[:300].rstrip(".")
            raise RuntimeError(
                f"`model` {name} cannot be loaded: {reason}. {model_files.remedy(name, folder)}"
            ) from error
    for layers in (module for module in model.modules() if isinstance(module, torch.nn.ModuleList)):
        if len(layers):
            layers[0].register_forward_pre_hook(_check_cancelled)
    return model.eval().requires_grad_(False)


def _check_cancelled(*_: Any) -> None:
    comfy.model_management.throw_exception_if_processing_interrupted()


def _pretrained(folder: Path, architecture: Any, **options: Any) -> Any:
    from transformers import AutoConfig

    def safe(settings: dict[str, Any]) -> dict[str, Any]:
        unsafe = [n for n in settings if n.startswith("_") or n.endswith("_implementation") or n in UNSAFE_SETTINGS]
        return {name: value for name, value in settings.items() if name not in unsafe}

    config = AutoConfig.for_model(**json.loads((folder / "config.json").read_bytes(), object_hook=safe))
    # transformers reads a .bin with torch's weights-only unpickler.
    network, report = architecture.from_pretrained(
        folder, config=config, local_files_only=True, trust_remote_code=False, output_loading_info=True, **options
    )
    if missing := set(report["missing_keys"]) & set(dict(network.named_parameters())) - {"wav2vec2.masked_spec_embed"}:
        raise ValueError(f"it lacks {len(missing)} weights, such as {min(missing)}, and would answer at random")
    return network.float()
