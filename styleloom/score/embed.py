"""Pictures and prompts as unit vectors."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import pixels

SIDE = 224
BATCH = 16
TEXTURE_LAYER = 1


@dataclass(frozen=True)
class Embeddings:
    """Unit rows, one per picture. `cls` is the poster's embedding, which follows the subject as much as the style.
    `texture` is the mean and deviation of an early layer's patch tokens, which follow colour and marks."""

    cls: Tensor
    texture: Tensor


class Dino(torch.nn.Module):
    model_types = ("vit", "dinov2", "dinov2_with_registers")

    def __init__(self, folder: Path, load: Any) -> None:
        from transformers import AutoModel

        super().__init__()
        # DINO's checkpoints have no weights for the ViT class's pooler.
        is_vit = json.loads((folder / "config.json").read_bytes())["model_type"] == "vit"
        self.network = load(AutoModel, **({"add_pooling_layer": False} if is_vit else {}))

    def forward(self, pictures: Sequence[Tensor] | Tensor) -> Embeddings:
        layers = next(module for module in self.network.modules() if isinstance(module, torch.nn.ModuleList))
        textures = []

        def measure(layer: Any, inputs: Any, output: Any) -> None:
            tokens = output[0] if isinstance(output, tuple) else output
            textures.append(F.normalize(torch.cat(torch.std_mean(tokens[:, 1:], 1), 1), dim=1).cpu())

        with layers[min(TEXTURE_LAYER, len(layers) - 1)].register_forward_hook(measure):
            batches = pixels.batches(pictures, BATCH, SIDE, pixels.IMAGENET, self.network.device)
            tokens = [F.normalize(self.network(x).last_hidden_state[:, 0], dim=1).cpu() for x in batches]
        return Embeddings(torch.cat(tokens), torch.cat(textures))


class Clip(torch.nn.Module):
    model_types = ("clip",)

    def __init__(self, folder: Path, load: Any) -> None:
        from tokenizers import Tokenizer
        from transformers import CLIPModel

        super().__init__()
        self.network = load(CLIPModel)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(self.network.config.text_config.max_position_embeddings)

    def forward(self, pictures: Tensor, prompts: Sequence[str]) -> Tensor:
        """The cosine of each picture with its own prompt."""
        network, texts = self.network, {}
        for prompt in set(prompts):
            ids = torch.tensor([self.tokenizer.encode(prompt).ids], device=network.device)
            texts[prompt] = network.text_projection(network.text_model(ids).pooler_output)[0].cpu()
        batches = pixels.batches(
            pictures, BATCH, network.config.vision_config.image_size, pixels.OPENAI, network.device
        )
        seen = torch.cat([network.visual_projection(network.vision_model(x).pooler_output).cpu() for x in batches])
        return F.cosine_similarity(seen, torch.stack([texts[prompt] for prompt in prompts]))
