"""Small random models of the classes whose real weights tests cannot count on, saved as the hub would have them."""

import shutil
from functools import cache
from pathlib import Path
from typing import Any

import comfy.sd
import comfy.sd1_clip
import comfy.utils
import torch
import transformers
from huggingface_hub import hf_hub_download

from pack.styleloom.host.helpers import model_files
from pack.styleloom.host.helpers.models import ROBERTA

from .bootstrap import MODELS

REAL_VAE = "stabilityai/sd-vae-ft-mse"
_ENCODER = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}


def _save(name: str, architecture: Any, config: Any, **options: Any) -> Path:
    torch.manual_seed(0)
    architecture(config, **options).save_pretrained(folder := MODELS / name)
    return folder


@cache
def clap() -> str:
    audio = {"patch_embeds_hidden_size": 16, "hidden_size": 128, "depths": [1] * 4, "num_attention_heads": [2] * 4}
    folder = _save(
        "small-clap", transformers.ClapModel, transformers.ClapConfig(text_config=_ENCODER, audio_config=audio)
    )
    transformers.ClapFeatureExtractor(frequency_min=50, truncation="rand_trunc").save_pretrained(folder)
    shutil.copy(model_files.fetch(ROBERTA, ("roberta",), weights=False) / "tokenizer.json", folder)
    return folder.name


@cache
def tone(full_size: bool = False) -> str:
    labels = dict(enumerate(("neu", "hap", "ang", "sad")))
    name, sizes = ("full-size-tone", {}) if full_size else ("small-tone", _ENCODER | {"conv_dim": [16] * 7})
    config = transformers.Wav2Vec2Config(**sizes, id2label=labels, use_weighted_layer_sum=True)
    folder = _save(name, transformers.Wav2Vec2ForSequenceClassification, config)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder.name


@cache
def vit_8() -> str:
    """Like facebook/dino-vitb8: patches of 8 pixels, and no pooler."""
    config = transformers.ViTConfig(**_ENCODER, patch_size=8)
    return _save("small-vit-8", transformers.ViTModel, config, add_pooling_layer=False).name


@cache
def clip() -> str:
    folder = _save(
        "small-clip", transformers.CLIPModel, transformers.CLIPConfig(text_config=_ENCODER, vision_config=_ENCODER)
    )
    transformers.CLIPTokenizerFast.from_pretrained(
        Path(comfy.sd1_clip.__file__).with_name("sd1_tokenizer")
    ).save_pretrained(folder)
    return folder.name


def real_vae_file() -> Path:
    """The real SD 1.x VAE, downloaded once."""
    return Path(hf_hub_download(REAL_VAE, "diffusion_pytorch_model.safetensors", local_dir=MODELS / REAL_VAE))


@cache
def real_vae() -> Any:
    return comfy.sd.VAE(comfy.utils.load_torch_file(str(real_vae_file())))
