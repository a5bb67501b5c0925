"""Colour correction over the steps of one job."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .run import Schedule, Setup

SETTLED = 0.75  # the place in the noise schedule after which a new picture's colours no longer change
UNDECIDED = 5.0  # with more noise than this for each unit of signal, a latent does not show its colours

Shift = Callable[[Tensor, Tensor, bool], Tensor]
"""What takes a prediction's colours to the style's, given the part being drawn and whether they are undecided."""


@dataclass(frozen=True)
class Calibration:
    """`mask` is the sampler's noise mask. With `spares_first`, the first picture of the batch stays as it is."""

    setup: Setup
    schedule: Schedule
    shift: Shift
    mask: Tensor | None
    spares_first: bool

    def __call__(self, executor: Any, x: Tensor, sigmas: Tensor, *rest: Any, **named: Any) -> Tensor:
        """Wraps the guided prediction."""
        denoised, sigma = executor(x, sigmas, *rest, **named), float(sigmas[0])
        if not self._pull or not self.schedule.acts(sigma) or sigma < self._settled:
            return denoised
        drawn = x.new_ones(1, 1, *x.shape[-2:]) if self.mask is None else self.mask.flatten(1, -3)[:, :1]
        shift = self.shift(denoised, drawn, _noise_ratio(self.setup.sampling, sigma) > UNDECIDED)
        if self.spares_first:
            shift[0] = 0
        return denoised.add(shift, alpha=self._pull)

    @cached_property
    def _settled(self) -> float:
        return float(self.setup.sampling.percent_to_sigma(SETTLED))

    @cached_property
    def _pull(self) -> float:
        """The part of the way that each step goes.

        Steps compound: one that takes away a part f of the noise keeps f of its correction, and the next starts from
        there. So a pull p leaves exp(-p x sum of f) of the way, which is to be 1 - strength.
        """
        strength, sampling = self.setup.strength, self.setup.sampling
        full = self.setup.calibration * (1 - self.schedule.refining)
        if strength >= 1:
            return full
        removed = sum(
            1 - _noise_ratio(sampling, low) / _noise_ratio(sampling, high)
            for high, low in pairwise(self.schedule.sigmas)
            if high > low and high >= self._settled and self.schedule.acts(high)
        )
        return full * min(1.0, -math.log(1 - strength) / max(removed, 1.0))


def _noise_ratio(sampling: Any, sigma: float) -> float:
    """Noise over signal in a latent at `sigma`, whichever way the model mixes them."""
    signal = float(sampling.noise_scaling(torch.tensor(sigma), torch.zeros(1), torch.ones(1)))
    return sigma / signal if signal > 0 else math.inf
