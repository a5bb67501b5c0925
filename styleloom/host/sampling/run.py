"""The values that describe one run of a sampler, and the interfaces between its parts."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from ...align.layer import Tap
from ...style.recipes import Recipe
from ...style.settings import Effect
from ..families.adapter import Adapter
from ..families.table import Family, family_of
from ..sets.drawing import Batch
from ..sets.passes import Call

KEY = "styleloom"  # of our wrappers among the host's
BYTES_PER_NUMBER = 2  # models sample in half precision
# The places in the noise schedule at which a pass over a picture begins, at denoise 0.75 and 0.55.
REDRAWN_UNTIL, REFINED_FROM = 0.25, 0.45


@dataclass(frozen=True)
class Setup:
    """A model, and the recipe that the user's settings give on it."""

    patcher: Any
    family: Family
    recipe: Recipe
    adapter: Adapter
    effect: Effect
    batch: Batch | None = None  # which items of a Prompt Set the sampler draws

    @staticmethod
    def of(patcher: Any, effect: Effect, batch: Batch | None = None) -> "Setup":
        family = family_of(patcher)
        recipe = effect.settings.recipe(family.restyle_presets() if effect.restyle else family.presets)
        return Setup(patcher, family, recipe, family.adapter(patcher, recipe), effect, batch)

    @property
    def sampling(self) -> Any:
        return self.patcher.get_model_object("model_sampling")

    @property
    def calibration(self) -> float:
        return self.recipe.calibration * self.effect.colour

    @property
    def strength(self) -> float:
        """That of attention, and of the colour correction. What each leaves undone multiplies, so they share a dial."""
        whole = self.effect.strength
        return whole if whole >= 1 else 1 - (1 - whole) ** (1 / (1 + min(self.calibration, 1.0)))

    def describe(self) -> str:
        """Which recipe runs, for the canvas."""
        settings = self.effect.settings
        headline = f"{settings.preset}: {self.recipe.name} on {self.family.name}, {len(self.adapter.layers)} layers"
        return "\n".join([headline, *settings.describe_changes(self.recipe)])

    def pixels(self, shape: torch.Size) -> int:
        """The area of one picture, from the shape of its latent."""
        return shape[-2:].numel() * self.family.latent_scale**2


@dataclass(frozen=True)
class Schedule:
    """A sampler's falling `sigmas`, and the two between which the style acts.

    `refining` is 1 in a pass that refines an existing picture, and 0 in one that draws a new one. A recipe with
    no colour calibration treats both alike.
    """

    sigmas: tuple[float, ...]
    high: float
    low: float
    refining: float

    @staticmethod
    def of(setup: Setup, sigmas: Tensor, noise: Tensor, latent: Tensor) -> "Schedule":
        high, low, redrawn, refined = (
            float(setup.sampling.percent_to_sigma(place))
            for place in (setup.effect.start, setup.effect.end, REDRAWN_UNTIL, REFINED_FROM)
        )
        # With no noise to add, a sampler goes on from another's unfinished latent.
        existing = bool(setup.recipe.calibration and not setup.effect.restyle and latent.any() and noise.any())
        refining = min(max((redrawn - float(sigmas[0])) / (redrawn - refined), 0.0), 1.0)
        return Schedule(tuple(sigmas.tolist()), high, low, refining * existing)

    def acts(self, sigma: float) -> bool:
        return self.low <= sigma <= self.high

    @property
    def steps(self) -> tuple[float, ...]:
        """The sigmas at which steps begin."""
        return self.sigmas[:-1]

    @property
    def reached(self) -> list[float]:
        """Where the style acts. Samplers also evaluate between their sigmas, so its ends count if they are crossed."""
        crossed = [end for end in (self.low, self.high) if min(self.sigmas) < end < max(self.sigmas)]
        return [sigma for sigma in (*self.sigmas, *crossed) if sigma > 0 and self.acts(sigma)]

    def progress(self, sigma: float) -> float:
        """0 at the first step and 1 at the last."""
        nearest = min(range(len(self.steps)), key=lambda step: abs(self.steps[step] - sigma))
        return nearest / max(len(self.steps) - 1, 1)


@dataclass(frozen=True)
class Step:
    """One evaluation of the conditionings: which of them are negative, and the row and column where areas begin."""

    sigma: float
    negatives: Sequence[bool]
    corners: Mapping[Hashable, tuple[int, int]]  # by the entries that have an area


Taps = Callable[[Call, list[int]], Tap | None]
"""The tap for each pass of one step, given its rows of the sampler's batch. None leaves that pass alone."""


class Bank(Protocol):
    """A job's recordings."""

    def at(self, step: Step) -> Taps: ...

    def start(self, usual: Tensor, sigma: float) -> Tensor | None:
        """The noisy latent to begin with, if it is not the `usual` one."""
        return None

    def colour_shift(self, denoised: Tensor, drawn: Tensor, undecided: bool) -> Tensor:
        """What takes a prediction's colours to the style's. `drawn` is [batch or 1, 1, h, w], the part to measure."""


class Origin(Protocol):
    """Where a job's style comes from: references, or the first picture of its batch. Made before the model loads."""

    first_alone: bool  # the first picture is unstyled, and runs before the others
    most_items: int  # in one pass

    def memory(self) -> float:
        """Bytes needed on the device, beyond those of an unstyled job."""

    def bank(self, schedule: Schedule, latent: Tensor) -> Bank:
        """Called with the model loaded, and the latent that the sampler was given."""
