"""Wire types and the inputs that several nodes share."""

from typing import Any

from comfy_api.latest import io

from ..styleloom.style.settings import PRESETS

CATEGORY = "Styleloom"
References = io.Custom("STYLELOOM_REFERENCES")
Settings = io.Custom("STYLELOOM_SETTINGS")


def effect_inputs(preset: str, about: str = "") -> list[Any]:
    """`preset` is the default. It may be a choice of the node's own, which `about` explains."""
    return [
        io.Float.Input(
            "strength",
            default=1.0,
            min=0.0,
            max=4.0,
            step=0.05,
            tooltip="0 is exactly the unstyled picture and 1 the preset. Above 1, only attention to the style grows.",
        ),
        io.Combo.Input(
            "preset",
            options=list(dict.fromkeys([*PRESETS, preset])),
            default=preset,
            tooltip="balanced is fast; strong shares more layers; subtle keeps more of the model's own look; "
            f"paper is the poster's method for UNets and costs about three plain jobs.{about}",
        ),
        io.Float.Input(
            "colour",
            default=1.0,
            min=0.0,
            max=1.0,
            step=0.05,
            tooltip="Scales colour calibration, which gives the picture the style's overall colour and brightness. "
            "Lower it when a dark reference darkens a daylight prompt. The paper preset has none.",
        ),
        io.Float.Input(
            "start",
            default=0.0,
            min=0.0,
            max=1.0,
            step=0.01,
            tooltip="Where in the noise schedule the style begins: 0 is pure noise. Later leaves layout to the prompt.",
        ),
        io.Float.Input(
            "end",
            default=1.0,
            min=0.0,
            max=1.0,
            step=0.01,
            tooltip="Where in the noise schedule the style ends: 1 is the finished picture.",
        ),
        Settings.Input("settings", optional=True, tooltip="Fine controls. When connected, they replace the preset."),
    ]


def weight_input(tooltip: str) -> Any:
    return io.Float.Input("weight", default=1.0, min=0.0, max=1000.0, step=0.05, tooltip=tooltip)


def model_input(default: str, kind: str, name: str = "model", optional: bool = False) -> Any:
    return io.String.Input(
        name,
        default=default,
        optional=optional,
        tooltip=f"{kind}: a Hugging Face id, which downloads once, or a folder's name in models/styleloom.",
    )


def shown(*outputs: Any, text: str) -> io.NodeOutput:
    """Outputs with a text for the canvas and /history."""
    return io.NodeOutput(*outputs, ui={"text": [text]})
