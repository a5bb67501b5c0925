"""Inversion: the noisy latents from which a denoiser would arrive at a picture."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor


@dataclass(frozen=True)
class Trajectory:
    """Latents at rising sigmas. Steps are straight in sigma, so it is defined at any sigma."""

    sigmas: tuple[float, ...]
    latents: tuple[Tensor, ...]

    def at(self, sigma: float) -> Tensor:
        above = min(max(bisect.bisect_left(self.sigmas, sigma), 1), len(self.sigmas) - 1)
        low, high = self.sigmas[above - 1], self.sigmas[above]
        return torch.lerp(self.latents[above - 1], self.latents[above], (sigma - low) / (high - low))


def invert(
    latent: Tensor,
    sigmas: Sequence[float],
    denoise: Callable[[Tensor, float], Tensor],
    input_scale: Callable[[float], float],
) -> Trajectory:
    """Climbs from the clean `latent` through `sigmas` by DDIM.

    As in StyleAligned, each step asks the network about the next noise level while showing it the current
    latent. `input_scale` is the factor that `denoise` puts on its input at a sigma; undoing it keeps that so.
    """
    levels, latents = (0.0, *sigmas), [latent]
    for low, high in zip(levels, sigmas, strict=False):
        shown = latents[-1] * (input_scale(low) / input_scale(high))
        latents.append(latents[-1] + (shown - denoise(shown, high)) * ((high - low) / high))
    return Trajectory(levels, tuple(latents))


def follow_flow(
    latent: Tensor, noise: Tensor, sigmas: Sequence[float], velocity: Callable[[Tensor, float], Tensor], gamma: float
) -> Trajectory:
    """Climbs from the clean `latent` through `sigmas` along a flow model's velocity, in two half steps each.

    A half step is Heun's, with the velocity at its predicted end reused at the next one's start (FlowTurbo). It then
    keeps `gamma` of that place, and takes the rest from the straight line to `noise`.
    """
    levels, latents = (0.0, *sigmas), [latent]
    x, at_start = latent, velocity(latent, 0.0)
    for low, high in pairwise(levels):
        half = (high - low) / 2
        for sigma in (low + half, high):
            at_end = velocity(x + half * at_start, sigma)
            x = torch.lerp(torch.lerp(latent, noise, sigma), x + half * (at_start + at_end) / 2, gamma)
            at_start = at_end
        latents.append(x)
    return Trajectory(levels, tuple(latents))
