"""The references' recordings for each step of a job: from the cache, or made a few steps at a time."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from ...align.mix import Group, Lending, Mix
from ...align.recording import Recording
from ..cache import CACHE
from .reference_pass import ReferencePass
from .run import Schedule, Setup


class Supply:
    """`passes` are by each reference's place in the job's list. A recipe with levels records at their middles."""

    def __init__(
        self, setup: Setup, schedule: Schedule, groups: Sequence[Group], passes: Mapping[int, ReferencePass]
    ) -> None:
        self._recipe, self._sampling, self._groups, self._passes = setup.recipe, setup.sampling, groups, passes
        self._planned = [sigma for sigma in schedule.steps if schedule.acts(sigma)]
        if self._recipe.levels:
            self._levels = range(self._level(max(schedule.reached)), self._level(min(schedule.reached)) + 1)
            self._planned = list(map(self._middle, self._levels))
        self._lending = next((Lending(one.storage.quota, one.storage.streamed) for one in passes.values()), Lending())
        self._began = CACHE.now()
        self._early: dict[tuple[int, float], Recording] = {}  # made with an earlier step's, and not yet used
        self._current: tuple[float, list[Mix]] | None = None
        for one in passes.values():
            one.claim(self._planned)

    def mixes(self, sigma: float) -> list[Mix]:
        if self._recipe.levels:
            sigma = self._middle(min(max(self._level(sigma), self._levels[0]), self._levels[-1]))
        if self._current is None or self._current[0] != sigma:
            self._current = None  # first, so that the device never has more than one level
            self._current = sigma, self._mixed({index: self._recording(index, sigma) for index in self._passes})
            self._announce(self._current[1], sigma)
        return self._current[1]

    def _mixed(self, recordings: Mapping[int, Recording]) -> list[Mix]:
        return [Mix(group, recordings, self._recipe, self._lending) for group in self._groups]

    def _ready(self, index: int, sigma: float) -> Recording | None:
        return self._early.get((index, sigma)) or self._passes[index].found(sigma)

    def _recording(self, index: int, sigma: float) -> Recording:
        if (recording := self._ready(index, sigma)) is None:
            one, sigmas = self._passes[index], [sigma]
            if sigma in self._planned:  # one small pass costs a GPU as much as four, so the next steps come along
                place, count = self._planned.index(sigma), one.sigmas_per_pass
                later = self._planned[place + 1 : (place // count + 1) * count]
                sigmas += [other for other in later if self._ready(index, other) is None]
            recording, *others = one.record(sigmas, self._began)
            self._early |= {(index, other): made for other, made in zip(sigmas[1:], others, strict=True)}
        self._early.pop((index, sigma), None)
        return recording

    def _announce(self, mixes: list[Mix], sigma: float) -> None:
        """Tells the courier of this step, and of the next if that is recorded. A level stays for many steps."""
        steps = [mixes]
        if not self._recipe.levels and (following := next((one for one in self._planned if one < sigma), None)):
            ready = {index: found for index in self._passes if (found := self._ready(index, following))}
            steps += [self._mixed(ready)] if len(ready) == len(self._passes) else []
        by_layer = (layer for step in steps for layer in zip_longest(*(mix.route() for mix in step), fillvalue=()))
        self._lending.courier.expect([x for layer in by_layer for piece in layer for x in piece])

    def _level(self, sigma: float) -> int:
        """The level that serves `sigma`: its own, or the first at which a noised reference is legible."""
        recipe = self._recipe
        own = sum(sigma < self._sampling.percent_to_sigma(level / recipe.levels) for level in range(1, recipe.levels))
        return max(own, int(recipe.levels * recipe.first_level) if "noise" in recipe.source else 0)

    def _middle(self, level: int) -> float:
        return float(self._sampling.percent_to_sigma((level + 0.5) / self._recipe.levels))
