"""Moving the statistics of features and latents towards a reference's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce

import torch
from torch import Tensor


@dataclass(frozen=True)
class Moments:
    """Mean and deviation, with a row per group of the batch."""

    mean: Tensor
    std: Tensor

    def map(self, change: Callable[[Tensor], Tensor]) -> "Moments":
        return Moments(change(self.mean), change(self.std))


def std_mean(x: Tensor, axis: int, correction: int) -> tuple[Tensor, Tensor]:
    """With `axis` kept. PyTorch's is one kernel on a GPU, but on a CPU it is far slower along a middle axis."""
    if x.device.type != "cpu":
        return torch.std_mean(x, axis, keepdim=True, correction=correction)
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    mean = wide.mean(axis, keepdim=True)
    variance = (wide - mean).square_().sum(axis, keepdim=True) / (x.shape[axis] - correction)
    return variance.sqrt().to(x.dtype), mean.to(x.dtype)


def token_moments(x: Tensor, epsilon: float) -> Moments:
    """`x` is [batch, tokens, ...]; the result is [batch, 1, ...]."""
    std, mean = std_mean(x, 1, correction=int(x.shape[1] > 1))
    return Moments(mean, _at_least(std, epsilon))


def _centred(x: Tensor, epsilon: float, where: Tensor | None) -> tuple[Tensor, Moments]:
    """`x` without its mean, and its moments. `where`, [batch or 1, tokens], weighs the tokens and adds up to 1."""
    if where is None:
        moments = token_moments(x, epsilon)
        return x - moments.mean, moments
    mean = (where[:, None] @ x.flatten(2)).unflatten(2, x.shape[2:])
    centred, roots = x - mean, where.sqrt().view(*where.shape, *[1] * (x.ndim - 2))
    return centred, Moments(mean, _at_least(torch.linalg.vector_norm(centred * roots, dim=1, keepdim=True), epsilon))


def _at_least(std: Tensor, epsilon: float) -> Tensor:
    """sqrt(variance + epsilon) as a hypotenuse: the variance itself overflows fp16."""
    return torch.hypot(std, _constant(epsilon**0.5, std.device, std.dtype))


def length(x: Tensor, axis: int) -> Tensor:
    """In fp32, where the squares cannot overflow, and with no copy of `x` in that precision."""
    return torch.linalg.vector_norm(x, dim=axis, keepdim=True, dtype=torch.promote_types(x.dtype, torch.float32))


@cache
def _constant(value: float, device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.tensor(value, device=device, dtype=dtype)


def weighted_sum(tensors: Sequence[Tensor], weights: Sequence[float]) -> Tensor:
    """Summed in fp32. `weights` add up to 1."""
    if len(tensors) == 1:
        return tensors[0]
    return reduce(torch.add, (x.float() * w for x, w in zip(tensors, weights, strict=True))).to(tensors[0].dtype)


def mix_moments(parts: Sequence[Moments], weights: Sequence[float]) -> Moments:
    return Moments(weighted_sum([p.mean for p in parts], weights), weighted_sum([p.std for p in parts], weights))


def adain(x: Tensor, target: Moments, amount: float | Tensor, epsilon: float, where: Tensor | None = None) -> Tensor:
    """`x` is [batch, tokens, ...] and `target` [groups, 1, ...]; each group is a run of rows of the batch."""
    centred, own = _centred(x, epsilon, where)
    centred = centred.unflatten(0, (len(target.mean), -1))
    own, target = own.map(lambda one: one.unflatten(0, centred.shape[:2])), target.map(lambda one: one[:, None])
    if isinstance(amount, Tensor) or amount != 1:  # part of the way to other moments, which is less work than to move x
        part = amount[:, None] if isinstance(amount, Tensor) else amount
        target = Moments(torch.lerp(own.mean, target.mean, part), torch.lerp(own.std, target.std, part))
    gain = target.std / own.std
    if x.dtype == torch.float16:  # a flat picture's would overflow
        gain.clamp_max_(torch.finfo(x.dtype).max)
    return torch.addcmul(target.mean, centred, gain).flatten(0, 1)


def group_moments(x: Tensor, groups: int, kept: Tensor | None = None) -> Moments:
    """What GroupNorm measures of `x`, [batch, channels, h, w], at the positions `kept`: [batch, groups, 1]."""
    x = x.flatten(2) if kept is None else x.flatten(2)[..., kept]
    std, mean = torch.std_mean(x.reshape(len(x), groups, -1), dim=2, keepdim=True, correction=0)
    return Moments(mean, std)


def append_stand_in(x: Tensor, reference: Moments) -> Tensor:
    """`x` as [batch, channels, positions], followed by filler that has the reference's group statistics.

    A stock GroupNorm on the result pools both, so its weights are never touched.
    """
    pattern = _unit_pattern(round(x.shape[2:].numel() / 2), x.device, x.dtype)
    rows, groups = reference.mean.shape[:2]
    filler = torch.addcmul(reference.mean, reference.std, pattern)[:, None, :, None]
    x = x.reshape(rows, len(x) // rows, groups, x.shape[1] // groups, -1)
    return torch.cat((x, filler.expand(*x.shape[:-1], -1)), -1).flatten(2, 3).flatten(0, 1)


@lru_cache(maxsize=16)
def _unit_pattern(pairs: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Numbers with mean 0 and deviation 1."""
    return torch.tensor([-1.0, 1.0], dtype=dtype).repeat_interleave(pairs).to(device)
