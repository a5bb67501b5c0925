"""Which models are supported, and by which adapter."""

from typing import Any

from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel

from ...style.settings import Settings
from .transformer import Layout, Transformer
from .unet import UNet

Adapter = UNet | Transformer

_FLUX = Layout(("double_blocks", "single_blocks"), "pe")
# By the name of the host's model class, which differs in which classes it has from version to version.
UNET_SIDES = {"SD15": 512, "SD20": 768, "SDXL": 1024, "SDXLRefiner": 1024}
TRANSFORMERS = {
    "Flux": _FLUX,
    "Flux2": Layout(_FLUX.stacks, "pe", latent_scale=16),
    "Chroma": _FLUX,
    "QwenImage": Layout(("transformer_blocks",), "image_rotary_emb"),
    "ZImage": Layout(("layers",), 2, image_last=True),
}
UNLIKE_THEIR_PARENTS = {"SD_X4Upscaler", "LotusD", "ChromaRadiance", "ZImagePixelSpace", "LongCatImage"}


def adapter_for(patcher: Any, settings: Settings) -> Adapter:
    config, network = patcher.model.model_config, patcher.model.diffusion_model
    network = getattr(network, "_orig_mod", network)  # what torch.compile wrapped
    for name in (kind.__name__ for kind in type(config).__mro__):
        if name in UNLIKE_THEIR_PARENTS:
            break
        if name in TRANSFORMERS and all(hasattr(network, stack) for stack in TRANSFORMERS[name].stacks):
            return Transformer(network, settings, TRANSFORMERS[name])
        if name in UNET_SIDES and isinstance(network, UNetModel):
            adapter = UNet(network, settings, UNET_SIDES[name])
            if adapter.layers:
                return adapter
    raise ValueError(
        f"`model` is {type(config).__name__} ({type(network).__name__}), which Styleloom does not support. "
        "Use an SD 1.x, SD 2.x, SDXL, Flux, Flux.2, Chroma, Qwen-Image or Z-Image model."
    )
