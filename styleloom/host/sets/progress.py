"""Several runs of a sampler as one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor


class Progress:
    """Tells the host's callback, which serves the progress bar and nodes that keep the last prediction."""

    def __init__(self, callback: Callable[..., Any] | None, runs: int) -> None:
        self._callback, self._runs = callback, runs
        self._last: dict[int, tuple[Tensor, Tensor, int]] = {}

    def of_run(self, run: int) -> Callable[..., Any] | None:
        return self._callback and partial(self._step, run)

    def _step(self, run: int, step: int, denoised: Tensor, x: Tensor, steps: int) -> None:
        assert self._callback
        self._last[run] = denoised[-1:], x[-1:], steps * self._runs
        self._callback(run * steps + step, denoised[-1:], x[-1:], steps * self._runs)

    def finish(self) -> None:
        if self._callback and self._last:
            denoised, x, totals = zip(*self._last.values(), strict=True)
            self._callback(totals[-1] - 1, torch.cat(denoised), torch.cat(x), totals[-1])
