"""The fine controls of style sharing, and the presets made from them."""

import math
from dataclasses import dataclass, replace

LAYERS = ("late", "decoder", "all")
SOURCES = ("noise", "inversion")
ADAIN = ("auto", "none", "q", "k", "v", "qk", "qv", "kv", "qkv")
CHOICES = {"layers": LAYERS, "source": SOURCES, "adain": ADAIN}
RANGES = {
    "levels": (0, 10),
    "inversion_steps": (2, 200),
    "inversion_guidance": (0.0, 10.0),
    "shift": (-5.0, 8.0),
    "key_scale": (0.0, 2.0),
    "calibration": (0.0, 1.0),
    "token_budget": (0, 65536),
}


@dataclass(frozen=True)
class Settings:
    """The defaults are the preset `balanced`. The Settings node's tooltips explain each field."""

    layers: str = "late"
    levels: int = 4
    source: str = "noise"
    inversion_steps: int = 16
    inversion_guidance: float = 2.0
    adain: str = "auto"
    shift: float = 5.0
    key_scale: float = 1.2
    group_norm: bool = False
    calibration: float = 1.0
    token_budget: int = 2048

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"`{name}` is {getattr(self, name)!r}. Choose one of: {', '.join(choices)}.")
        for name, (low, high) in RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise ValueError(f"`{name}` is {getattr(self, name)}. Use a value from {low} to {high}.")

    def roles(self, auto: str) -> tuple[int, ...]:
        """Which of queries (0), keys (1) and values (2) get AdaIN. `auto` is the architecture's own choice."""
        return tuple(
            role for role, letter in enumerate("qkv") if letter in (auto if self.adain == "auto" else self.adain)
        )


BALANCED = Settings()
PRESETS = {
    "balanced": BALANCED,
    "strong": replace(BALANCED, layers="decoder", shift=3.0),
    "subtle": replace(BALANCED, shift=math.log(2), key_scale=1.0, calibration=0.15),
    "paper": Settings(
        layers="all",
        levels=0,
        source="inversion",
        adain="qk",
        shift=math.log(2),
        key_scale=1.0,
        group_norm=True,
        calibration=0,
        token_budget=0,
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
