"""Which item each row of a sampler's latent is.

A sampler's wrapper gets tensors alone. But a stock sampler makes a row's noise by drawing from its seed as often as the
latent's `batch_index` says, so the noise tells which rows of the Prompt Set's latent have come, whatever node cut them.
"""

from dataclasses import dataclass
from itertools import takewhile

import torch
from torch import Tensor

from ...sets.items import MAX_DRAWN, PromptSet

FIRST_INDEX = 47  # each costs the sampler a draw of noise, a third of a millisecond on SDXL
STRIDE = 2  # Repeat Latent Batch counts on from the last index, and so lands between two items
FINGERPRINT = 8  # the values by which a row of noise is known


@dataclass(frozen=True)
class Pair:
    """`item` is a place in the set's items, and `source` one in the latent. A repeated item is its next `variation`."""

    item: int
    source: int
    variation: int = 0


@dataclass(frozen=True)
class Pairing:
    """`own_noise` is false where a node of another kind made the noise, or none is to be added. That noise stays."""

    prompts: PromptSet
    rows: list[Pair]
    own_noise: bool

    def picks(self, source: str, count: int) -> list[int]:
        """For each row, which of `count` pictures is its own. They came by the input `source`."""
        if count == len(self.rows) and count not in (len(self.prompts.items), self.prompts.total):
            return list(range(count))  # one for each latent, where those are a part of the set or repeat it
        picks = self.prompts.picks(source, count)
        return [picks[row.item] for row in self.rows]

    def seed(self, place: int, sampler_seed: int) -> int:
        return self.prompts.items[self.rows[place].item].noise_seed(sampler_seed, self.rows[place].variation)


def batch_indices(prompts: PromptSet) -> list[int]:
    """For the set's own latent. They begin after those of any likely batch of pictures, and differ between sets."""
    return [FIRST_INDEX + min(prompts.total, MAX_DRAWN) + STRIDE * place for place in range(len(prompts.items))]


def pair(prompts: PromptSet, noise: Tensor, latent: Tensor, seed: int | None) -> Pairing:
    count, size = len(noise), len(prompts.items)
    places = {index: place for place, index in enumerate(batch_indices(prompts))}
    draws = _draws(noise, seed, max(places) + count + MAX_DRAWN) if seed is not None and noise.any() else [None] * count
    stock = draws[0] is not None
    own = [places[draw] for draw in takewhile(lambda draw: draw in places, draws) if draw is not None]
    if own and count % len(own) == 0:  # the set's own latent or a part of it, perhaps repeated
        return Pairing(prompts, _in_turn(own, count), stock)
    if (first := draws[0]) and (count != size or first >= min(places) or prompts.total == 1):
        cut = [_cut_from_more(prompts, draw, source) for source, draw in enumerate(draws)]
        if all(cut):
            return Pairing(prompts, list(filter(None, cut)), stock)
    if prompts.total == 1 or (count not in (1, prompts.total) and count % size == 0 and not latent.any()):
        return Pairing(prompts, _in_turn(list(range(size)), count), stock)
    if count == 1 < size and not stock and latent.any():
        raise ValueError(
            f"`latent_image` is one picture, and the Prompt Set has {size} prompts. With this sampler's noise, nothing "
            "tells whose it is. Choose its prompt with `only`, or give a latent for each."
        )
    return Pairing(prompts, [Pair(*both) for both in enumerate(prompts.picks("`latent_image`", count))], stock)


def _cut_from_more(prompts: PromptSet, draw: int | None, source: int) -> Pair | None:
    """A row that was cut from the set's repeated latent, or from a batch with a picture for each prompt."""
    if draw is None:
        return None
    indices = batch_indices(prompts)
    if draw >= indices[0]:
        variation, offset = divmod(draw - indices[0], indices[-1] - indices[0] + 1)
        return None if offset % STRIDE else Pair(offset // STRIDE, source, variation)
    if prompts.total == 1:
        return Pair(0, source, draw)
    numbers = prompts.numbering.numbers
    return Pair(numbers.index(draw + 1), source) if draw + 1 in numbers else None


def _in_turn(items: list[int], count: int) -> list[Pair]:
    return [Pair(items[source % len(items)], source, source // len(items)) for source in range(count)]


def _draws(noise: Tensor, seed: int, last: int) -> list[int | None]:
    """Which draw from `seed` each row of `noise` is, up to the `last`."""

    def fingerprint(row: Tensor) -> tuple[float, ...]:
        return tuple(row.flatten()[:FINGERPRINT].to(noise.dtype).tolist())

    found: dict[tuple[float, ...], int | None] = dict.fromkeys(map(fingerprint, noise))
    generator, left = torch.Generator().manual_seed(seed), len(found)
    for index in range(last + 1):
        if (drawn := fingerprint(torch.randn(noise.shape[1:], generator=generator))) in found:
            found[drawn], left = index, left - 1
            if not left:
                break
    return [found[fingerprint(row)] for row in noise]
