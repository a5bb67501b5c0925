"""Weighted means of latents, along a line or along the sphere."""

from collections.abc import Sequence

import torch
from torch import Tensor

METHODS = ("linear", "slerp")
OPPOSITE = -0.9995  # below this cosine no one great circle joins two directions


def blend(latents: Sequence[Tensor], weights: Sequence[float], method: str) -> Tensor:
    """The latents have one shape, and the weights add up to 1."""
    stacked = torch.stack(list(latents)).cpu().double()
    shares = torch.tensor(weights, dtype=torch.float64)
    if method == "slerp":
        shares = _spherical(stacked.flatten(1), shares)
    return torch.tensordot(shares, stacked, 1).to(latents[0])


def _spherical(vectors: Tensor, weights: Tensor) -> Tensor:
    """Coefficients of the weighted mean of the directions on the sphere, or `weights` where there is no such mean.

    For two vectors they are SLERP's sin((1 - t) w) / sin w and sin(t w) / sin w. For more, unlike a fold of
    pairwise SLERPs, they do not depend on the order. The search runs on the cosines alone.
    """
    norms = vectors.norm(dim=1)
    if weights.max() == 1 or not norms.all():
        return weights
    cosines = vectors @ vectors.T / norms / norms[:, None]
    if weights @ cosines @ weights < 1e-8:
        return weights
    mean = weights
    for _ in range(200):
        mean = mean / (mean @ cosines @ mean).sqrt()
        along = (cosines @ mean).clamp(-1, 1)
        if along[weights > 0].min() < OPPOSITE:
            return weights
        pull = weights / torch.sinc(along.clamp_min(OPPOSITE).acos() / torch.pi)
        step = pull - (pull @ along) * mean  # the weighted sum of the arcs to each direction
        if step.abs().max() < 1e-10:
            break
        mean = mean + step
    return mean
