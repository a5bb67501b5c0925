"""What users can set of a recipe and an effect: their limits, their meaning, and how typed values are read."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from .recipes import AUTO, Recipe

Value = str | float | bool
SWITCH = {"on": True, "true": True, "yes": True, "1": True, "off": False, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Control:
    """One of `choices`, a number within `limits` (whole if they are), or with neither a switch."""

    help: str
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None
    acts: Callable[[Recipe], bool] = lambda recipe: True

    @property
    def whole(self) -> bool:
        return self.limits is not None and isinstance(self.limits[0], int)

    def allows(self, value: Value) -> bool:
        if self.choices:
            return value in self.choices
        if self.limits is None:
            return isinstance(value, bool)
        if isinstance(value, bool) or not isinstance(value, int if self.whole else int | float):
            return False
        return self.limits[0] <= value <= self.limits[1]

    @property
    def remedy(self) -> str:
        if self.limits:
            return f"Use a {'whole ' * self.whole}number from {self.limits[0]:g} to {self.limits[1]:g}."
        return f"Choose one of: {', '.join(self.choices or ('on', 'off'))}."


def _inverts(recipe: Recipe) -> bool:
    return recipe.source == "inversion"


def _on_grid(help: str, low: float = 0.0, high: float = 1.0) -> Control:
    return Control(help, limits=(low, high), acts=lambda recipe: recipe.on_grid)


CONTROLS = {
    "layers": Control(
        "Where the style acts in the model. From late to all, more of the reference's layout and subject comes along.",
        ("late", "decoder", "all", "most"),
    ),
    "levels": Control("Studies the reference only so many times, for speed. 0 is at every step.", limits=(0, 10)),
    "source": Control(
        "How the model is shown the reference. inversion (the poster's way) and flow are slower, and closer to it.",
        ("noise", "inversion", "fresh noise", "flow"),
    ),
    "inversion_steps": Control(
        "How carefully inversion works. Each step costs about one sampling step, once per reference.",
        limits=(2, 200),
        acts=_inverts,
    ),
    "inversion_guidance": Control(
        "How far inversion trusts the reference's caption.", limits=(0.0, 10.0), acts=_inverts
    ),
    "adain": Control(
        "Matches the picture's overall texture to the references'. More letters match more; auto is the preset's own.",
        (AUTO, "none", "q", "k", "v", "qk", "qv", "kv", "qkv"),
    ),
    "shift": Control(
        "Higher listens more to the references than to the picture itself. At 0 both count alike.",
        limits=(-5.0, 8.0),
        acts=lambda recipe: not recipe.replaces,
    ),
    "key_scale": Control("Higher picks out the references' marks more sharply.", limits=(0.0, 2.0)),
    "group_norm": Control(
        "A further match of tone, on SD and SDXL. Can erase subjects.",
        acts=lambda recipe: not recipe.on_grid,
    ),
    "calibration": Control("How far each step moves the picture's colours to the references'.", limits=(0.0, 1.0)),
    "token_budget": Control(
        "Uses only so many patches of all references together, so that more cost no more. 0 uses all.",
        limits=(0, 65536),
    ),
    "adain_amount": Control(
        "How far AdaIN moves the picture's statistics.", limits=(0.0, 1.0), acts=lambda recipe: bool(recipe.adain_roles)
    ),
    "flow_gamma": Control(
        "How much of the reference's path is the model's own. 0 is a straight line to noise, and takes no time.",
        limits=(0.0, 1.0),
        acts=lambda recipe: recipe.source == "flow",
    ),
    "beta": _on_grid("Higher values give more frequencies the high scale, and so copy less.", 0.01, 100.0),
    "high_start": _on_grid("How much the reference's layout counts at the first step.", -4.0, 8.0),
    "high_end": _on_grid("How much the reference's layout counts at the last step.", -4.0, 8.0),
    "low_start": _on_grid("How much the reference's look counts at the first step.", -4.0, 8.0),
    "low_end": _on_grid("How much the reference's look counts at the last step.", -4.0, 8.0),
    "key_alignment": _on_grid("Turns each of the picture's keys towards the reference's at that place."),
    "value_injection": _on_grid("Mixes in the reference's value at each place, where the two are already alike."),
    "value_adain": _on_grid("AdaIN on the channels of the values in which the reference varies most."),
    "output_adain": _on_grid("AdaIN on what attention gives."),
    "strength": Control("Multiplies Apply's `strength`.", limits=(0.0, 4.0)),
    "colour": Control("Multiplies Apply's `colour`.", limits=(0.0, 1.0), acts=lambda recipe: bool(recipe.calibration)),
    "start": Control("Apply's `start`, if it is later.", limits=(0.0, 0.99)),
    "end": Control("Apply's `end`, if it is earlier.", limits=(0.01, 1.0)),
}


def check(name: str, value: Value) -> None:
    if name not in CONTROLS:
        raise ValueError(f"`control` is {name!r}. Choose one of: {', '.join(CONTROLS)}.")
    if not CONTROLS[name].allows(value):
        raise ValueError(f"`{name}` is {value!r}. {CONTROLS[name].remedy}")


def parse(name: str, typed: str) -> Value:
    """What was typed for a control, as a value of its kind if it can be one. `check` says what is wrong with it."""
    text = " ".join(unicodedata.normalize("NFKC", typed).lower().replace("_", " ").split()).strip("\"'")
    control = CONTROLS.get(name)
    if control is None or control.choices:
        return text
    if control.limits is None:
        return SWITCH.get(text, text)
    try:
        # A comma in a fraction is a decimal point. In a whole number it could as well group thousands.
        number = float((text if control.whole else text.replace(",", ".")).replace("\u2212", "-"))
    except ValueError:
        return text
    if control.whole:
        return int(number) if number.is_integer() and "." not in text.removesuffix(".0") else text
    return number
