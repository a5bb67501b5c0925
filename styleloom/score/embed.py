"""Pictures and prompts as the vision models see them."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import pixels
from . import backdrop
from .presence import Embedding, Patches, Scale

SIDE = 224  # what DINO and CLIP were trained on
BATCH = 16  # pictures in one pass, which bounds its memory
DEPTHS = (1 / 6, 1 / 3), (1 / 3, 1 / 2), (2 / 3,)  # of marks, parts and landmarks, as shares of the model's layers


class Dino(torch.nn.Module):
    model_types = ("vit", "dinov2", "dinov2_with_registers")

    def __init__(self, folder: Path, load: Any) -> None:
        from transformers import AutoModel

        super().__init__()
        # DINO's checkpoints have no weights for the ViT class's pooler.
        is_vit = json.loads((folder / "config.json").read_bytes())["model_type"] == "vit"
        self.network = load(AutoModel, **({"add_pooling_layer": False} if is_vit else {}))

    def forward(self, pictures: Sequence[Tensor] | Tensor) -> Iterator[Embedding]:
        """One at a time, so that a large set takes no more memory than a batch."""
        for start in range(0, len(pictures), BATCH):
            yield from self._batch(pixels.squares(pictures[start : start + BATCH], SIDE))

    @cached_property
    def scale(self) -> Scale:
        return Scale([one.patches for one in self(backdrop.pictures())])

    @property
    def side(self) -> int:
        """Of the grid of patches."""
        return SIDE // self.network.config.patch_size

    def _batch(self, squares: Tensor) -> Iterator[Embedding]:
        result = self.network(
            pixels.standardised(squares.to(self.network.device), pixels.IMAGENET), output_hidden_states=True
        )
        count, layers = self.side**2, result.hidden_states

        def patches(index: int, depths: tuple[float, ...]) -> Tensor:
            chosen = (layers[math.ceil(depth * (len(layers) - 1))][index, -count:] for depth in depths)
            return torch.cat([F.layer_norm(x, x.shape[1:]) for x in chosen], 1)

        for index, cls in enumerate(F.normalize(result.last_hidden_state[:, 0], dim=1).cpu()):
            yield Embedding(cls, Patches(*(patches(index, depths) for depths in DEPTHS)), squares[index])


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
