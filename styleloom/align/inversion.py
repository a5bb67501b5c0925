"""DDIM inversion: the noisy latents from which a denoiser would arrive at a picture."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Trajectory:
    """Latents at rising sigmas. DDIM steps are straight in sigma, so it is defined at any sigma."""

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
    """Climbs from the clean `latent` through `sigmas`.

    As in StyleAligned, each step asks the network about the next noise level while showing it the current
    latent. `input_scale` is the factor that `denoise` puts on its input at a sigma; undoing it keeps that so.
    """
    levels, latents = (0.0, *sigmas), [latent]
    for low, high in zip(levels, sigmas, strict=False):
        shown = latents[-1] * (input_scale(low) / input_scale(high))
        latents.append(latents[-1] + (shown - denoise(shown, high)) * ((high - low) / high))
    return Trajectory(levels, tuple(latents))
