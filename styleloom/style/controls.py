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
        "Which self-attention layers share. Earlier layers carry more of the reference's layout and subject.",
        ("late", "decoder", "all", "most"),
    ),
    "levels": Control(
        "How many noise levels are recorded once and reused. 0 records the reference at every step.", limits=(0, 10)
    ),
    "source": Control(
        "How a reference becomes noisy: by one noise, by DDIM inversion (the poster's way), by fresh noise at each "
        "step, or along a flow model's own path.",
        ("noise", "inversion", "fresh noise", "flow"),
    ),
    "inversion_steps": Control(
        "Steps of DDIM inversion. Each costs about one sampling step, once per reference.",
        limits=(2, 200),
        acts=_inverts,
    ),
    "inversion_guidance": Control(
        "CFG during inversion, towards the reference's caption.", limits=(0.0, 10.0), acts=_inverts
    ),
    "adain": Control(
        "Which of the picture's queries, keys and values take the references' mean and deviation. "
        "auto leaves the recipe's own choice.",
        (AUTO, "none", "q", "k", "v", "qk", "qv", "kv", "qkv"),
    ),
    "shift": Control(
        "Added to the attention logits of reference tokens. 0 weighs them like its own; 0.69 doubles that.",
        limits=(-5.0, 8.0),
        acts=lambda recipe: not recipe.replaces,
    ),
    "key_scale": Control(
        "Multiplies the references' keys. Below 1, the picture attends to them less sharply.", limits=(0.0, 2.0)
    ),
    "group_norm": Control(
        "Pool GroupNorm statistics with the references', as StyleAligned does. Can erase subjects. UNets only.",
        acts=lambda recipe: not recipe.on_grid,
    ),
    "calibration": Control("How far each step moves the picture's colours to the references'.", limits=(0.0, 1.0)),
    "token_budget": Control(
        "How many tokens all references together get in a layer, so that more cost no more. 0 keeps all.",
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
