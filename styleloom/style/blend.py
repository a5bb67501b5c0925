"""Weighted means of latents, along a line or along the sphere."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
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


def filled(latent: Tensor, mask: Tensor | None) -> Tensor:
    """With what `mask` keeps mirrored into the rest, so that a masked part has its weight and its marks everywhere."""
    if mask is None:
        return latent
    known, cells = mask.numpy().copy(), np.indices(mask.shape)
    sources, last = cells.copy(), np.array(mask.shape)[:, None, None] - 1
    while not known.all():  # each round about doubles what is known
        distance, nearest = distance_transform_edt(~known, return_indices=True)
        mirrored = (2 * nearest - cells).clip(0, last)
        found = known[tuple(mirrored)]
        origin = np.where(found, mirrored, nearest)
        reached = ~known & (found | (distance <= 1))
        sources[:, reached] = sources[:, origin[0][reached], origin[1][reached]]
        known |= reached
    rows, columns = torch.from_numpy(sources)
    return latent[..., rows, columns]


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
