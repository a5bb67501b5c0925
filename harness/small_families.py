"""Every supported family as a small model of its real class, with the same random weights on every host."""

import copy
import importlib
import math
import zlib
from typing import Any

import comfy.ldm.chroma.model
import comfy.ops
import comfy.supported_models
import comfy.text_encoders.flux
import torch
import torch.nn.functional as F
from torch import Tensor

from . import random_models
from .random_models import FLUX, SD15, SDXL, Text
from .studio import Studio

SMALL_FLUX = FLUX | {
    "hidden_size": 64,
    "num_heads": 2,
    "axes_dim": [8, 12, 12],
    "depth": 1,
    "depth_single_blocks": 3,
    "context_in_dim": 24,
}
CONFIGS: dict[str, tuple[dict[str, Any], int | None]] = {
    "SD15": (SD15 | {"model_channels": 32, "context_dim": 24, "num_heads": 4}, None),
    "SD20": (
        SD15 | {"model_channels": 32, "context_dim": 24, "num_head_channels": 16, "use_linear_in_transformer": True},
        None,
    ),
    "SDXL": (SDXL | {"model_channels": 32, "context_dim": 24, "num_head_channels": 16}, 1280),
    "Flux": (SMALL_FLUX, 768),
    "Flux2": (
        SMALL_FLUX
        | {
            "image_model": "flux2",
            "axes_dim": [8] * 4,
            "in_channels": 128,
            "out_channels": 128,
            "patch_size": 1,
            "global_modulation": True,
            "mlp_silu_act": True,
            "qkv_bias": False,
            "ops_bias": False,
            "vec_in_dim": None,
        },
        None,
    ),
    "Chroma": (
        {
            name: value
            for name, value in SMALL_FLUX.items()
            if name not in ("guidance_embed", "vec_in_dim", "txt_ids_dims")
        }
        | {
            "image_model": "chroma",
            "in_channels": 64,
            "out_channels": 64,
            "in_dim": 64,
            "out_dim": 64,
            "hidden_dim": 32,
            "n_layers": 1,
        },
        None,
    ),
    "QwenImage": (
        {
            "image_model": "qwen_image",
            "num_layers": 4,
            "attention_head_dim": 32,
            "num_attention_heads": 2,
            "joint_attention_dim": 24,
            "axes_dims_rope": (8, 12, 12),
        },
        None,
    ),
    "ZImage": (
        {
            "image_model": "lumina2",
            "in_channels": 16,
            "dim": 256,
            "n_layers": 4,
            "n_refiner_layers": 1,
            "n_heads": 8,
            "n_kv_heads": 8,
            "cap_feat_dim": 24,
            "axes_dims": [8, 12, 12],
            "qk_norm": True,
            "z_image_modulation": True,
            "pad_tokens_multiple": 32,
            "time_scale": 1000.0,
            "ffn_dim_multiplier": 1.0,
        },
        None,
    ),
    "Anima": (
        {
            "image_model": "anima",
            **{"max_img_h": 240, "max_img_w": 240, "max_frames": 128, "patch_spatial": 2, "patch_temporal": 1},
            **{"in_channels": 16, "out_channels": 16, "model_channels": 64, "num_blocks": 4, "num_heads": 2},
            **{"crossattn_emb_channels": 24, "pos_emb_cls": "rope3d", "use_adaln_lora": True, "adaln_lora_dim": 16},
            **{"rope_h_extrapolation_ratio": 4.0, "rope_w_extrapolation_ratio": 4.0},
        },
        None,
    ),
    "Krea2": (
        {
            "image_model": "krea2",
            **{"features": 256, "heads": 2, "kvheads": 1, "layers": 28, "multiplier": 1},
            **{"txtdim": 12, "txtlayers": 2, "txtheads": 1, "txtkvheads": 1},
        },
        None,
    ),
}
# Flux.2 is Klein 4B. Each has its text's width, its pooled width and a prompt's tokens.
FULL_SIZES: dict[str, tuple[dict[str, Any], int, int | None, int]] = {
    "SDXL": (SDXL, 2048, 1280, 77),
    "Flux": (FLUX, 4096, 768, 256),
    "Flux2": (
        CONFIGS["Flux2"][0]
        | {"hidden_size": 3072, "num_heads": 24, "axes_dim": [32] * 4, "depth": 5, "depth_single_blocks": 20}
        | {"context_in_dim": 7680, "mlp_ratio": 3.0, "guidance_embed": False},
        7680,
        None,
        512,
    ),
    "ZImage": (
        CONFIGS["ZImage"][0]
        | {"dim": 3840, "n_layers": 30, "n_refiner_layers": 2, "n_heads": 30, "n_kv_heads": 30}
        | {"cap_feat_dim": 2560, "axes_dims": [32, 48, 48], "ffn_dim_multiplier": 8 / 3},
        2560,
        None,
        40,
    ),
}
AVAILABLE = [family for family in CONFIGS if hasattr(comfy.supported_models, family)]


