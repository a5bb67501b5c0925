"""Ways of sharing a style, as values: the published ones, and our own presets. docs/method.md has the formulas."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Recipe:
    """The defaults do the least: every reference token is appended as it is. `controls.py` explains what users set."""

    name: str
    layers: str = "all"

    # The references' way through the denoiser.
    source: str = "noise"
    levels: int = 0
    first_level: float = 0.0  # the place in the schedule before which a noised reference is not recorded
    inversion_steps: int = 16
    inversion_guidance: float = 2.0
    flow_gamma: float = 0.5
    unprompted_negative: bool = False  # the negative reads the reference under an empty prompt, not its caption
    caption_tokens: int = 0  # a shorter caption is followed by zeros up to this length

    # What a picture attends to.
    replaces: bool = False  # the references' keys and values take the place of the picture's own
    on_grid: bool = False  # a reference is laid over the picture, and text attends to it too
    hides_padding: bool = False  # the tokens with which Z-Image pads a prompt
    shift: float = 0.0
    key_scale: float = 1.0
    token_budget: int = 0
    # Several references get a softmax each ("separate") or one together ("joint"), also with mixed values ("matched").
    mixing: str = "separate"

    # Scales of the references' keys, by rotary frequency, at the first and the last step.
    beta: float = 1.0
    high_start: float = 1.0
    high_end: float = 1.0
    low_start: float = 1.0
    low_end: float = 1.0
    flat_first_axis: bool = False

    # Statistics.
    adain: str = "none"
    adain_amount: float = 1.0
    adain_rotated: bool = False  # acts after the rotary positions
    epsilon: float = 1e-5  # added to variances
    group_norm: bool = False
    calibration: float = 1.0

    # These rise from nothing to their value at the middle step, and fall again.
    key_alignment: float = 0.0
    value_injection: float = 0.0
    value_adain: float = 0.0
    output_adain: float = 0.0

    @property
    def adain_roles(self) -> str:
        """Of queries, keys and values, as letters."""
        return "" if self.adain == "none" else self.adain

    def with_less_adain(self, part: float) -> "Recipe":
        """With `part` of every AdaIN taken away."""
        names = ("adain_amount", "value_adain", "output_adain")
        return replace(self, **{name: getattr(self, name) * (1 - part) for name in names})


# google/style-aligned, which the poster builds on.
STYLE_ALIGNED = Recipe(
    "StyleAligned",
    source="inversion",
    shift=math.log(2),
    mixing="joint",
    adain="qk",
    group_norm=True,
    calibration=0.0,
)

# naver-ai/StyleKeeper at ac1219c: vsp_real_script.py and vsp_script.py.
STYLE_KEEPER = Recipe("StyleKeeper", layers="late", source="fresh noise", unprompted_negative=True, replaces=True)

# jiwoogit/StyleID at d4ea655, for restyling. With the keys replaced, its factor on the logits is one on the keys.
STYLE_ID = Recipe("StyleID", layers="late", source="inversion", replaces=True, key_scale=1.5)

# BigStationW/ComfyUi-Untwisting-RoPE at 9d36335, with the values in its workflows/.
UNTWISTING = Recipe(
    "Untwisting RoPE",
    source="flow",
    on_grid=True,
    hides_padding=True,
    beta=2.5,
    high_start=1.0,
    high_end=0.0,
    low_start=1.0,
    low_end=1.4,
    adain="qk",
    adain_amount=0.5,
    epsilon=1e-6,
    key_alignment=0.1,
    value_injection=0.5,
    value_adain=1.0,
    output_adain=0.5,
)
UNTWISTING_FLUX_2 = replace(UNTWISTING, caption_tokens=512)  # the host would put the zeros first
UNTWISTING_ANIMA = replace(UNTWISTING, beta=15.0, high_start=0.0, high_end=0.5, low_start=0.9, adain_rotated=True)

# nkxx188/ComfyUI-Krea2-StyleTransfer's `recommended`, as ported in invoke-ai/InvokeAI at 9152f82a.
KREA_2 = Recipe(
    "Krea 2 Style Transfer",
    layers="most",
    source="flow",
    on_grid=True,
    key_scale=1.06,
    beta=2.5,
    high_start=1.04,
    high_end=0.0,
    low_start=1.0,
    low_end=1.1,
    flat_first_axis=True,
    adain="qk",
    adain_amount=0.85,
    adain_rotated=True,
    epsilon=1e-6,
)

# Ours. They record a reference at a few levels only, and have been seen on toy models alone.
BALANCED = Recipe(
    "Styleloom's own",
    layers="late",
    levels=4,
    shift=5.0,
    key_scale=1.2,
    token_budget=2048,
    mixing="matched",
    adain="qk",
)

AUTO = "auto"
PRESET_NAMES = (AUTO, "balanced", "strong", "subtle", "paper")
Presets = Mapping[str, Recipe]


def _presets(auto: Recipe, balanced: Recipe, paper: Recipe) -> Presets:
    strong = replace(balanced, layers="decoder", shift=3.0)
    subtle = replace(balanced, shift=math.log(2), key_scale=1.0, calibration=0.15)
    return dict(zip(PRESET_NAMES, (auto, balanced, strong, subtle, paper), strict=True))


UNET_PRESETS = _presets(STYLE_KEEPER, BALANCED, STYLE_ALIGNED)


def transformer_presets(auto: Recipe) -> Presets:
    # In the first half of a flow schedule a noised reference is almost all noise, and would teach that noise's colours.
    return _presets(auto, replace(BALANCED, adain="q", first_level=0.5), replace(STYLE_ALIGNED, mixing="matched"))
