"""The origin behind the Align Batch node: the first picture of the batch, recorded as it is made."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from torch import Tensor

from ...align import colour
from ...align.layer import Tap
from ...align.mix import Group, Lending, Mix
from ...align.recording import Recorder, Recording
from ...align.styling import Styling
from ...style.settings import Effect
from ..sets.drawing import LED
from ..sets.passes import MAX_ITEMS, Call
from . import job
from .run import Bank, Schedule, Setup, Step, Taps
from .storage import Storage

FIRST = Group(members=(0,), shares=(1.0,), weight=1.0)
CHUNKS = 2  # a positive and a negative


def align(model: Any, effect: Effect) -> Any:
    """A clone of `model` in whose batches every picture takes the style of the first."""
    aligned = job.attach(model, job.StyleWrapper(effect, FromBatch))
    if aligned is not model:
        aligned.model_options[LED] = True
    return aligned


class FromBatch:
    first_alone = True
    most_items = MAX_ITEMS

    def __init__(self, setup: Setup, latent: Tensor) -> None:
        self.setup, self.shape = setup, latent.shape
        self.storage = Storage.of(setup, setup.pixels(latent.shape), 1, CHUNKS)

    def memory(self) -> float:
        return self.storage.device_bytes

    def bank(self, schedule: Schedule, latent: Tensor) -> "FirstPicture":
        return FirstPicture(self.setup, schedule, self.shape[0] == 1, self.storage.streamed)


class FirstPicture(Bank):
    """Each step writes over the last one's recordings, which so still serve if a cache skips the first picture."""

    def __init__(self, setup: Setup, schedule: Schedule, alone: bool, streamed: bool) -> None:
        self.recipe, self.strength, self.schedule, self.alone = setup.recipe, setup.strength, schedule, alone
        self._lending = Lending(streamed=streamed)
        self._unstyled = replace(self.recipe, hides_padding=False)
        self._recordings: dict[Hashable, tuple[Recording, int]] = {}  # and the row there, for each chunk's entry

    def at(self, step: Step) -> Taps:
        def tap(call: Call, items: list[int]) -> Tap | None:
            if self.alone:  # the first picture is always as it would be unstyled
                return None
            slots = list(zip(call.chunks, call.entries, strict=True))
            if items == [0]:
                budget, to_ram = self.recipe.token_budget, self._lending.streamed
                recorder = Recorder(self._unstyled, quota=budget, into=self._last_of(slots), to_ram=to_ram)
                self._recordings |= {slot: (recorder.recording, row) for row, slot in enumerate(slots)}
                return recorder
            recording, rows = self._joined(slots)
            mix = Mix(FIRST, {0: recording}, self.recipe, self._lending)
            self._lending.courier.expect([x for layer in mix.route() for x in layer])
            progress = self.schedule.progress(step.sigma)
            return Styling([mix], rows, self.recipe, progress, self.strength, self.schedule.refining)

        return tap

    def _last_of(self, slots: Sequence[Hashable]) -> Recording | None:
        """The recording that an earlier step made of just these chunks."""
        recording, _ = self._recordings.get(slots[0], (None, 0))
        holds = [slot for slot, (other, _) in self._recordings.items() if other is recording]
        return recording if holds == list(slots) else None

    def _joined(self, slots: Sequence[Hashable]) -> tuple[Recording, tuple[int, ...]]:
        """The host joins a positive and a negative of like length, so it may have split the first picture's."""
        found = [self._recordings[slot] for slot in slots]
        if all(recording is found[0][0] for recording, _ in found):
            return found[0][0], tuple(row for _, row in found)
        return reduce(Recording.followed_by, (one.rows(row, 1) for one, row in found)), tuple(range(len(slots)))

    def colour_shift(self, denoised: Tensor, drawn: Tensor, undecided: bool) -> Tensor:
        shift = colour.offsets(denoised, colour.Palettes.of([denoised[:1]], [None]), drawn, undecided)
        return shift.view(*denoised.shape[:2], *[1] * (denoised.ndim - 2))
