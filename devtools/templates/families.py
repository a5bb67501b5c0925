"""A template for each family of models, with the files and settings of ComfyUI's own template for it."""

from dataclasses import dataclass
from typing import Any

from harness.graph import Graph, Wire

from .parts import (
    FLUX,
    FLUX_ENCODERS,
    FLUX_SAMPLER,
    FLUX_VAE,
    Model,
    add_apply,
    add_loader,
    add_prompts,
    add_references,
    add_sampler,
    start,
)


@dataclass(frozen=True)
class Family:
    """The files are paths on huggingface.co. `shift` is for ModelSamplingAuraFlow, where the host's template has it."""

    title: str
    network: str
    encoder: str
    encoder_type: str
    vae: str
    sampler: dict[str, Any]
    shift: float | None = None
    side: int = 1024
    is_new: bool = False  # than the oldest supported ComfyUI


def _split(repository: str, folder: str, name: str) -> str:
    return f"{repository}/resolve/main/split_files/{folder}/{name}.safetensors"


def _sampler(steps: int, cfg: float, name: str = "euler", scheduler: str = "simple") -> dict[str, Any]:
    return {"steps": steps, "cfg": cfg, "sampler_name": name, "scheduler": scheduler}


KLEIN = Family(
    "Flux.2 Klein",
    _split("Comfy-Org/flux2-klein", "diffusion_models", "flux-2-klein-4b"),
    _split("Comfy-Org/flux2-klein", "text_encoders", "qwen_3_4b"),
    "flux2",
    _split("Comfy-Org/flux2-dev", "vae", "flux2-vae"),
    _sampler(4, 1.0),
    is_new=True,
)
FAMILIES = {
    "z-image": Family(
        "Z-Image Turbo",
        _split("Comfy-Org/z_image_turbo", "diffusion_models", "z_image_turbo_bf16"),
        _split("Comfy-Org/z_image_turbo", "text_encoders", "qwen_3_4b"),
        "lumina2",
        _split("Comfy-Org/z_image_turbo", "vae", "ae"),
        _sampler(8, 1.0, "res_multistep"),
        shift=3.0,
    ),
    "qwen-image": Family(
        "Qwen-Image",
        _split("Comfy-Org/Qwen-Image_ComfyUI", "diffusion_models", "qwen_image_fp8_e4m3fn"),
        _split("Comfy-Org/Qwen-Image_ComfyUI", "text_encoders", "qwen_2.5_vl_7b_fp8_scaled"),
        "qwen_image",
        _split("Comfy-Org/Qwen-Image_ComfyUI", "vae", "qwen_image_vae"),
        _sampler(20, 4.0),
        shift=3.1,
        side=1328,
    ),
    "chroma": Family(
        "Chroma",
        _split("Comfy-Org/Chroma1-HD_repackaged", "diffusion_models", "Chroma1-HD-fp8mixed"),
        FLUX_ENCODERS + "t5xxl_fp8_e4m3fn_scaled.safetensors",
        "chroma",
        FLUX_VAE,
        _sampler(26, 3.5, scheduler="beta"),
        shift=1.0,
    ),
    "anima": Family(
        "Anima",
        _split("circlestone-labs/Anima", "diffusion_models", "anima-base-v1.0"),
        _split("circlestone-labs/Anima", "text_encoders", "qwen_3_06b_base"),
        "stable_diffusion",
        _split("circlestone-labs/Anima", "vae", "qwen_image_vae"),
        _sampler(30, 4.0),
        is_new=True,
    ),
    "krea-2": Family(
        "Krea 2 Turbo",
        "Comfy-Org/Krea-2/resolve/main/diffusion_models/krea2_turbo_fp8_scaled.safetensors",
        "Comfy-Org/Krea-2/resolve/main/text_encoders/qwen3vl_4b_fp8_scaled.safetensors",
        "krea2",
        "Comfy-Org/Krea-2/resolve/main/vae/qwen_image_vae.safetensors",
        _sampler(8, 1.0),
        is_new=True,
    ),
}


def _begin(family: Family) -> tuple[Graph, Model, Wire, dict[str, Wire]]:
    """Up to the sampler: the styled model, and the sampler's other inputs."""
    graph = Graph(
        f"## {family.title}\n\n1. Choose your picture under **Reference 1**.\n2. Write a prompt on each line of the "
        "Prompt Set.\n3. Run. The first job studies the reference, and later ones are faster.\n\nIf the style "
        "overwhelms the prompt, lower `strength`."
        + "\n\nThis model needs a recent ComfyUI, such as 0.26."
        * family.is_new
    )
    network = add_loader(graph, "UNETLoader", "diffusion_models", unet_name=family.network)[0]
    encoder = add_loader(graph, "CLIPLoader", "text_encoders", clip_name=family.encoder)
    encoder.inputs["type"], clip = family.encoder_type, encoder[0]
    vae = add_loader(graph, "VAELoader", "vae", vae_name=family.vae)[0]
    if family.shift is not None:
        network = graph.add("Model", "ModelSamplingAuraFlow", model=network, shift=family.shift)[0]
    if family.encoder_type == "chroma":
        clip = graph.add("Model", "T5TokenizerOptions", clip=clip)[0]
    model = (network, clip, vae)
    styled = add_apply(graph, model, add_references(graph, [1.0]))
    return graph, model, styled, add_prompts(graph, model, width=family.side, height=family.side)[1]


def with_ksampler(family: Family) -> Graph:
    graph, model, styled, inputs = _begin(family)
    add_sampler(graph, model, styled, inputs | family.sampler)
    return graph


def flux_2_klein() -> Graph:
    """Flux.2 has a scheduler of its own, which the KSampler does not offer."""
    graph, model, styled, inputs = _begin(KLEIN)
    latent, sampler = inputs.pop("latent_image"), KLEIN.sampler
    parts = {
        "guider": graph.add("Sampler", "CFGGuider", model=styled, cfg=sampler["cfg"], **inputs)[0],
        "noise": graph.add("Sampler", "RandomNoise", noise_seed=10)[0],
        "sampler": graph.add("Sampler", "KSamplerSelect", sampler_name=sampler["sampler_name"])[0],
        "sigmas": graph.add("Sampler", "Flux2Scheduler", steps=sampler["steps"])[0],
    }
    sampled = graph.add("Sample", "SamplerCustomAdvanced", latent_image=latent, **parts)
    pictures = graph.add("Sample", "VAEDecode", samples=sampled[0], vae=model[2])[0]
    graph.add("Sample", "SaveImage", "Pictures", images=pictures, filename_prefix="styleloom/picture")
    return graph


def flux() -> Graph:
    graph, model = start(
        "## Flux\n\nThe same nodes as for SDXL; only the checkpoint and the sampler's settings differ. "
        "References may have any size.\n\nIf the style overwhelms the prompt, lower `strength`.",
        FLUX,
    )
    styled = add_apply(graph, model, add_references(graph, [0.7, 0.3]))
    add_sampler(graph, model, styled, add_prompts(graph, model)[1] | FLUX_SAMPLER)
    return graph
