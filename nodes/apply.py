from typing import Any

from comfy_api.latest import io

from ..styleloom.host.sampling import from_batch, from_references
from ..styleloom.host.sampling.run import Setup
from ..styleloom.style.references import References
from ..styleloom.style.settings import Effect, Settings
from . import menu, sockets


class StyleloomApply(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Apply"),
            description="Makes any sampler draw in the style of the references.",
            inputs=[
                *sockets.style_inputs(),
                *sockets.effect_inputs(),
            ],
            outputs=[io.Model.Output()],
        )

    @classmethod
    def execute(
        cls, model: Any, clip: Any, vae: Any, references: References, preset: str, **controls: Any
    ) -> io.NodeOutput:
        effect = _effect(preset, **controls)
        styled = from_references.apply(model, clip, vae, references, effect)
        return sockets.shown(styled, text=_summary(model, effect, preset))


class StyleloomAlignBatch(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("AlignBatch"),
            description="With no reference picture: every picture of a batch takes the style of the first.",
            inputs=[
                sockets.denoiser_input(),
                *sockets.effect_inputs(),
            ],
            outputs=[io.Model.Output()],
        )

    @classmethod
    def execute(cls, model: Any, preset: str, **controls: Any) -> io.NodeOutput:
        effect = _effect(preset, **controls)
        return sockets.shown(from_batch.align(model, effect), text=_summary(model, effect, preset))


def _effect(preset: str, settings: Settings | None = None, **controls: Any) -> Effect:
    return Effect.of((settings or Settings()).on(preset), **controls)


def _summary(model: Any, effect: Effect, preset: str) -> str:
    if effect.strength == 0:
        return "No style: strength is 0"
    overridden = f"\nfrom `settings`, in place of {preset}" if effect.settings.preset != preset else ""
    return Setup.of(model, effect).describe() + overridden
