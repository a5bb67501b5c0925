"""Pictures and prompts as unit vectors."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

SIDE = 224
BATCH = 16
TEXTURE_LAYER = 1
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
OPENAI = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


@dataclass(frozen=True)
class Embeddings:
    """Unit rows, one per picture. `cls` is the poster's embedding, which follows the subject as much as the style.
    `texture` is the mean and deviation of an early layer's patch tokens, which follow colour and marks."""

    cls: Tensor
    texture: Tensor


def squares(pictures: Sequence[Tensor] | Tensor, side: int = SIDE) -> Tensor:
    """Whole pictures, each [height, width, channels], stretched to [count, 3, side, side]."""
    # In 8 bits, as a saved picture would be: scores then equal those computed from the files.
    pixels = ((picture[..., :3].cpu().float().clamp(0, 1) * 255).round_().byte() for picture in pictures)
    planes = (x.expand(-1, -1, 3).contiguous()[None].movedim(-1, 1) for x in pixels)
    return torch.cat([F.interpolate(x, side, mode="bicubic", antialias=True) for x in planes]) / 255


def _batches(pictures: Sequence[Tensor] | Tensor, side: int, statistics: Any, device: torch.device) -> Iterator[Tensor]:
    mean, std = (torch.tensor(values, device=device).view(3, 1, 1) for values in statistics)
    for start in range(0, len(pictures), BATCH):
        yield (squares(pictures[start : start + BATCH], side).to(device) - mean) / std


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
            batches = _batches(pictures, SIDE, IMAGENET, self.network.device)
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
        batches = _batches(pictures, network.config.vision_config.image_size, OPENAI, network.device)
        seen = torch.cat([network.visual_projection(network.vision_model(x).pooler_output).cpu() for x in batches])
        return F.cosine_similarity(seen, torch.stack([texts[prompt] for prompt in prompts]))
