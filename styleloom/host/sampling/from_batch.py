"""The origin behind the Align Batch node: the first picture of the batch, recorded as it is made."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from torch import Tensor

from ...align import colour
from ...align.layer import Tap
from ...align.mix import Group, Mix
from ...align.recording import Recorder, Recording
from ...align.styling import Styling
from ...style.settings import Effect
from ..sets.passes import MAX_ITEMS, Call, Pass
from . import job
from .run import BYTES_PER_NUMBER, Bank, Schedule, Setup, Step, Taps

FIRST = Group(members=(0,), shares=(1.0,), weight=1.0)
CHUNKS = 2  # a positive and a negative


def align(model: Any, effect: Effect) -> Any:
    """A clone of `model` in whose batches every picture takes the style of the first."""
    return job.attach(model, job.StyleWrapper(effect, FromBatch))


class FromBatch:
    first_alone = True
    most_items = MAX_ITEMS

    def __init__(self, setup: Setup, latent: Tensor) -> None:
        self.setup, self.shape = setup, latent.shape

    def memory(self) -> float:
        return BYTES_PER_NUMBER * CHUNKS * self.setup.adapter.numbers_per_pixel * self.setup.pixels(self.shape)

    def bank(self, schedule: Schedule, latent: Tensor) -> "FirstPicture":
        return FirstPicture(self.setup, schedule, alone=self.shape[0] == 1)


class FirstPicture(Bank):
    """Each step writes over the last one's recordings, which so still serve if a cache skips the first picture."""

    def __init__(self, setup: Setup, schedule: Schedule, alone: bool) -> None:
        self.recipe, self.strength, self.schedule, self.alone = setup.recipe, setup.strength, schedule, alone
        self._unstyled = replace(self.recipe, hides_padding=False)
        self._recordings: dict[Hashable, Recording] = {}

    def at(self, step: Step) -> Taps:
        def tap(call: Call, part: Pass) -> Tap | None:
            if self.alone:  # the first picture is always as it would be unstyled
                return None
            slot = tuple(call.chunks)
            if part.items.start == 0:
                recording = self._recordings.setdefault(slot, Recording())
                return Recorder(self._unstyled, quota=self.recipe.token_budget, into=recording)
            if slot not in self._recordings:
                raise ValueError("Align Batch cannot run these `prompts` in order. Give them about the same length.")
            mix, rows = Mix(FIRST, {0: self._recordings[slot]}, self.recipe), tuple(range(len(slot)))
            progress = self.schedule.progress(step.sigma)
            return Styling([mix], rows, self.recipe, progress, self.strength, self.schedule.refining)

        return tap

    def colour_shift(self, denoised: Tensor, drawn: Tensor, undecided: bool) -> Tensor:
        shift = colour.offsets(denoised, colour.Palettes.of([denoised[:1]], [None]), drawn, undecided)
        return shift.view(*denoised.shape[:2], *[1] * (denoised.ndim - 2))
