"""What `dev.py prove` is given: the model's files, the references and the sampler's settings."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import comfy.samplers
import comfy.sd
import comfy.utils

from harness.bootstrap import WORK
from pack.nodes.sockets import DINO_MODEL, TEXT_MODEL
from pack.styleloom.host.families.table import family_of
from pack.styleloom.host.families.unet import UNetGeometry
from pack.styleloom.style.recipes import PRESET_NAMES

PROMPTS = ("a lighthouse on a cliff", "a hot-air balloon", "a scarecrow in a field")
ENCODER_TYPES = {kind.name.lower(): kind for kind in comfy.sd.CLIPType}


def _file(text: str) -> Path:
    if not (path := Path(text).expanduser().absolute()).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return path


def parse(arguments: Sequence[str] | None, description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="dev.py prove", description=description)
    add, sampler = parser.add_argument, comfy.samplers.KSampler
    many: dict[str, Any] = {"action": "extend", "nargs": "+"}
    add("--checkpoint", type=_file, help="a whole checkpoint; the next three replace its parts")
    add("--model", type=_file, help="a diffusion model's file")
    add("--text-encoder", type=_file, **many, help="its files")
    add("--text-encoder-type", help="as on ComfyUI's CLIP loaders, such as flux, lumina2 or qwen_image")
    add("--vae", type=_file)
    add("--reference", type=_file, required=True, **many, help="with two or more, weights are checked too")
    add("--prompt", **many)
    add("--presets", choices=PRESET_NAMES, **many, help="default: all")
    add("--size", type=int, help="default: the side that the model was trained on")
    add("--steps", type=int, default=20)
    add("--cfg", type=float, help="default: 7 for UNets, 1 for transformers")
    add("--sampler", choices=sampler.SAMPLERS, default="euler", metavar="NAME")
    add("--scheduler", choices=sampler.SCHEDULERS, metavar="NAME", help="default: normal for UNets, else simple")
    add("--seed", type=int, default=10)
    add("--score-model", default=DINO_MODEL)
    add("--text-model", default=TEXT_MODEL, help="a CLIP model; empty skips text alignment")
    add("--out", type=Path, default=WORK / "proof.html")
    options = parser.parse_args(arguments)
    options.prompt, options.presets = options.prompt or PROMPTS, options.presets or PRESET_NAMES
    if not options.checkpoint and not (options.model and options.text_encoder and options.vae):
        parser.error("give --checkpoint, or all of --model, --text-encoder and --vae")
    if options.text_encoder and options.text_encoder_type not in ENCODER_TYPES:
        parser.error(f"give --text-encoder-type, one of: {', '.join(ENCODER_TYPES)}")
    if options.out.is_dir():
        parser.error(f"--out is the folder {options.out}; give a file's name")
    return options


def loaded(options: argparse.Namespace) -> tuple[Any, Any, Any]:
    """MODEL, CLIP and VAE, as the stock loaders give them."""
    model = clip = vae = None
    if options.checkpoint:
        model, clip, vae, _ = comfy.sd.load_checkpoint_guess_config(str(options.checkpoint))
    if options.model:
        model = comfy.sd.load_diffusion_model(str(options.model))
    if options.text_encoder:
        kind = ENCODER_TYPES[options.text_encoder_type]
        clip = comfy.sd.load_clip([str(file) for file in options.text_encoder], clip_type=kind)
    if options.vae:
        vae = comfy.sd.VAE(comfy.utils.load_torch_file(str(options.vae)))
    return model, clip, vae


def sampler_settings(options: argparse.Namespace, model: Any) -> dict[str, Any]:
    """The widgets of a KSampler."""
    cfg, scheduler = (7.0, "normal") if isinstance(family_of(model).geometry, UNetGeometry) else (1.0, "simple")
    return {
        "seed": options.seed,
        "steps": options.steps,
        "cfg": cfg if options.cfg is None else options.cfg,
        "sampler_name": options.sampler,
        "scheduler": options.scheduler or scheduler,
    }
