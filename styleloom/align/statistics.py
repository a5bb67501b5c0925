"""Moving the statistics of features and latents towards a reference's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce

import torch
from torch import Tensor

EPSILON = 1e-5


@dataclass(frozen=True)
class Moments:
    """Mean and deviation, with a row per group of the batch."""

    mean: Tensor
    std: Tensor

    def map(self, change: Callable[[Tensor], Tensor]) -> "Moments":
        return Moments(change(self.mean), change(self.std))


def token_moments(x: Tensor) -> Moments:
    """`x` is [batch, tokens, ...]; the result is [batch, 1, ...]. Unbiased, as in StyleAligned."""
    std, mean = torch.std_mean(x, dim=1, keepdim=True, correction=int(x.shape[1] > 1))
    # sqrt(variance + epsilon) as a hypotenuse: the variance itself overflows fp16.
    return Moments(mean, torch.hypot(std, _floor(x.device, x.dtype)))


@cache
def _floor(device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.tensor(EPSILON**0.5, device=device, dtype=dtype)


def weighted_sum(tensors: Sequence[Tensor], weights: Sequence[float]) -> Tensor:
    """Summed in fp32. `weights` add up to 1."""
    if len(tensors) == 1:
        return tensors[0]
    return reduce(torch.add, (x.float() * w for x, w in zip(tensors, weights, strict=True))).to(tensors[0].dtype)


def mix_moments(parts: Sequence[Moments], weights: Sequence[float]) -> Moments:
    return Moments(weighted_sum([p.mean for p in parts], weights), weighted_sum([p.std for p in parts], weights))


def adain(x: Tensor, target: Moments, amount: float = 1.0) -> Tensor:
    """`x` is [batch, tokens, ...] and `target` [groups, 1, ...]; each group is a run of rows of the batch."""
    own = token_moments(x)
    standard = (x - own.mean).div_(own.std).unflatten(0, (len(target.mean), -1))
    moved = torch.addcmul(target.mean[:, None], standard, target.std[:, None]).flatten(0, 1)
    return moved if amount == 1 else torch.lerp(x, moved, amount)


def group_moments(x: Tensor, groups: int, kept: Tensor | None = None) -> Moments:
    """What GroupNorm measures of `x`, [batch, channels, h, w], at the positions `kept`: [batch, groups, 1]."""
    x = x.flatten(2) if kept is None else x.flatten(2)[..., kept]
    std, mean = torch.std_mean(x.reshape(len(x), groups, -1), dim=2, keepdim=True, correction=0)
    return Moments(mean, std)


def append_stand_in(x: Tensor, reference: Moments, pattern: Tensor) -> Tensor:
    """`x` as [batch, channels, positions], followed by filler that has the reference's group statistics.

    A stock GroupNorm on the result pools both, so its weights are never touched. `pattern` has mean 0 and
    deviation 1, and its length is the number of positions that the reference counts for.
    """
    rows, groups = reference.mean.shape[:2]
    filler = torch.addcmul(reference.mean, reference.std, pattern)[:, None, :, None]
    x = x.reshape(rows, len(x) // rows, groups, x.shape[1] // groups, -1)
    return torch.cat((x, filler.expand(*x.shape[:-1], -1)), -1).flatten(2, 3).flatten(0, 1)


def channel_means(latent: Tensor, weights: Tensor | None = None) -> Tensor:
    """`latent` is [batch, channels, ...]; `weights` broadcasts against it and says where to look."""
    axes = tuple(range(2, latent.ndim))
    if weights is None:
        return latent.mean(axes, keepdim=True)
    weights = weights.expand_as(latent)
    return (latent * weights).sum(axes, keepdim=True) / weights.sum(axes, keepdim=True).clamp_min(1e-6)
