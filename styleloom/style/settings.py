"""What a user has chosen, whatever the model: a preset, changes to it, and how hard it acts."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from operator import mul
from typing import Any

from . import controls
from .controls import CONTROLS, Value
from .recipes import AUTO, PRESET_NAMES, UNET_PRESETS, Presets, Recipe

# The inputs of Apply that settings can hold too, and how the two combine.
DIALS: dict[str, Callable[[Any, Any], Any]] = {"strength": mul, "colour": mul, "start": max, "end": min}


@dataclass(frozen=True)
class Settings:
    """The value on a `settings` wire. With no `preset`, the changes go on that of the node which receives them."""

    preset: str | None = None
    changes: tuple[tuple[str, Value], ...] = ()

    def __post_init__(self) -> None:
        if self.preset not in (None, *PRESET_NAMES):
            raise ValueError(f"`preset` is {self.preset!r}. Choose one of: {', '.join(PRESET_NAMES)}.")
        for name, value in self.changes:
            controls.check(name, value)

    @staticmethod
    def stated(values: Mapping[str, Value]) -> "Settings":
        """From a value for each of the Settings node's controls: the preset that has them, or changes to `balanced`."""

        def differences(preset: str) -> dict[str, Value]:
            own = vars(UNET_PRESETS[preset]) | ({} if preset == "paper" else {"adain": AUTO})
            return {name: value for name, value in values.items() if value != own[name]}

        preset = next((name for name in PRESET_NAMES if name != AUTO and not differences(name)), "balanced")
        return Settings(preset).changed(**differences(preset))

    def changed(self, **changes: Value) -> "Settings":
        return replace(self, changes=tuple(sorted((dict(self.changes) | changes).items())))

    def on(self, preset: str) -> "Settings":
        return replace(self, preset=self.preset or preset)

    def recipe(self, presets: Presets) -> Recipe:
        changes: dict = {name: value for name, value in self.changes if value != AUTO and name not in DIALS}
        return replace(presets[self.preset or AUTO], **changes)

    def describe_changes(self, recipe: Recipe | None = None) -> list[str]:
        """A line for each. Given the recipe, a line also says if its control does nothing there."""
        return [
            f"{name} = {f'{value:g}' if isinstance(value, float) else value}"
            + ("" if recipe is None or CONTROLS[name].acts(recipe) else " (no effect in this recipe)")
            for name, value in self.changes
        ]


@dataclass(frozen=True)
class Restyle:
    """How much of an existing picture stays. The share of its queries is StyleID's."""

    keep_structure: float = 0.75
    keep_colours: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value <= 1:
                raise ValueError(f"`{name}` is {value}. Use a number from 0 to 1.")


@dataclass(frozen=True)
class Effect:
    """How hard, and over which part of the noise schedule (0 is pure noise, 1 the picture), the style acts."""

    settings: Settings = Settings()
    strength: float = 1.0
    colour: float = 1.0
    start: float = 0.0
    end: float = 1.0
    restyle: Restyle | None = None

    @staticmethod
    def of(settings: Settings, **dials: Any) -> "Effect":
        """With the `dials` of a node, and those that the `settings` hold."""
        effect = Effect(settings, **dials)
        held = {name: DIALS[name](getattr(effect, name), value) for name, value in settings.changes if name in DIALS}
        return replace(effect, **held)

    def __post_init__(self) -> None:
        if not 0 <= self.strength < math.inf:
            raise ValueError(f"`strength` is {self.strength}. Use 0 or more; 0 switches the style off.")
        if not 0 <= self.start < self.end <= 1:
            raise ValueError(
                f"`start` is {self.start} and `end` is {self.end}, so the style would never act. "
                "Make `start` smaller than `end`, both from 0 to 1."
            )
