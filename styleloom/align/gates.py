"""Moving a picture's keys and values towards those of the reference laid over it: the Untwisting pack's extensions.

All tensors are [batch, tokens, heads, width], and the reference's may have one row for the whole batch.
"""

import torch
from torch import Tensor

from .statistics import adain, length, token_moments

TINY = 1e-6  # the least that is divided by


def ramp(progress: float) -> float:
    """0 at the first and the last step, 1 at the middle one."""
    return 1 - abs(2 * progress - 1)


def aligned_keys(keys: Tensor, reference: Tensor, amount: float) -> Tensor:
    """Each key, `amount` of the way to its projection on the reference's."""
    direction = _direction(reference, TINY**0.5)
    return (keys * (1 - amount)).addcmul_(direction, _along(keys, direction).to(keys.dtype), value=amount)


def injected_values(values: Tensor, reference: Tensor, amount: float) -> Tensor:
    """Each value moved to the reference's by `amount` times their cosine, where that is positive."""
    likeness = (_along(values, _direction(reference, TINY)) / length(values, -1).clamp_min(TINY)).clamp(0, 1)
    return torch.lerp(values, reference, (amount * likeness).to(values.dtype))


def normalised_values(values: Tensor, reference: Tensor, amount: float, epsilon: float, where: Tensor | None) -> Tensor:
    """AdaIN on each channel, in proportion to the reference's variance there over the largest in its head."""
    target = token_moments(reference, epsilon)
    variance = (target.std.float().square() - epsilon).clamp_min(0)
    gate = variance / variance.amax(-1, keepdim=True).clamp_min(TINY)
    return adain(values, target, (amount * gate).to(values.dtype), epsilon, where)


def _direction(x: Tensor, shortest: float) -> Tensor:
    """Of length 1, so that a product with it cannot overflow half precision."""
    return x / length(x, -1).clamp(shortest, torch.finfo(x.dtype).max).to(x.dtype)


def _along(x: Tensor, direction: Tensor) -> Tensor:
    return (x * direction).sum(-1, keepdim=True, dtype=torch.promote_types(x.dtype, torch.float32))
