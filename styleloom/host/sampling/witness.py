"""Making sure, in a job's first model call, that the shared layers are reached at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from torch import Tensor

from ...align.layer import Layer, Tap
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


class _Watched(Tap):
    def __init__(self, tap: Tap) -> None:
        self.tap, self.reached = tap, False

    @property
    def hidden_padding(self) -> float:
        return self.tap.hidden_padding

    def attention(self, layer: Layer) -> Tensor:
        self.reached = True
        return self.tap.attention(layer)

    def norm(self, number: int, x: Tensor, groups: int) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        return self.tap.norm(number, x, groups)
