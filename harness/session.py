"""A real ComfyUI inside this process. `start` loads it, with the toys and the pack (as `pack`)."""

import asyncio
import importlib.util
import os
import sys
import time
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .bootstrap import MODELS, ROOT, TOY, WORK, find_host

BASE = WORK / "session"
NODES: dict[str, Any] = {}  # the host's and the pack's, once started


def import_folder(name: str, folder: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def start() -> float:
    """Gives the seconds that importing the pack took."""
    sys.path.insert(0, str(find_host()))  # first, so that `nodes` is the host's and not the pack's folder
    from comfy.cli_args import args

    # Both are read once, when the host's modules are first imported.
    args.cpu = bool(os.environ.get("STYLELOOM_CPU")) or not torch.cuda.is_available()
    args.base_directory = str(BASE)
    args.use_pytorch_cross_attention = True
    for name in ("custom_nodes", "input", "output", "temp"):
        (BASE / name).mkdir(parents=True, exist_ok=True)

    importlib.import_module("utils")  # before `nodes` puts comfy/, which has a utils.py, on the path
    import comfy.utils
    import folder_paths
    import nodes

    comfy.utils.set_progress_bar_enabled(False)
    asyncio.run(nodes.init_extra_nodes(init_custom_nodes=False, init_api_nodes=False))
    for kind in ("checkpoints", "diffusion_models"):
        folder_paths.add_model_folder_path(kind, str(TOY))
    folder_paths.add_model_folder_path("styleloom", str(MODELS))
    importlib.import_module("toy.architectures")
    began = time.perf_counter()
    extension = asyncio.run(import_folder("pack", ROOT).comfy_entrypoint())
    ours = {node.GET_SCHEMA().node_id: node for node in asyncio.run(extension.get_node_list())}
    NODES.update(nodes.NODE_CLASS_MAPPINGS | ours)
    return time.perf_counter() - began


def widget_defaults(node_id: str) -> dict[str, Any]:
    """What a fresh node's widgets hold."""
    declared = NODES[node_id].INPUT_TYPES()
    defaults = {}
    for name, (kind, *rest) in (declared.get("required", {}) | declared.get("optional", {})).items():
        options = rest[0] if rest else {}
        choices = kind if isinstance(kind, list | tuple) else options.get("options")
        if options.get("forceInput"):
            continue
        if "default" in options:
            defaults[name] = options["default"]
        elif choices:
            defaults[name] = choices[0]
    return defaults


def run(node_id: str, /, **inputs: Any) -> tuple[Any, ...]:
    """The outputs of one stock or Styleloom node. Widgets that are not given keep their defaults."""
    node, inputs = NODES[node_id], widget_defaults(node_id) | inputs
    if getattr(node, "INPUT_IS_LIST", False):
        inputs = {name: given if isinstance(given, list) else [given] for name, given in inputs.items()}
    with torch.inference_mode():
        result = getattr(node(), node.FUNCTION)(**inputs)
        if asyncio.iscoroutine(result):
            result = asyncio.run(result)
    return tuple(result["result"] if isinstance(result, dict) else getattr(result, "args", result))
