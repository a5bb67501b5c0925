"""The style source behind the Align Batch node: the first picture of the batch, recorded as it is made."""

from typing import Any

from torch import Tensor

from ...align.bank import Mix, Part, Recorder
from ...style.settings import BALANCED, Effect
from ..families.table import adapter_for
from ..sets.passes import Call, Pass
from . import job, taps


def usual_preset(model: Any) -> str:
    return adapter_for(model, BALANCED).batch_preset


def align(model: Any, effect: Effect) -> Any:
    """A clone of `model` in whose batches every picture takes the style of the first."""
    return job.attach(model, effect, FromBatch)


class FromBatch:
    first_alone = True

    def __init__(self, run: job.Run) -> None:
        self.run, self.settings = run, run.effect.settings
        self.mixes: dict[Any, Mix] = {}

    def memory(self) -> float:
        return 2 * 2 * self.run.adapter.numbers_per_pixel * self.run.pixels

    def prepare(self, sigmas: list[float]) -> None:
        """Nothing can be recorded ahead."""

    def begin(self, sigma: float, negatives: list[bool]) -> None:
        self.mixes.clear()

    def tap(self, call: Call, part: Pass) -> taps.Tap | None:
        if call.items == 1:  # the first picture is always as it would be unstyled
            return None
        chunks = tuple(call.chunks[part.chunks])
        if part.items.start > 0:
            if chunks not in self.mixes:
                raise ValueError("Align Batch cannot run these `prompts` in order. Give them about the same length.")
            return taps.Styling(self.mixes[chunks], tuple(range(len(chunks))), self.run.adapter.roles)
        recorder = Recorder(self.run.adapter.roles, quota=self.settings.token_budget)
        self.mixes[chunks] = Mix([Part(recorder.recording)], self.run.effect)
        return taps.Recording(recorder)

    def colour(self, means: Tensor) -> Tensor:
        return means[:1]
