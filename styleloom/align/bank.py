"""What a reference leaves behind in the denoiser, and the weighted mix of several such recordings."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..style.pictures import cells_kept
from ..style.settings import Effect
from .attention import Shared
from .matching import matched_values
from .statistics import Moments, group_moments, mix_moments, token_moments

FAMOUS_KEY_SCALE = 0.5


@dataclass(frozen=True)
class Features:
    """One reference at one layer, shaped like `Shared`."""

    tokens: Tensor
    moments: Moments


@dataclass
class Recording:
    """One reference's features by layer, and its GroupNorm statistics by module."""

    layers: dict[Hashable, Features] = field(default_factory=dict)
    norms: dict[int, Moments] = field(default_factory=dict)

    def map(self, change: Callable[[Tensor], Tensor]) -> "Recording":
        return Recording(
            {key: Features(change(f.tokens), f.moments.map(change)) for key, f in self.layers.items()},
            {key: moments.map(change) for key, moments in self.norms.items()},
        )

    def followed_by(self, other: "Recording") -> "Recording":
        """Both recordings' rows."""

        def both(first: Moments, second: Moments) -> Moments:
            return Moments(torch.cat((first.mean, second.mean)), torch.cat((first.std, second.std)))

        layers = {
            key: Features(
                torch.cat((own.tokens, other.layers[key].tokens)), both(own.moments, other.layers[key].moments)
            )
            for key, own in self.layers.items()
        }
        return Recording(layers, {key: both(own, other.norms[key]) for key, own in self.norms.items()})

    def rows(self, start: int, count: int) -> "Recording":
        return self.map(lambda x: x[start : start + count])


class Recorder:
    """Fills a recording from the part of a picture inside `mask`, with at most `quota` tokens in each layer.

    Under a quota the tokens are shuffled, so that any prefix is a fair sample. A quota of 0 keeps them all.
    """

    def __init__(self, roles: tuple[int, ...], mask: Tensor | None = None, quota: int = 0) -> None:
        self.recording = Recording()
        self.roles, self._mask, self._quota = roles, mask, quota
        self._orders: dict[tuple[int, ...], Tensor] = {}

    def layer(self, key: Hashable, qkv: Sequence[Tensor], grid: tuple[int, ...]) -> None:
        """Each of `qkv` is [batch, cells of the grid, heads, width]."""
        order = self._order(grid, qkv[0].device)
        if order is not None:
            qkv = [x.index_select(1, order) for x in qkv]
        tokens = torch.stack([x[:, : self._quota or None] for x in qkv[1:]], 2)
        # With no role chosen nothing reads the moments, and two tokens' keep the shapes regular.
        measured = torch.stack([qkv[role] for role in self.roles], 2) if self.roles else tokens[:, :2]
        self.recording.layers[key] = Features(tokens, token_moments(measured))

    def norm(self, number: int, x: Tensor, groups: int) -> None:
        kept = None if self._mask is None else self._order(tuple(x.shape[2:]), x.device)
        self.recording.norms[number] = group_moments(x, groups, kept)

    def _order(self, grid: tuple[int, ...], device: torch.device) -> Tensor | None:
        if self._mask is None and not self._quota:
            return None
        if grid not in self._orders:
            order = torch.randperm(math.prod(grid), generator=torch.Generator().manual_seed(0))
            if self._mask is not None:
                order = order[cells_kept(self._mask, grid).flatten()[order]]
            self._orders[grid] = order.to(device)
        return self._orders[grid]


@dataclass(frozen=True)
class Part:
    """A recording with its share of the total weight. `famous` (0 to 1) damps it."""

    recording: Recording
    weight: float = 1.0
    famous: float = 0.0


class Mix:
    """The references at one noise level, moved to the device layer by layer and kept there while it lives.

    A reference's tokens are biased by ln(weight / count), so its pull depends on its weight and not on its size.
    `rows` picks, for each chunk of the batch, a row of the recordings; a recording with one row serves all.
    If `matched`, several references also mix their values, in proportion to that pull.
    """

    def __init__(self, parts: Sequence[Part], effect: Effect, matched: bool = False) -> None:
        self.parts, self.effect, self._matched = parts, effect, matched and len(parts) > 1
        self._weights = [part.weight for part in parts]
        self._layers: dict[Hashable, Shared] = {}
        self._vectors: dict[Hashable, Tensor] = {}

    def layer(self, key: Hashable, rows: tuple[int, ...], own: int, device: torch.device) -> Shared:
        """For a picture that has `own` tokens at this layer."""
        if (key, rows, own, device) not in self._layers:
            self._layers[key, rows, own, device] = self._assemble(key, rows, own, device)
        return self._layers[key, rows, own, device]

    def norm(self, number: int, rows: tuple[int, ...], device: torch.device) -> Moments:
        return self._moments([part.recording.norms[number] for part in self.parts], rows, device)

    def _moments(self, parts: Sequence[Moments], rows: tuple[int, ...], device: torch.device) -> Moments:
        return mix_moments(parts, self._weights).map(lambda x: _pick(x, rows).to(device))

    def _assemble(self, key: Hashable, rows: tuple[int, ...], own: int, device: torch.device) -> Shared:
        """Joined where the recordings lie, so that the device gets one copy whatever their number."""
        settings, strength = self.effect.settings, self.effect.strength
        features = [part.recording.layers[key] for part in self.parts]
        pieces, scales, biases, pulls = [], [], [], []
        for part, found in zip(self.parts, features, strict=True):
            pieces.append(found.tokens[:, : math.ceil(settings.token_budget * part.weight) or None])
            count = pieces[-1].shape[1]
            scales.append((settings.key_scale + (FAMOUS_KEY_SCALE - settings.key_scale) * part.famous, count))
            shift = settings.shift * strength * (1 - part.famous)
            biases.append((shift + math.log(strength * part.weight * own / count), count))
            pulls.append(shift + math.log(part.weight))
        tokens = _pick(pieces[0] if len(pieces) == 1 else torch.cat(pieces, 1), rows).to(device)
        if self._matched:
            counts, shares = [piece.shape[1] for piece in pieces], torch.tensor(pulls).softmax(0).tolist()
            tokens[:, :, 1] = matched_values(tokens[:, :, 0], tokens[:, :, 1], counts, shares)
        if (scale := self._per_token(tuple(scales), 1, device)) is not None:
            tokens = tokens.clone()
            tokens[:, :, 0].mul_(scale)
        moments = self._moments([found.moments for found in features], rows, device)
        return Shared(tokens, moments, self._per_token(tuple(biases), 0, device))

    def _per_token(self, runs: tuple[tuple[float, int], ...], neutral: float, device: torch.device) -> Tensor | None:
        """[tokens, 1, 1] from runs of (value, count), or None if it would change nothing."""
        if all(value == neutral for value, _ in runs):
            return None
        if (runs, device) not in self._vectors:
            self._vectors[runs, device] = torch.cat(
                [torch.full((count, 1, 1), float(value)) for value, count in runs]
            ).to(device)
        return self._vectors[runs, device]


def _pick(x: Tensor, rows: tuple[int, ...]) -> Tensor:
    """One row per entry of `rows`; a view, and a single row, where that serves."""
    if len(x) == 1 or rows == tuple(range(len(x))):
        return x
    return x[rows[0], None] if len(rows) == 1 else torch.stack([x[row] for row in rows])
