"""Which models are supported, and by which adapter."""

from typing import Any

import comfy.supported_models as host
from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel

from ..align.settings import Settings
from .unet import UNet

Adapter = UNet
UNET_SIDES = {host.SD15: 512, host.SD20: 768, host.SDXL: 1024, host.SDXLRefiner: 1024}


def adapter_for(patcher: Any, settings: Settings) -> Adapter:
    config, network = patcher.model.model_config, patcher.model.diffusion_model
    network = getattr(network, "_orig_mod", network)  # what torch.compile wrapped
    sides = [side for family, side in UNET_SIDES.items() if isinstance(config, family)]
    if sides and isinstance(network, UNetModel) and not isinstance(config, host.SD_X4Upscaler):
        adapter = UNet(network, settings, sides[0])
        if adapter.layers:
            return adapter
    raise ValueError(
        f"`model` is {type(config).__name__} ({type(network).__name__}), which Styleloom does not support. "
        "Use an SD 1.x, SD 2.x or SDXL model."
    )
