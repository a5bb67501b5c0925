"""Prompts as the host encodes them, and several as the rows of one conditioning."""

from collections.abc import Hashable, Sequence
from functools import cache, lru_cache
from typing import Any

import comfy.model_management
import comfy.sd1_clip
import torch
import torch.nn.functional as F
from torch import Tensor

from ..cache import CACHE

Conditioning = list[list[Any]]


def encode(clip: Any, text: str) -> Conditioning:
    if clip is None:
        raise ValueError("`clip` is empty: the checkpoint has no text encoder. Load one with a CLIP loader.")
    comfy.model_management.throw_exception_if_processing_interrupted()
    return CACHE.get(clip, text, lambda: clip.encode_from_tokens_scheduled(clip.tokenize(text)))


def padded(prompt: Conditioning, tokens: int) -> Conditioning:
    """Followed by zeros, if it has fewer than `tokens`."""
    return [[F.pad(embedding, (0, 0, 0, max(0, tokens - embedding.shape[1]))), extras] for embedding, extras in prompt]


@lru_cache(maxsize=4096)
def count_tokens(words: str) -> int:
    """As the host's own CLIP tokenizer counts."""
    return len(_clip_tokenizer()(words)["input_ids"]) - 2


@cache
def _clip_tokenizer() -> Any:
    return comfy.sd1_clip.SDTokenizer().tokenizer


def latent_scale(clip: Any) -> int:
    """Pixels per latent cell. Older hosts do not rescale an empty latent, and only the encoder tells of Flux.2."""
    return 16 if type(getattr(clip, "tokenizer", None)).__name__ == "Flux2Tokenizer" else 8


def kind(prompt: Conditioning) -> Hashable:
    """Equal for prompts that can be rows of one batch: no padding is neutral in every model.

    Anima's token ids have no axis for rows, so they must be the same.
    """
    embedding, extras = prompt[0]
    return embedding.shape[1], *(tuple(x.tolist()) for x in extras.values() if _has_no_rows(x))


def stack(prompts: Sequence[Conditioning]) -> Conditioning:
    """A row for each prompt of one kind. A scheduled CLIP gives each prompt several entries, which stay apart."""
    return [_join(rows) for rows in zip(*prompts, strict=True)]


def _has_no_rows(value: Any) -> bool:
    return isinstance(value, Tensor) and value.ndim == 1 and len(value) > 1


def _join(rows: Sequence[list[Any]]) -> list[Any]:
    if any(map(_has_no_rows, rows[0][1].values())):
        rows = rows[:1]  # they are all one prompt, which the host repeats after it has read the token ids
    extras = {
        name: torch.cat([row[1][name] for row in rows]) if isinstance(value, Tensor) else value
        for name, value in rows[0][1].items()
    }
    return [torch.cat([embedding for embedding, _ in rows]), extras]
