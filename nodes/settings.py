from typing import Any

from comfy_api.latest import io

from ..styleloom.style import controls
from ..styleloom.style.controls import CONTROLS
from ..styleloom.style.recipes import AUTO, BALANCED
from ..styleloom.style.settings import Settings
from . import menu, sockets

STATED = (
    *("layers", "levels", "source", "inversion_steps", "inversion_guidance", "adain"),
    *("shift", "key_scale", "group_norm", "calibration", "token_budget"),
)


def _input(name: str) -> Any:
    control, default = CONTROLS[name], AUTO if name == "adain" else getattr(BALANCED, name)
    if control.choices:
        return io.Combo.Input(name, options=list(control.choices), default=default, tooltip=control.help)
    if control.limits is None:
        return io.Boolean.Input(name, default=default, tooltip=control.help)
    low, high = control.limits
    if control.whole:
        return io.Int.Input(name, default=default, min=low, max=high, tooltip=control.help)
    return io.Float.Input(name, default=default, min=low, max=high, step=0.01, tooltip=control.help)


class StyleloomSettings(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Settings"),
            description="The preset balanced with its controls laid out. To change a control of auto, use Adjust.",
            inputs=[_input(name) for name in STATED],
            outputs=[sockets.Settings.Output(display_name="settings")],
        )

    @classmethod
    def execute(cls, **values: Any) -> io.NodeOutput:
        return io.NodeOutput(Settings.stated(values))


class StyleloomAdjust(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Adjust"),
            description="Changes one control of a preset and leaves the rest. Chain several.",
            inputs=[
                io.Combo.Input(
                    "control", options=list(CONTROLS), default="key_scale", tooltip="The node's help explains each."
                ),
                io.String.Input("value", default="1.1", tooltip="A number, a choice such as 'late', or on or off."),
                sockets.Settings.Input(
                    "settings", optional=True, tooltip="To change these. Without them, the change goes on the preset."
                ),
            ],
            outputs=[sockets.Settings.Output(display_name="settings")],
        )

    @classmethod
    def execute(cls, control: str, value: str, settings: Settings | None = None) -> io.NodeOutput:
        return io.NodeOutput((settings or Settings()).changed(**{control: controls.parse(control, value)}))
