from typing import Any

from comfy_api.latest import io

from ..styleloom.host.sampling import from_batch, from_references
from ..styleloom.style.references import References
from ..styleloom.style.settings import PRESETS, Effect, Settings
from . import sockets

AUTO = "auto"
MODEL_TOOLTIP = "An SD 1.x, SD 2.x, SDXL, Flux, Flux.2, Chroma, Qwen-Image or Z-Image model."


class StyleloomApply(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomApply",
            display_name="Styleloom Apply",
            category=sockets.CATEGORY,
            description="Makes any sampler draw in the style of the references.",
            inputs=[
                io.Model.Input("model", tooltip=MODEL_TOOLTIP),
                io.Clip.Input("clip", tooltip="The model's text encoder, for the references' captions."),
                io.Vae.Input("vae", tooltip="The model's VAE, to encode the references."),
                sockets.References.Input("references", tooltip="From Styleloom Reference, Blend or Load Style."),
                *sockets.effect_inputs("balanced"),
            ],
            outputs=[io.Model.Output()],
        )

    @classmethod
    def execute(cls, model: Any, clip: Any, vae: Any, references: References, **controls: Any) -> io.NodeOutput:
        return io.NodeOutput(from_references.apply(model, clip, vae, references, effect(**controls)))


class StyleloomAlignBatch(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomAlignBatch",
            display_name="Styleloom Align Batch",
            category=sockets.CATEGORY,
            description="With no reference picture: every picture of a batch takes the style of the first.",
            inputs=[
                io.Model.Input("model", tooltip=MODEL_TOOLTIP),
                *sockets.effect_inputs(AUTO, " auto is paper on a UNet and balanced on a transformer."),
            ],
            outputs=[io.Model.Output()],
        )

    @classmethod
    def execute(cls, model: Any, preset: str, **controls: Any) -> io.NodeOutput:
        preset = from_batch.usual_preset(model) if preset == AUTO else preset
        return io.NodeOutput(from_batch.align(model, effect(preset, **controls)))


def effect(preset: str, settings: Settings | None = None, **controls: float) -> Effect:
    return Effect(settings or PRESETS[preset], **controls)