class AnimaText(Text):
    """Anima's encoder also gives token ids, with no axis for rows."""

    def encode_from_tokens_scheduled(self, text: str) -> list[list[Any]]:
        ((embedding, extras),) = super().encode_from_tokens_scheduled(text)
        ids = torch.tensor([*text.encode(), 1], dtype=torch.int)
        return [[embedding, extras | {"t5xxl_ids": ids, "t5xxl_weights": torch.ones(len(ids))}]]


def pooling_vae(latent_format: Any, scale: int) -> Any:
    """A real VAE object whose encoder pools pixels into latents of the family's shape."""
    vae = copy.copy(random_models.autoencoder())
    vae.latent_channels, vae.latent_dim = latent_format.latent_channels, latent_format.latent_dimensions
    colours = torch.randn(3, vae.latent_channels, generator=torch.Generator().manual_seed(1))

    def encode(pixels: Tensor) -> Tensor:
        latent = F.avg_pool2d(((pixels * 2 - 1) @ colours).movedim(-1, 1), scale)
        return latent[:, :, None] if vae.latent_dim == 3 else latent

    vae.encode = encode
    return vae


def build(family: str) -> Studio:
    config, pooled = CONFIGS[family]
    model = random_models.denoiser(family, _as_detected(family, config))
    network = model.model.diffusion_model
    if family == "Anima":
        adapter = importlib.import_module("comfy.ldm.anima.model").LLMAdapter
        network.llm_adapter = adapter(24, 24, 24, num_layers=1, num_heads=2, operations=comfy.ops.manual_cast)
        random_models.fill(network)
    for name, weight in network.named_parameters():  # by name, because hosts differ in the order
        if weight.ndim > 1:
            generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
            weight.data.normal_(0, 1 / math.sqrt(weight[0].numel()), generator=generator)
        elif family == "Krea2":  # its scales count from 1, and 28 blocks at 2 would be chaotic
            weight.data.zero_()
    length = (lambda words: 77) if family.startswith("SD") else (lambda words: 3 + len(words))
    clip: Any = (AnimaText if family == "Anima" else Text)(24, pooled, length)
    return _studio(family, model, clip)


def full_size(family: str, meta: bool) -> Studio:
    """In half precision. With `meta` the weights have shapes and no storage."""
    config, width, pooled, tokens = FULL_SIZES[family]
    dtype = torch.float16 if family == "SDXL" else torch.bfloat16
    model = random_models.denoiser(family, _as_detected(family, config), dtype, meta)
    return _studio(family, model, Text(width, pooled, lambda words: tokens))


def _as_detected(family: str, config: dict[str, Any]) -> dict[str, Any]:
    if family == "Chroma" and "vec_in_dim" in comfy.ldm.chroma.model.ChromaParams.__annotations__:
        config = config | {"vec_in_dim": None, "txt_ids_dims": []}
    if family == "Flux2" and "txt_ids_dims" in config:  # as the host detects it; older hosts need no telling
        config = config | {"txt_ids_dims": [3]}
    return config


def _studio(family: str, model: Any, clip: Any) -> Studio:
    if family == "Flux2":  # Prompt Set knows it by its tokenizer, whose vocabulary comes with the weights
        clip.tokenizer = object.__new__(comfy.text_encoders.flux.Flux2Tokenizer)
    return Studio(model, clip, pooling_vae(model.model.latent_format, 16 if family == "Flux2" else 8), "simple")
