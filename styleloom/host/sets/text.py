"""Several prompts as the rows of one conditioning."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import comfy.conds
import comfy.model_management
import comfy.sd1_clip
import comfy.utils
import torch
import torch.nn.functional as F
from torch import Tensor

from ..cache import CACHE

Conditioning = list[list[Any]]

LENGTHS = "styleloom_lengths"  # reaches the model call as a keyword: each row's own number of tokens
WHOLE = 2**30  # as a length: all tokens, with any padding that the model adds itself
CLIP_CHUNK = 77
MAX_CHUNKS = 60  # enough for any mix of prompts of up to six chunks


@dataclass(frozen=True)
class RowStrength:
    """A strength for each row. The host multiplies it into a tensor whose rank depends on the model."""

    rows: tuple[bool, ...]

    def __rmul__(self, weights: Tensor) -> Tensor:
        rows = comfy.utils.repeat_to_batch_size(weights.new_tensor(self.rows), len(weights))
        return weights * rows.view(-1, *[1] * (weights.ndim - 1))


class _Lengths(comfy.conds.CONDRegular):
    """Keeps an entry in a model call of its own. The host reverses those it can join, and the first must lead."""

    def can_concat(self, other: Any) -> bool:
        return False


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


def stack(prompts: Sequence[Conditioning]) -> Conditioning:
    """A row per prompt. A scheduled CLIP gives each prompt several entries, which stay apart."""
    return [entry for rows in zip(*prompts, strict=True) for entry in _stack_entry(rows)]


def kind(entry: list[Any]) -> Hashable:
    """Equal for entries that can be rows of one. Anima's token ids have no axis for rows, so they must be the same."""
    embedding, extras = entry
    return embedding.shape[1], *(tuple(x.tolist()) for x in extras.values() if _has_no_rows(x))


def _has_no_rows(value: Any) -> bool:
    return isinstance(value, Tensor) and value.ndim == 1 and len(value) > 1


def _stack_entry(rows: Sequence[list[Any]]) -> Conditioning:
    kinds, lengths = [kind(row) for row in rows], [embedding.shape[1] for embedding, _ in rows]
    if len(set(kinds)) == 1:
        return [_join(rows)]
    plain = not any(name == "attention_mask" or _has_no_rows(x) for name, x in rows[0][1].items())
    if plain and all(length % CLIP_CHUNK == 0 for length in lengths):
        # Repeating a prompt leaves cross-attention as it was; zero padding would not.
        common = math.lcm(*lengths)
        if common > MAX_CHUNKS * CLIP_CHUNK:
            raise ValueError(
                f"The lines of `prompts` have lengths that cannot share a batch ({sorted(set(lengths))} tokens). "
                "Keep each under 450 tokens, or make the longest on their own with `only`."
            )
        repeated = [[x.repeat(1, common // x.shape[1], 1), extras] for x, extras in rows]
        return [_join(repeated, comfy.conds.CONDRegular(torch.tensor(lengths)))]
    # Models with other text encoders attend to prompt and picture jointly, and no padding is neutral there.
    # So each kind gets an entry that counts only for its own rows.
    entries = []
    for wanted in dict.fromkeys(kinds):
        own = [found == wanted for found in kinds]
        filler = rows[own.index(True)]
        filled = [row if mine else filler for row, mine in zip(rows, own, strict=True)]
        entry = _join(filled, _Lengths(WHOLE * torch.tensor(own)))
        entry[1]["strength"] = RowStrength(tuple(own))
        entries.append(entry)
    return entries


def _join(rows: Sequence[list[Any]], lengths: Any = None) -> list[Any]:
    if any(map(_has_no_rows, rows[0][1].values())):
        rows = rows[:1]  # they are all one prompt, which the host repeats after it has read the token ids
    extras = {
        name: torch.cat([row[1][name] for row in rows]) if isinstance(value, Tensor) else value
        for name, value in rows[0][1].items()
    }
    if lengths is not None:
        extras["model_conds"] = {LENGTHS: lengths}
    return [torch.cat([embedding for embedding, _ in rows]), extras]
