"""Several prompts as the rows of one conditioning."""

import math
from collections.abc import Sequence
from typing import Any

import comfy.conds
import comfy.model_management
import torch
from torch import Tensor

from .cache import CACHE

Conditioning = list[list[Any]]

LENGTHS = "styleloom_lengths"  # reaches the model call as a keyword: each row's own number of tokens
CLIP_CHUNK = 77
MAX_CHUNKS = 60  # enough for any mix of prompts of up to six chunks


def encode(clip: Any, text: str) -> Conditioning:
    if clip is None:
        raise ValueError("`clip` is empty: the checkpoint has no text encoder. Load one with a CLIP loader.")
    comfy.model_management.throw_exception_if_processing_interrupted()
    return CACHE.get(clip, text, lambda: clip.encode_from_tokens_scheduled(clip.tokenize(text)))


def stack(prompts: Sequence[Conditioning]) -> Conditioning:
    """A row per prompt. A scheduled CLIP gives each prompt several entries, which stay apart."""
    return [entry for rows in zip(*prompts, strict=True) for entry in _stack_entry(rows)]


def _stack_entry(rows: Sequence[list[Any]]) -> Conditioning:
    lengths = [embedding.shape[1] for embedding, _ in rows]
    if len(set(lengths)) == 1:
        return [_join(rows)]
    if all(length % CLIP_CHUNK == 0 for length in lengths) and "attention_mask" not in rows[0][1]:
        # Repeating a prompt leaves cross-attention as it was; zero padding would not.
        common = math.lcm(*lengths)
        if common > MAX_CHUNKS * CLIP_CHUNK:
            raise ValueError(
                f"The lines of `prompts` have lengths that cannot share a batch ({sorted(set(lengths))} tokens). "
                "Keep each under 450 tokens, or make the longest on their own with `only`."
            )
        return [_join([[x.repeat(1, common // x.shape[1], 1), extras] for x, extras in rows], lengths)]
    # Models with other text encoders attend to prompt and picture jointly, and no padding is neutral there.
    # So each length gets an entry, masked to its own rows.
    entries = []
    for length in sorted(set(lengths)):
        own = [found == length for found in lengths]
        filler = rows[own.index(True)]
        entry = _join([row if mine else filler for row, mine in zip(rows, own, strict=True)], [length * m for m in own])
        entry[1]["mask"] = torch.tensor(own).float()[:, None, None]
        entries.append(entry)
    return entries


def _join(rows: Sequence[list[Any]], lengths: list[int] | None = None) -> list[Any]:
    extras = {
        name: torch.cat([row[1][name] for row in rows]) if isinstance(value, Tensor) else value
        for name, value in rows[0][1].items()
    }
    if lengths:
        extras["model_conds"] = {LENGTHS: comfy.conds.CONDRegular(torch.tensor(lengths))}
    return [torch.cat([embedding for embedding, _ in rows]), extras]
