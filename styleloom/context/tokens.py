"""Sentences as a text model's input."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def padded(tokenizer: Any, sentences: Sequence[str], device: torch.device) -> tuple[Tensor, Tensor]:
    """Ids and their attention mask, from a tokenizer that pads."""
    encoded = tokenizer.encode_batch(list(sentences))
    ids, masks = [one.ids for one in encoded], [one.attention_mask for one in encoded]
    return torch.tensor(ids, device=device), torch.tensor(masks, device=device)
