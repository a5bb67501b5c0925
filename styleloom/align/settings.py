"""The fine controls of style sharing, and the presets made from them."""

import math
from dataclasses import dataclass, replace

LAYERS = ("late", "decoder", "all")
SOURCES = ("noise", "inversion")
RANGES = {
    "levels": (0, 10),
    "inversion_steps": (2, 200),
    "inversion_guidance": (0.0, 10.0),
    "shift": (-5.0, 8.0),
    "key_scale": (0.0, 2.0),
    "calibration": (0.0, 1.0),
    "token_budget": (0.0, 4.0),
}


@dataclass(frozen=True)
class Settings:
    """The defaults are the preset `balanced`. The Settings node's tooltips explain each field."""

    layers: str = "late"
    levels: int = 3
    source: str = "noise"
    inversion_steps: int = 20
    inversion_guidance: float = 2.0
    adain_queries: bool = True
    adain_keys: bool = True
    adain_values: bool = False
    shift: float = 3.0
    key_scale: float = 1.0
    group_norm: bool = False
    calibration: float = 1.0
    token_budget: float = 1.0

    def __post_init__(self) -> None:
        for name, choices in (("layers", LAYERS), ("source", SOURCES)):
            if getattr(self, name) not in choices:
                raise ValueError(f"`{name}` is {getattr(self, name)!r}. Choose one of: {', '.join(choices)}.")
        for name, (low, high) in RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise ValueError(f"`{name}` is {getattr(self, name)}. Use a value from {low} to {high}.")

    @property
    def adain(self) -> tuple[int, ...]:
        """Which of queries (0), keys (1) and values (2) are normalised."""
        return tuple(i for i, on in enumerate((self.adain_queries, self.adain_keys, self.adain_values)) if on)


BALANCED = Settings()
PRESETS = {
    "balanced": BALANCED,
    "strong": replace(BALANCED, layers="decoder", shift=4.0),
    "subtle": replace(BALANCED, shift=math.log(2), calibration=0.15),
    "paper": Settings(
        layers="all", levels=0, source="inversion", shift=math.log(2), group_norm=True, calibration=0, token_budget=0
    ),
}


@dataclass(frozen=True)
class Effect:
    """How hard, and over which part of the noise schedule (0 is pure noise, 1 the picture), the style acts."""

    settings: Settings = BALANCED
    strength: float = 1.0
    colour: float = 1.0
    start: float = 0.0
    end: float = 1.0

    def __post_init__(self) -> None:
        if not 0 <= self.strength < math.inf:
            raise ValueError(f"`strength` is {self.strength}. Use 0 or more; 0 switches the style off.")
        if not 0 <= self.start < self.end <= 1:
            raise ValueError(
                f"`start` is {self.start} and `end` is {self.end}, so the style would never act. "
                "Make `start` smaller than `end`, both from 0 to 1."
            )

    @property
    def amount(self) -> float:
        """How far statistics move to the references'. Past strength 1 only attention grows."""
        return min(self.strength, 1.0)
