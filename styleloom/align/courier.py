"""Bringing recordings from RAM to the device a little before they are needed, and no more of them than that."""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

AHEAD_BYTES = 128 * 2**20  # four layers of a transformer, or two whole steps of SDXL


class Courier:
    """On CUDA the copies have a stream of their own, and so run beside the model. Elsewhere they only come early."""

    def __init__(self) -> None:
        self._route: Sequence[Tensor] = ()
        self._places: dict[Hashable, int] = {}
        self._coming: dict[Hashable, tuple[Tensor, Tensor, Any]] = {}  # each source, its copy, and the copy's end

    def expect(self, route: Sequence[Tensor]) -> None:
        """What will be asked for, in that order."""
        self._route, self._places = route, {_key(x): place for place, x in enumerate(route)}

    def fetch(self, x: Tensor, device: torch.device) -> Tensor:
        if x.device == device:
            return x
        _, copy, end = self._coming.pop(_key(x)) if _key(x) in self._coming else self._send(x, device)
        if (place := self._places.get(_key(x))) is not None:
            self._send_ahead(place + 1, device)
        if end is not None:
            torch.cuda.current_stream(device).wait_event(end)
            copy.record_stream(torch.cuda.current_stream(device))  # or its memory could be reused while it is read
        return copy

    def _send_ahead(self, first: int, device: torch.device) -> None:
        wanted: dict[Hashable, Tensor] = {}
        size = 0
        for x in self._route[first:]:
            if (size := size + x.nbytes) > AHEAD_BYTES and wanted:
                break
            wanted[_key(x)] = x
        self._coming = {key: self._coming.get(key) or self._send(x, device) for key, x in wanted.items()}

    def _send(self, x: Tensor, device: torch.device) -> tuple[Tensor, Tensor, Any]:
        if device.type != "cuda":
            return x, x.to(device), None
        with torch.cuda.stream(stream := _stream_of(device)):
            return x, x.to(device, non_blocking=True), stream.record_event()


@cache
def _stream_of(device: torch.device) -> Any:
    """One for all jobs, since PyTorch keeps freed memory apart for each stream."""
    return torch.cuda.Stream(device)


def _key(x: Tensor) -> Hashable:
    """The same for equal views of one tensor."""
    return x.data_ptr(), x.shape
