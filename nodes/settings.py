from typing import Any

from comfy_api.latest import io

from ..styleloom.style.settings import BALANCED, CHOICES, RANGES, Settings
from . import sockets

TOOLTIPS = {
    "layers": "Which self-attention layers share. Earlier layers carry more of the reference's layout and subject.",
    "levels": "How many noise levels are recorded once and reused. 0 runs the reference again at every step. "
    "On transformers, only those in the later half of the schedule are recorded from noise.",
    "source": "How a reference becomes noisy: by adding noise (free), or by DDIM inversion (the poster's way).",
    "inversion_steps": "Steps of DDIM inversion. Each costs about one sampling step, once per reference.",
    "inversion_guidance": "CFG during inversion, towards the reference's caption.",
    "adain": "Which of the picture's queries, keys and values take the references' mean and deviation. "
    "auto is qk on UNets and q on transformers.",
    "shift": "Added to the attention logits of reference tokens. 0 weighs them like its own; 0.69 doubles that.",
    "key_scale": "Multiplies the references' keys. Below 1, the picture attends to them less sharply.",
    "group_norm": "Pool GroupNorm statistics with the references', as StyleAligned does. Can erase subjects. "
    "UNets only.",
    "calibration": "How far each early step moves the picture's mean colour to the references'.",
    "token_budget": "How many tokens all references together get in a layer, so that more cost no more. 0 keeps all.",
}


def _input(name: str, tooltip: str) -> Any:
    default = getattr(BALANCED, name)
    if name in CHOICES:
        return io.Combo.Input(name, options=list(CHOICES[name]), default=default, tooltip=tooltip)
    if isinstance(default, bool):
        return io.Boolean.Input(name, default=default, tooltip=tooltip)
    low, high = RANGES[name]
    if isinstance(default, int):
        return io.Int.Input(name, default=default, min=low, max=high, tooltip=tooltip)
    return io.Float.Input(name, default=default, min=low, max=high, step=0.01, tooltip=tooltip)


class StyleloomSettings(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomSettings",
            display_name="Styleloom Settings",
            category=sockets.CATEGORY,
            description="Every fine control of Apply and Align Batch. The defaults are the preset balanced.",
            inputs=[_input(name, tooltip) for name, tooltip in TOOLTIPS.items()],
            outputs=[sockets.Settings.Output(display_name="settings")],
        )

    @classmethod
    def execute(cls, **fields: Any) -> io.NodeOutput:
        return io.NodeOutput(Settings(**fields))
