"""Keys and values in 8 bits, for recordings that would not otherwise fit in RAM."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .statistics import Moments, token_moments

LEVELS = 127  # on each side of zero, in a signed byte
EPSILON = 1e-8  # so that a constant channel is not divided by zero


@dataclass(frozen=True)
class Packed:
    """Each channel is standardised by `moments`, and each head of each token then has a step of its own.

    So neither the few large channels of a transformer's keys nor its few large tokens cost the others their precision.
    """

    codes: Tensor
    steps: Tensor
    moments: Moments

    @staticmethod
    def of(tokens: Tensor) -> "Packed":
        """`tokens` is [rows, tokens, ..., width]."""
        moments = token_moments(tokens, EPSILON)
        standard = (tokens - moments.mean).div_(moments.std)
        largest = torch.linalg.vector_norm(standard, torch.inf, dim=-1, keepdim=True)
        steps = (largest / LEVELS).clamp_min(torch.finfo(tokens.dtype).tiny)
        return Packed(standard.div_(steps).round_().clamp_(-LEVELS, LEVELS).to(torch.int8), steps, moments)

    def unpacked(self) -> Tensor:
        return torch.addcmul(self.moments.mean, self.codes * self.steps, self.moments.std)
