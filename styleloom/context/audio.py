"""Recordings as short mono windows, so that memory does not grow with their length."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np
import torch
from scipy.signal import resample_poly
from torch import Tensor

T = TypeVar("T")
MAX_HOURS = 2  # the whole recording is in RAM
SILENT_PEAK = 10 ** (-60 / 20)  # -60 dB of full scale
SHORTEST_SECONDS = 0.1  # less than a syllable


@dataclass(frozen=True)
class Audio:
    """`waveform` is [clips, channels, samples]. The clips count as one recording, one after another."""

    waveform: Tensor
    rate: int

    def __post_init__(self) -> None:
        if self.seconds > MAX_HOURS * 3600:
            raise ValueError(
                f"`audio` lasts {self.seconds / 3600:.1f} hours, and the limit is {MAX_HOURS}. Trim it, or split it."
            )

    @property
    def seconds(self) -> float:
        return self.waveform.shape[0] * self.waveform.shape[-1] / self.rate

    def windows(self, rate: int, seconds: float, slack: float = 0.0) -> Iterator[np.ndarray]:
        """Pieces of at most `seconds`, resampled to `rate`; silent ones are left out.

        Each piece ends at the quietest moment of its last `slack` seconds, so that no word is cut in two.
        """
        length, common = round(seconds * self.rate), math.gcd(rate, self.rate)
        for clip in self.waveform:
            start = 0
            while clip.shape[1] - start >= SHORTEST_SECONDS * self.rate:
                piece = _mono(clip[:, start : start + length])
                if slack and start + length < clip.shape[1]:
                    piece = piece[: _quietest(piece, round(slack * self.rate), self.rate // 10)]
                start += len(piece)
                if piece.max() - piece.min() > 2 * SILENT_PEAK:
                    yield resample_poly(piece.numpy(), rate // common, self.rate // common).astype(np.float32)


def loud_seconds(window: np.ndarray, rate: int) -> float:
    """How long the window is at least a tenth as loud as at its loudest."""
    levels = torch.from_numpy(window).unfold(0, min(len(window), rate // 10), rate // 10).std(1)
    return int((levels > levels.max() / 10).sum()) / 10


def halves(window: np.ndarray, rate: int) -> list[np.ndarray]:
    """Cut at the quietest moment of its middle third. A silent half is left out."""
    third = len(window) // 3
    cut = _quietest(torch.from_numpy(window[: 2 * third]), third, rate // 10)
    return [half for half in (window[:cut], window[cut:]) if np.ptp(half) > 2 * SILENT_PEAK]


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def _mono(channels: Tensor) -> Tensor:
    channels = channels.float().cpu().nan_to_num(0, 0, 0)
    mixed, levels = channels.mean(0), torch.linalg.vector_norm(channels, dim=1)
    # A channel wired the wrong way round would cancel the other.
    return mixed if mixed.norm() >= 0.1 * levels.max() else channels[levels.argmax()]


def _quietest(piece: Tensor, span: int, frame: int) -> int:
    first = len(piece) - span
    return first + int(piece[first:].unfold(0, frame, frame).square().sum(1).argmin()) * frame + frame // 2
