"""Making sure, in a job's first model call, that the shared layers are reached at all."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor

from ...align.layer import Around, Layer, Tap
from ..families.adapter import BypassedError


class Witness:
    """Later calls are not watched, because caches and skip-layer guidance may leave the layers out with good reason."""

    def __init__(self) -> None:
        self._satisfied = False

    @contextmanager
    def watching(self, tap: Tap | None) -> Iterator[Tap | None]:
        """The tap for one model call, in place of `tap`."""
        if self._satisfied:
            yield tap
            return
        yield (watched := _Watched(tap or Tap()))
        if not watched.reached:
            raise BypassedError
        self._satisfied = True


class _Watched(Around):
    reached = False

    def attention(self, layer: Layer) -> Tensor:
        self.reached = True
        return super().attention(layer)
