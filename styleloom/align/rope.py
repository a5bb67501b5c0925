"""Rotary positions: putting them on a picture's tokens, taking them off, and weighing their frequencies."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import torch
from einops import rearrange
from torch import Tensor

from ..style.recipes import Recipe


@dataclass(frozen=True)
class Rotation:
    """Turns each pair of channels. `cos` and `sin` are [tokens or 1, 1, width], and `sin` carries the signs.

    A pair is two neighbouring channels or, with `split_half`, one from each half of the head.
    """

    cos: Tensor
    sin: Tensor
    split_half: bool = False

    @staticmethod
    def of(matrices: Tensor, split_half: bool = False) -> "Rotation":
        """From [tokens, pairs, 2, 2], in the precision of what is to be turned."""
        layout = "token pair part -> token 1 " + ("(part pair)" if split_half else "(pair part)")
        on_diagonal, off_diagonal = (x.diagonal(dim1=-2, dim2=-1) for x in (matrices, matrices.flip(-1)))
        return Rotation(rearrange(on_diagonal, layout), rearrange(off_diagonal, layout), split_half)

    def __call__(self, x: Tensor) -> Tensor:
        """`x` is [batch, tokens, heads, width]."""
        pairs, axis = ((2, -1), -2) if self.split_half else ((-1, 2), -1)
        partners = x.unflatten(-1, pairs).flip(axis).flatten(-2)
        return (x * self.cos).addcmul_(partners, self.sin).to(x.dtype)

    @cached_property
    def inverse(self) -> "Rotation":
        return Rotation(self.cos, -self.sin, self.split_half)

    @cached_property
    def mean(self) -> "Rotation":
        """Fast frequencies cancel in it and slow ones stay, so a key turned by it is found alike from anywhere."""
        return Rotation(self.cos.mean(0, keepdim=True), self.sin.mean(0, keepdim=True), self.split_half)


@lru_cache(maxsize=4)
def band_scales(
    axes: tuple[int, ...], recipe: Recipe, progress: float, device: torch.device, dtype: torch.dtype
) -> Tensor:
    """A factor for each channel of a head: the high scale at an axis's fastest pair, the low one at its slowest.

    `axes` are the axes' widths. Channels count as neighbouring pairs whatever the model's own layout, because the
    published scales for Anima, whose pairs are split, were tuned so.
    """
    high = recipe.high_start + (recipe.high_end - recipe.high_start) * progress
    low = recipe.low_start + (recipe.low_end - recipe.low_start) * progress
    slowness = [torch.linspace(0, 1, width // 2) for width in axes]
    if recipe.flat_first_axis:
        slowness[0].fill_(1)
    return (high + (low - high) * torch.cat(slowness) ** recipe.beta).repeat_interleave(2).to(device, dtype)
