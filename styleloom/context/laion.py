"""laion-clap's own checkpoints, as a transformers ClapModel."""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import ClapConfig, ClapFeatureExtractor, ClapModel

RENAMES = (
    (r"^module\.", ""),
    (r"^text_branch", "text_model"),
    (r"^audio_branch", "audio_model.audio_encoder"),
    (r"_projection\.0", "_projection.linear1"),
    (r"_projection\.2", "_projection.linear2"),
    (r"\.bn0", ".batch_norm"),
    (r"\.norm1", ".layernorm_before"),
    (r"\.norm2", ".layernorm_after"),
    (r"\.attn\.proj", ".attention.output.dense"),
    (r"\.attn\.", ".attention.self."),
    (r"\.mlp\.fc1", ".intermediate.dense"),
    (r"\.mlp\.fc2", ".output.dense"),
)
_UNUSED = re.compile(r"spectrogram_extractor|logmel_extractor|tscam_conv|\.head\.|_transform\.|attn_mask|_ids$")


def load_checkpoint(path: Path) -> tuple[Any, Any]:
    """The model and its feature extractor."""
    weights = _renamed(_read(path))
    if "audio_model.audio_encoder.patch_embed.proj.weight" not in weights or any("fusion" in name for name in weights):
        raise ValueError(
            f"`model` {path.name} is not a laion-clap HTSAT checkpoint without fusion. "
            "Use one such as music_audioset_epoch_15_esc_90.14.pt."
        )

    def count(pattern: str) -> int:
        return len({found[1] for name in weights if (found := re.search(pattern + r"\.(\d+)\.", name))})

    width = len(weights["audio_model.audio_encoder.patch_embed.proj.weight"])
    depths = [count(rf"layers\.{stage}\.blocks") for stage in range(4)]
    config = ClapConfig(
        text_config={"num_hidden_layers": count(r"encoder\.layer"), "layer_norm_eps": 1e-5},
        audio_config={"patch_embeds_hidden_size": width, "hidden_size": width * 8, "depths": depths},
    )
    network = ClapModel(config)
    missing = set(network.load_state_dict(weights, strict=False).missing_keys) & set(dict(network.named_parameters()))
    if missing:
        raise ValueError(f"`model` {path.name} lacks {len(missing)} weights, such as {min(missing)}. Replace the file.")
    return network, ClapFeatureExtractor(frequency_min=50, truncation="rand_trunc")


def _read(path: Path) -> dict[str, Tensor]:
    """Tensors only, plus the NumPy numbers that training left beside them."""
    scalar = np.float64(0).__reduce__()[0]
    harmless: list[Any] = [
        scalar,
        (scalar, "numpy.core.multiarray.scalar"),
        np.dtype,
        type(np.dtype("f8")),
        type(np.dtype("f4")),
    ]
    try:
        with torch.serialization.safe_globals(harmless):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError):
        raise ValueError(f"`model` {path.name} is damaged or holds more than weights, so it was not loaded.") from None
    return content.get("state_dict", content)


def _renamed(native: dict[str, Tensor]) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}
    for name, tensor in native.items():
        if _UNUSED.search(name):
            continue
        for pattern, replacement in RENAMES:
            name = re.sub(pattern, replacement, name)
        if ".qkv." in name:
            weights |= {
                name.replace("qkv", role): x for role, x in zip(("query", "key", "value"), tensor.chunk(3), strict=True)
            }
        else:
            weights[name] = tensor
    return weights
