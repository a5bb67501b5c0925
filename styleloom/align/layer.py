"""One self-attention layer in one call of a denoiser, whatever the architecture."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .rope import Rotation

Attend = Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]
"""Plain attention under a mask. Queries, keys, values and the result are [batch, tokens, heads, width]."""

Roles = dict[str, Tensor]
"""Queries, keys and values under "q", "k" and "v"."""


@dataclass(frozen=True)
class Layer:
    """`qkv` and `mask` cover the whole sequence, in which `picture` is the run of tokens that lie on `grid`.

    A `grid` of one axis is a tile's count of tokens. Queries and keys already have their `rotation`. `axes` are the
    widths that its axes take of a head.
    """

    key: Hashable
    qkv: Roles
    grid: tuple[int, ...]
    picture: slice
    attend: Attend
    mask: Tensor | None = None
    rotation: Rotation | None = None
    axes: tuple[int, ...] = ()

    @cached_property
    def plain(self) -> Tensor:
        """What the layer gives with no style."""
        return self.attend(self.qkv["q"], self.qkv["k"], self.qkv["v"], self.mask)

    def whole_grid(self, needed_by: str) -> tuple[int, ...]:
        """The grid, for work that needs each row of the batch to be a whole picture."""
        if len(self.grid) != 2:
            raise ValueError(
                f"Another node cuts self-attention into tiles, as HyperTile does, and {needed_by} needs whole "
                "pictures. Remove that node."
            )
        return self.grid

    def own(self, role: str) -> Tensor:
        """The picture's queries, keys or values."""
        return self.qkv[role][:, self.picture]

    def stacked(self, roles: str, rotated: bool) -> Tensor:
        """Some of "qkv" as [batch, tokens, roles, heads, width], on which one kernel does the work of several."""
        x = self.own(roles)[:, :, None] if len(roles) == 1 else torch.stack(list(map(self.own, roles)), 2)
        return x if rotated or self.rotation is None else _turned(self.rotation.inverse, roles, x)

    def rotated(self, roles: str, x: Tensor) -> Tensor:
        """Undoes `stacked(roles, rotated=False)`."""
        return x if self.rotation is None else _turned(self.rotation, roles, x)

    def around(self, x: Tensor, axis: int = 1) -> tuple[Tensor, Tensor]:
        """What `x` has before and after the picture."""
        before, _, after = x.tensor_split((self.picture.start, self.picture.stop), axis)
        return before, after


def _turned(rotation: Rotation, roles: str, x: Tensor) -> Tensor:
    """Values have no positions."""
    count = len(roles.removesuffix("v"))
    turned = rotation(x[:, :, :count].flatten(2, 3)).unflatten(2, (count, x.shape[3]))
    return turned if count == len(roles) else torch.cat((turned, x[:, :, count:]), 2)


class Tap:
    """Takes the place of the shared layers, to record there or to style. This one changes nothing."""

    @property
    def hidden_padding(self) -> float:
        """The share of a prompt's padding tokens that nothing is to attend to."""
        return 0.0

    @property
    def takes_norms(self) -> bool:
        """Whether GroupNorms are to go through `norm`."""
        return False

    def attention(self, layer: Layer) -> Tensor:
        return layer.plain

    def norm(self, number: int, x: Tensor, groups: int) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """What a GroupNorm is to see in place of `x`, and what turns its result into the one for `x`."""
        return x, lambda normalised: normalised


class Around(Tap):
    """Leaves all to an `inner` tap, for subclasses that change one thing."""

    def __init__(self, inner: Tap) -> None:
        self.inner = inner

    @property
    def hidden_padding(self) -> float:
        return self.inner.hidden_padding

    @property
    def takes_norms(self) -> bool:
        return self.inner.takes_norms

    def attention(self, layer: Layer) -> Tensor:
        return self.inner.attention(layer)

    def norm(self, number: int, x: Tensor, groups: int) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        return self.inner.norm(number, x, groups)
