"""What happens at a shared layer or a GroupNorm, whatever the architecture: recording or styling."""

from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor

from ...align.attention import Attend, normalise, shared_attention
from ...align.bank import Mix, Recorder
from ...align.statistics import append_stand_in


@dataclass(frozen=True)
class Site:
    """A self-attention layer in one call, and the grid of the picture's tokens there."""

    key: Hashable
    grid: tuple[int, ...]


class Tap(Protocol):
    @property
    def roles(self) -> tuple[int, ...]:
        """Which of queries (0), keys (1) and values (2) are measured or stored, and so must be free of positions."""

    def attention(self, site: Site, qkv: list[Tensor], attend: Attend) -> Tensor:
        """Tensors are [batch, tokens, heads, width]."""

    def norm(self, number: int, x: Tensor, groups: int) -> Tensor:
        """A GroupNorm's input, with more positions appended if it is to pool them."""


class Recorded(Exception):
    """Ends a pass whose last shared layer is on record."""


@dataclass(frozen=True)
class Recording:
    recorder: Recorder
    last: Hashable | None = None

    @property
    def roles(self) -> tuple[int, ...]:
        return (*self.recorder.roles, 1, 2)

    def attention(self, site: Site, qkv: list[Tensor], attend: Attend) -> Tensor:
        self.recorder.layer(site.key, qkv, site.grid)
        if site.key == self.last:
            raise Recorded
        return attend(*qkv)

    def norm(self, number: int, x: Tensor, groups: int) -> Tensor:
        self.recorder.norm(number, x, groups)
        return x


class Styling:
    """`rows` says which row of the recordings each chunk of the batch reads."""

    def __init__(self, mix: Mix, rows: tuple[int, ...], roles: tuple[int, ...]) -> None:
        self.mix, self.rows, self.roles, self.effect = mix, rows, roles, mix.effect
        self.used = False
        self._patterns: dict[int, Tensor] = {}

    def attention(self, site: Site, qkv: list[Tensor], attend: Attend) -> Tensor:
        self.used = True
        shared = self.mix.layer(site.key, self.rows, qkv[0].shape[1], qkv[0].device)
        q, k, v = normalise(qkv, self.roles, shared.moments, self.effect.amount)
        return shared_attention(q, k, v, shared, attend)

    def norm(self, number: int, x: Tensor, groups: int) -> Tensor:
        pairs = round(x[0, 0].numel() * self.effect.amount / 2)
        if pairs not in self._patterns:
            self._patterns[pairs] = x.new_ones(2, pairs).cumsum(0).mul_(2).sub_(3).flatten()  # -1 and 1
        return append_stand_in(x, self.mix.norm(number, self.rows, x.device), self._patterns[pairs])


@contextmanager
def group_norms(network: torch.nn.Module, tap: Tap) -> Iterator[None]:
    """Routes every GroupNorm through `tap` for one call. The modules are shared, so the hooks never outlive it."""
    shapes: list[torch.Size] = []

    def before(number: int, module: Any, inputs: tuple[Tensor]) -> Tensor:
        shapes.append(inputs[0].shape)
        return tap.norm(number, inputs[0], module.num_groups)

    def after(module: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        shape = shapes.pop()
        return output.flatten(2)[..., : shape[2:].numel()].unflatten(2, shape[2:])

    with ExitStack() as hooks:
        for number, module in enumerate(m for m in network.modules() if isinstance(m, torch.nn.GroupNorm)):
            hooks.enter_context(module.register_forward_pre_hook(partial(before, number)))
            hooks.enter_context(module.register_forward_hook(after))
        yield
