"""Moving a picture's keys and values towards those of the reference laid over it: the Untwisting pack's extensions.

All tensors are [batch, tokens, heads, width], and the reference's may have one row for the whole batch.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .statistics import adain, token_moments

TINY = 1e-6  # the least that is divided by


def ramp(progress: float) -> float:
    """0 at the first and the last step, 1 at the middle one."""
    return 1 - abs(2 * progress - 1)


def aligned_keys(keys: Tensor, reference: Tensor, amount: float) -> Tensor:
    """Each key, `amount` of the way to its projection on the reference's."""
    own, lent = keys.float(), reference.float()
    along = (own * lent).sum(-1, keepdim=True) / lent.square().sum(-1, keepdim=True).clamp_min(TINY)
    return torch.lerp(own, lent * along, amount).to(keys.dtype)


def injected_values(values: Tensor, reference: Tensor, amount: float) -> Tensor:
    """Each value moved to the reference's by `amount` times their cosine, where that is positive."""
    own, lent = values.float(), reference.float()
    likeness = F.cosine_similarity(own, lent, dim=-1, eps=TINY).clamp(0, 1)
    return torch.lerp(own, lent, amount * likeness[..., None]).to(values.dtype)


def normalised_values(values: Tensor, reference: Tensor, amount: float, epsilon: float, where: Tensor | None) -> Tensor:
    """AdaIN on each channel, in proportion to the reference's variance there over the largest in its head."""
    target = token_moments(reference, epsilon)
    variance = (target.std.float().square() - epsilon).clamp_min(0)
    gate = variance / variance.amax(-1, keepdim=True).clamp_min(TINY)
    return adain(values, target, (amount * gate).to(values.dtype), epsilon, where)
