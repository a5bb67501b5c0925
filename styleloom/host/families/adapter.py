"""What the sampling core needs of an architecture."""

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from ...align.layer import Tap
from ..sets.passes import Call


class Adapter(Protocol):
    """The geometry of one network under one recipe."""

    layers: Sequence[Hashable]  # those that share, in running order
    numbers_per_token: int  # keys and values, over all those layers
    numbers_per_pixel: float
    rows_per_recording: int  # how many fit in a pass beside the model

    def check(self, options: dict[str, Any]) -> None:
        """Refuses transformer options under which the layers cannot be reached."""

    def tapped(self, network: Any, tap: Tap, call: Call) -> AbstractContextManager[dict[str, Any]]:
        """The transformer options under which one call of `network` runs through `tap`."""

    def blocks(self, network: Any) -> list[Any]:
        """The modules that do nearly all of the work, to compile one by one."""


class Geometry(Protocol):
    """How a family's networks are built."""

    def adapter(self, network: Any, layers: str, latent_scale: int) -> Adapter | None:
        """None if `network` is not built so."""


class BypassedError(RuntimeError):
    def __init__(self) -> None:
        super().__init__(
            "Another node bypasses this model's self-attention, so the style cannot act. WaveSpeed's "
            "First Block Cache does that. Remove that node; ComfyUI's own EasyCache works."
        )
