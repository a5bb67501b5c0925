import math
from typing import Any

from comfy_api.latest import io

from ..styleloom.host.pictures import latents
from ..styleloom.style.blend import METHODS
from ..styleloom.style.pictures import Picture, working_size
from ..styleloom.style.references import References, blended, originals
from . import menu, sockets


class StyleloomBlend(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Blend"),
            description="Blends the references' VAE latents into one reference, as on the poster.",
            inputs=[
                sockets.References.Input("references", tooltip="The weighted references to blend."),
                io.Vae.Input("vae", tooltip="The model's VAE."),
                io.Combo.Input(
                    "method",
                    options=list(METHODS),
                    default="slerp",
                    tooltip="linear is the weighted mean, which loses contrast. slerp follows the sphere and keeps it.",
                ),
            ],
            outputs=[
                sockets.References.Output(display_name="references"),
                io.Latent.Output(tooltip="The blend, to decode and look at."),
            ],
        )

    @classmethod
    def execute(cls, references: References, vae: Any, method: str = "slerp") -> io.NodeOutput:
        latents.require_vae(vae)
        blend = blended(references, method)
        sources = [part.source for part in originals(references) if part.weight]
        area = max(math.prod(source.pixels.shape[:2]) for source in sources if isinstance(source, Picture))
        size = working_size(blend.source.aspect, round(math.sqrt(area)))
        return io.NodeOutput((blend,), {"samples": latents.encode(vae, blend.source, size).latent})
