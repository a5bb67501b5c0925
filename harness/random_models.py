"""Real ComfyUI model classes with random weights, full-size or shrunk."""

import math
from collections.abc import Callable
from typing import Any

import comfy.ldm.flux.model
import comfy.model_management
import comfy.model_patcher
import comfy.sd
import comfy.supported_models
import comfy.taesd.taesd
import torch
from torch import Tensor

_UNET = {
    "image_size": 32,
    "in_channels": 4,
    "out_channels": 4,
    "model_channels": 320,
    "use_spatial_transformer": True,
    "legacy": False,
    "use_temporal_attention": False,
    "use_temporal_resblock": False,
}
SD15 = _UNET | {
    "num_res_blocks": [2] * 4,
    "channel_mult": [1, 2, 4, 4],
    "context_dim": 768,
    "use_linear_in_transformer": False,
    "transformer_depth": [1] * 6 + [0] * 2,
    "transformer_depth_middle": 1,
    "transformer_depth_output": [1] * 9 + [0] * 3,
}
SDXL = _UNET | {
    "num_res_blocks": [2] * 3,
    "channel_mult": [1, 2, 4],
    "context_dim": 2048,
    "use_linear_in_transformer": True,
    "transformer_depth": [0, 0, 2, 2, 10, 10],
    "transformer_depth_middle": 10,
    "transformer_depth_output": [0, 0, 0, 2, 2, 2, 10, 10, 10],
    "num_classes": "sequential",
    "adm_in_channels": 2816,
}
FLUX = {
    "image_model": "flux",
    "in_channels": 16,
    "out_channels": 16,
    "patch_size": 2,
    "vec_in_dim": 768,
    "context_in_dim": 4096,
    "hidden_size": 3072,
    "mlp_ratio": 4.0,
    "num_heads": 24,
    "depth": 19,
    "depth_single_blocks": 38,
    "axes_dim": [16, 56, 56],
    "theta": 10000,
    "qkv_bias": True,
    "guidance_embed": True,
}
if "txt_ids_dims" in comfy.ldm.flux.model.FluxParams.__annotations__:  # newer hosts
    FLUX["txt_ids_dims"] = []


def fill(network: torch.nn.Module, seed: int = 0) -> None:
    """Weights with deviation 0.6 / sqrt(fan-in), scales of 1 and biases of 0."""
    torch.manual_seed(seed)
    for name, weight in network.named_parameters():
        if weight.ndim > 1:
            weight.data.normal_(0, 0.6 / math.sqrt(weight[0].numel()))
        else:
            weight.data.fill_(not name.endswith("bias"))


def denoiser(family: str, config: dict[str, Any], dtype: torch.dtype = torch.float32, meta: bool = False) -> Any:
    """A MODEL. With `meta` the weights have shapes and no storage."""
    description = getattr(comfy.supported_models, family)(config)
    description.unet_config |= config  # the family's own head sizes do not suit a shrunk model
    description.set_inference_dtype(dtype, None)
    device = torch.device("cpu") if meta else comfy.model_management.get_torch_device()
    model = description.get_model({}, device=torch.device("meta") if meta else device)
    model.diffusion_model.to(dtype)  # as loading a checkpoint would
    if not meta:
        fill(model.diffusion_model)
    return (_Unmoved if meta else comfy.model_patcher.ModelPatcher)(model, device, device)


class _Unmoved(comfy.model_patcher.ModelPatcher):
    """For weights that have no storage to move."""

    def load(self, *_: Any, **__: Any) -> None:
        pass

    def unpatch_model(self, device_to: Any = None, unpatch_weights: bool = True) -> None:
        super().unpatch_model(None, unpatch_weights=False)


def autoencoder(channels: int = 4) -> Any:
    """A VAE of the real class on TAESD's small layers."""
    network = comfy.taesd.taesd.TAESD(latent_channels=channels)
    fill(network)
    return comfy.sd.VAE(network.state_dict())


class Text:
    """A CLIP input for models that have no text encoder here: each text becomes its own random embedding."""

    def __init__(self, width: int, pooled: int | None, length: Callable[[str], int] = lambda text: 77) -> None:
        self.width, self.pooled, self.length = width, pooled, length

    def tokenize(self, text: str) -> str:
        return text

    def encode_from_tokens_scheduled(self, text: str) -> list[list[Any]]:
        generator = torch.Generator().manual_seed(sum(text.encode()))

        def draw(*shape: int) -> Tensor:
            return torch.randn(1, *shape, generator=generator)

        return [[draw(self.length(text), self.width), {"pooled_output": draw(self.pooled) if self.pooled else None}]]
