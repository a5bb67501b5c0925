"""Which references attend together, and what each such group lends a layer."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..style.recipes import Recipe
from ..style.references import COLOURS, MARKS, Reference
from .attention import Loan
from .courier import Courier
from .layer import Layer
from .matching import matched_values
from .packing import Packed
from .recording import Recording, laid_over
from .statistics import Moments, weighted_sum

# StyleAligned's remedy for a painting that the model knows by heart.
FAMOUS_KEY_SCALE = 0.5
FAMOUS_SHIFT = -math.log(2)


@dataclass(frozen=True)
class Group:
    """References that share a softmax: their places in the job's list, and their shares of the group's `weight`."""

    members: tuple[int, ...]
    shares: tuple[float, ...]
    weight: float
    famous: float = 0.0
    marks_only: bool = False


def grouped(references: Sequence[Reference], recipe: Recipe) -> list[Group]:
    """Only references that act alike share a softmax: a famous one, for example, would lose its weight among others.

    The weights of each region's groups add up to the same, and all of them to 1.
    """
    members: dict[Hashable, list[int]] = {}
    region_weights: dict[Hashable, float] = {}
    for index, one in enumerate(references):
        if one.take != COLOURS:
            alike = index if recipe.mixing == "separate" else (one.famous, one.take, one.region)
            members.setdefault(alike, []).append(index)
            region_weights[one.region] = region_weights.get(one.region, 0.0) + one.weight
    groups = []
    for indices in members.values():
        first, weights = references[indices[0]], [references[index].weight for index in indices]
        shares = tuple(weight / sum(weights) for weight in weights)
        weight = sum(weights) / region_weights[first.region] / len(region_weights)
        groups.append(Group(tuple(indices), shares, weight, first.famous, first.take == MARKS))
    return groups


@dataclass(frozen=True)
class Lending:
    """How a job's recordings reach the device. Each reference lends at most `quota` tokens to a layer, or all for 0.

    `streamed` loans are too large to stay there, and are fetched for each call.
    """

    quota: int = 0
    streamed: bool = False
    courier: Courier = field(default_factory=Courier)


class Mix:
    """A group's recordings at one noise level, moved to the device layer by layer.

    `rows` picks, for each chunk of the batch, a row of the recordings; a recording with one row serves all.
    """

    def __init__(
        self, group: Group, recordings: Mapping[int, Recording], recipe: Recipe, lending: Lending | None = None
    ) -> None:
        self.group, self._recipe, self._lending = group, recipe, lending or Lending()
        self._recordings = [recordings[member] for member in group.members]
        self._loans: dict[Hashable, Loan] = {}
        self._biases: dict[Hashable, Tensor] = {}

    def loan(self, layer: Layer, rows: tuple[int, ...]) -> Loan:
        device = layer.qkv["q"].device
        if (loan := self._loans.get(slot := (layer.key, layer.grid, rows, device))) is None:
            loan = self._assemble(layer.key, layer.grid, rows, device)
            if not self._lending.streamed:
                self._loans[slot] = loan
        return loan

    def moments(self, place: Hashable, name: str, rows: tuple[int, ...], device: torch.device) -> Moments:
        parts = [recording.moments(place, name) for recording in self._recordings]
        return Moments(*_sent(_pick(weighted_sum(parts, self.group.shares), rows), device).unbind(1))

    def route(self) -> list[list[Tensor]]:
        """For each layer in running order, what its loan will ask the courier for."""
        layers = self._recordings[0].samples if len(self._recordings) == 1 else ()
        return [self._pieces(key)[0] for key in layers]

    def _pieces(self, key: Hashable) -> list[list[Tensor]]:
        """What each member lends a layer."""
        budgets = (math.ceil(self._recipe.token_budget * self.group.weight * share) for share in self.group.shares)
        counts = (min(filter(None, (budget, self._lending.quota)), default=0) for budget in budgets)
        return [recording.by_token(key, count) for recording, count in zip(self._recordings, counts, strict=True)]

    def _assemble(self, key: Hashable, grid: tuple[int, ...], rows: tuple[int, ...], device: torch.device) -> Loan:
        recipe, group, pieces = self._recipe, self.group, self._pieces(key)
        counts = [piece[0].shape[1] for piece in pieces]
        if len(pieces) == 1:
            tokens = self._one_reference(key, pieces[0], grid, rows, device)
            counts = [tokens.shape[1]]
        else:  # joined where the recordings lie, so that the device gets one copy whatever their number
            tokens = _sent(_pick(torch.cat([tokens for (tokens,) in pieces], 1), rows), device)
            if recipe.mixing == "matched":
                tokens[:, :, 1] = matched_values(tokens[:, :, 0], tokens[:, :, 1], counts, group.shares)
        return Loan(
            tokens,
            recipe.key_scale * (1 + (FAMOUS_KEY_SCALE - 1) * group.famous),
            self._bias(tuple(counts), math.prod(grid), device),
            self.moments(key, "adain", rows, device) if recipe.adain_roles else None,
            self.moments(key, "output", rows, device) if recipe.output_adain else None,
        )

    def _one_reference(
        self, key: Hashable, piece: list[Tensor], grid: tuple[int, ...], rows: tuple[int, ...], device: torch.device
    ) -> Tensor:
        parts = [_pick(self._lending.courier.fetch(x, device), rows) for x in piece]
        sample, count = self._recordings[0].samples[key], parts[0].shape[1]
        if self._recipe.on_grid and (places := laid_over(sample, count, grid, device)) is not None:
            parts = [x.index_select(1, places) for x in parts]
        tokens, *steps = parts
        return Packed(tokens, steps[0], self.moments(key, "tokens", rows, device)).unpacked() if steps else tokens

    def _bias(self, counts: tuple[int, ...], own: int, device: torch.device) -> Tensor | None:
        """ln(share x own tokens / count) makes a reference's pull depend on its weight and not on its size."""
        if self._recipe.replaces and len(counts) == 1:  # there is nothing to outweigh
            return None
        # On the grid a bias would widen every head, and the halved keys damp enough.
        shift = self._recipe.shift + (0 if self._recipe.on_grid else FAMOUS_SHIFT * self.group.famous)
        biases = [shift + math.log(share * own / count) for share, count in zip(self.group.shares, counts, strict=True)]
        if not any(biases):
            return None
        if (slot := (counts, own, device)) not in self._biases:
            self._biases[slot] = torch.tensor(biases).repeat_interleave(torch.tensor(counts)).view(-1, 1, 1).to(device)
        return self._biases[slot]


def _pick(x: Tensor, rows: tuple[int, ...]) -> Tensor:
    """One row per entry of `rows`; a view, and a single row, where that serves."""
    if len(x) == 1 or rows == tuple(range(len(x))):
        return x
    return x[rows[0], None] if len(rows) == 1 else torch.stack([x[row] for row in rows])


def _sent(x: Tensor, device: torch.device) -> Tensor:
    """A blocking copy would make Python wait until a CUDA device has done all its earlier work."""
    return x.to(device, non_blocking=device.type == "cuda")
