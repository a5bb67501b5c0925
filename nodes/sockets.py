"""Wire types and the inputs that several nodes share."""

from collections.abc import Mapping, Sequence
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..styleloom.host.families.table import NAMES
from ..styleloom.style.recipes import AUTO, PRESET_NAMES
from ..styleloom.style.references import EVERYTHING, TAKES
from ..styleloom.style.regions import Region
from ..styleloom.style.settings import Effect

DINO_MODEL, TEXT_MODEL = "facebook/dino-vitb8", "openai/clip-vit-base-patch32"
References = io.Custom("STYLELOOM_REFERENCES")
Settings = io.Custom("STYLELOOM_SETTINGS")
Set = io.Custom("STYLELOOM_SET")
# The highest value of each, its step and its tooltip.
DIALS = {
    "strength": (4.0, 0.05, "0 is exactly the unstyled picture and 1 the preset. Above 1, the style is exaggerated."),
    "colour": (
        1.0,
        0.05,
        "How much of the style's overall colour and brightness the picture takes. "
        "Lower it when a dark reference darkens a daylight prompt. The paper preset has none.",
    ),
    "start": (
        1.0,
        0.01,
        "When the style begins to act: 0 is the first step. Later leaves layout to the prompt.",
    ),
    "end": (1.0, 0.01, "When the style stops acting: 1 is the finished picture."),
}


def denoiser_input() -> Any:
    return io.Model.Input("model", tooltip=f"An {NAMES} model.")


def style_inputs() -> list[Any]:
    return [
        denoiser_input(),
        io.Clip.Input("clip", tooltip="The model's text encoder, for the references' captions."),
        io.Vae.Input("vae", tooltip="The model's VAE, to encode the references."),
        References.Input("references", tooltip="From Styleloom Reference, Blend or Load Style."),
    ]


def preset_input(tooltip: str) -> Any:
    return io.Combo.Input("preset", options=list(PRESET_NAMES), default=AUTO, tooltip=tooltip)


def dial_input(name: str, optional: bool = False) -> Any:
    most, step, tooltip = DIALS[name]
    return io.Float.Input(
        name, default=getattr(Effect, name), min=0.0, max=most, step=step, optional=optional, tooltip=tooltip
    )


def effect_inputs() -> list[Any]:
    return [
        dial_input("strength"),
        preset_input(
            "auto is the published method for this kind of model. balanced is our own and the fastest; "
            "strong and subtle vary it. paper is the poster's method for UNets and costs about three plain jobs."
        ),
        *map(dial_input, ("colour", "start", "end")),
        Settings.Input(
            "settings",
            optional=True,
            tooltip="From Adjust, they change the preset. From Settings or Load Style, they replace it.",
        ),
    ]


def weight_input(tooltip: str, optional: bool = False) -> Any:
    return io.Float.Input("weight", default=1.0, min=0.0, max=1000.0, step=0.05, optional=optional, tooltip=tooltip)


def take_input() -> Any:
    return io.Combo.Input(
        "take",
        options=list(TAKES),
        default=EVERYTHING,
        optional=True,
        tooltip="marks takes the brushwork, in the colours of the other references or else of the prompt. "
        "colours takes only the palette.",
    )


def region_input() -> Any:
    return io.Mask.Input(
        "region",
        optional=True,
        tooltip="White marks where in the result this style acts, and grey blends. References with no region fill "
        "the rest; what none covers stays unstyled.",
    )


def region(mask: Tensor | None) -> Region | None:
    return None if mask is None else Region.of(mask)


def model_input(default: str, kind: str, name: str = "model", optional: bool = False) -> Any:
    return io.String.Input(
        name,
        default=default,
        optional=optional,
        tooltip=f"{kind}: a Hugging Face id, which downloads once, or a folder's name in models/styleloom.",
    )


def dino_input(name: str = "model") -> Any:
    return model_input(DINO_MODEL, "A DINO or DINOv2 model", name)


def text_model_input() -> Any:
    return model_input(TEXT_MODEL, "For text alignment (empty skips it), a CLIP model", "text_model", optional=True)


def prompts_input() -> Any:
    return io.String.Input(
        "prompts",
        multiline=True,
        default="",
        optional=True,
        tooltip="A line for each picture, or one for all: labels the sheet and adds CLIP text alignment.",
    )


def each_of(lists: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """The inputs of a node that takes lists, item by item as the host pairs them: a shorter list repeats its last."""
    count = max(map(len, lists.values()), default=1)
    return [{name: items[min(index, len(items) - 1)] for name, items in lists.items()} for index in range(count)]


def shown(*outputs: Any, text: str) -> io.NodeOutput:
    """Outputs with a text for the canvas and /history."""
    return io.NodeOutput(*outputs, ui={"text": [text]})
