"""The templates with small models and made-up inputs put in, so that each can run anywhere."""

import json
from dataclasses import replace
from io import BytesIO
from typing import Any

import comfy.ops
import numpy as np
from comfy.cldm.cldm import ControlNet
from safetensors.torch import save_file
from scipy.io import wavfile

from pack.styleloom.pixels import as_image
from pack.styleloom.sets import items, table
from toy.world import SUBJECTS, scenes

from . import random_models, small_models, studio
from .bootstrap import ROOT
from .graph import Graph, Wire
from .server import Server

HINT_GAIN = 3.3
TOY_PROMPTS = ("a star", "a house", "a boat", "a fish", "a heart", "a tree")


def on_toy(graph: Graph, steps: int = 20) -> Graph:
    """The same graph with the toy in place of its checkpoint, at the size and CFG that the toy was trained for."""

    def rewire(old: Wire, new: Wire) -> None:
        for node in graph.nodes:
            node.inputs = {name: new if x == old else x for name, x in node.inputs.items()}

    for loader in graph.of_kind("UNETLoader"):
        loader.inputs["unet_name"], loader.downloads = "toy-flux.safetensors", []
    for loader in graph.of_kind("CheckpointLoaderSimple"):
        if "flux" in loader.inputs["ckpt_name"]:
            rewire(loader[0], graph.add(loader.group, "UNETLoader", unet_name="toy-flux.safetensors")[0])
    # The toy's text encoder and VAE exist only inside its checkpoint.
    for kind, slot in (("CheckpointLoaderSimple", 0), ("DualCLIPLoader", 1), ("CLIPLoader", 1), ("VAELoader", 2)):
        for loader in graph.of_kind(kind):
            loader.kind, loader.inputs, loader.downloads = (
                "CheckpointLoaderSimple",
                {"ckpt_name": "toy.safetensors"},
                [],
            )
            rewire(loader[0], loader[slot])
    for node in graph.of_kind("StyleloomPromptSet"):
        node.inputs |= {"width": 256, "height": 256}
        if isinstance(lines := node.inputs["prompts"], str):
            rows = zip(items.read(lines), TOY_PROMPTS, strict=False)
            toys = [replace(row, text=words) for row, words in rows]
            node.inputs["prompts"] = table.written(toys) if toys[0].name else "\n".join(row.text for row in toys)
    for node in (*graph.of_kind("KSampler"), *graph.of_kind("StyleloomCompare")):
        node.inputs |= {"steps": steps, "cfg": 3.0}
    for node in graph.of_kind("Flux2Scheduler"):
        node.inputs["steps"] = steps
    return graph


def toy_controlnet() -> Any:
    """A ControlNet with random weights that fits the toy UNet, and whose output depends on its sketch."""
    config = studio.toy("unet").model.model.model_config.unet_config | {
        "hint_channels": 3,
        "operations": comfy.ops.manual_cast,
    }
    network = ControlNet(**{name: value for name, value in config.items() if name != "out_channels"})
    random_models.fill(network)
    # Eight narrow layers would shrink a sketch to nothing, and every sketch would give the same picture.
    for layer in network.input_hint_block:
        if hasattr(layer, "weight"):
            layer.weight.data *= HINT_GAIN
    return network


def stock_examples(server: Server) -> None:
    """Gives the server the pictures that the templates name as they are shipped."""
    pictures = list(map(as_image, scenes(4, seed=12)[1]))
    server.upload("example.png", pictures[-1])
    (folder := server.base / "input" / "sketches").mkdir(exist_ok=True)
    for page, picture in enumerate(pictures[1:3], 1):
        picture.save(folder / f"page {page}.png")


def stock(server: Server) -> None:
    """Gives the server the files that `rehearse` names."""
    for number, picture in enumerate(scenes(4, seed=12)[1], 1):
        server.upload(f"picture-{number}.png", as_image(picture))
    stock_examples(server)
    server.upload("memo.flac", (ROOT / "tests" / "data" / "star.flac").read_bytes())
    wavfile.write(track := BytesIO(), 16_000, np.sin(np.arange(48_000, dtype=np.float32) / 6) / 2)
    server.upload("track.wav", track.getvalue())
    (folder := server.base / "models" / "controlnet").mkdir(parents=True, exist_ok=True)
    weights = {
        name: x * (0.1 if "zero_convs" in name or "_out." in name else 1)
        for name, x in toy_controlnet().state_dict().items()
    }
    save_file(weights, folder / "toy-control.safetensors")


def rehearse(graph: Graph, steps: int = 6) -> Graph:
    changes: dict[str, dict[str, Any]] = {
        "StyleloomTranscribe": {"model": "openai/whisper-base"},
        "StyleloomMusicTags": {"model": small_models.clap()},
        "StyleloomVoiceTone": {"model": small_models.tone()},
        "StyleloomScore": {"model": "facebook/dinov2-small", "text_model": small_models.clip()},
        "StyleloomCompare": {"score_model": "facebook/dinov2-small", "text_model": ""},
        "StyleloomMoodboard": {"pictures": json.dumps([f"picture-{number}.png" for number in range(1, 5)])},
        "ControlNetLoader": {"control_net_name": "toy-control.safetensors"},
    }
    for node in on_toy(graph, steps).nodes:
        node.inputs |= changes.get(node.kind, {})
        node.downloads = []
    pictures = sorted(graph.of_kind("LoadImage"), key=lambda node: not (node.title or "").startswith("Reference"))
    for number, node in enumerate(pictures, 1):
        node.inputs["image"] = f"picture-{number}.png"
    if graph.of_kind("ImageScaleBy"):  # what is upscaled is already in the style
        pictures[0].inputs["image"] = pictures[1].inputs["image"]
    for node in graph.of_kind("ImageScaleToMaxDimension"):
        node.inputs["largest_size"] = 256
    for node in graph.of_kind("CLIPTextEncode"):
        if node.title == "Positive":
            node.inputs["text"] = f"a {SUBJECTS[scenes(4, seed=12)[0].subject[1]]}"  # what picture 2 shows
    for node, name in zip(graph.of_kind("LoadAudio"), ("memo.flac", "track.wav"), strict=False):
        node.inputs["audio"] = name
    return graph
