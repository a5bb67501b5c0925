from comfy_api.latest import io
from torch import Tensor

from ..styleloom.style import palette
from ..styleloom.style.references import COLOURS, Reference, References, chain
from . import menu, sockets


class StyleloomPalette(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Palette"),
            description="A list of colours as a reference. Chain it with one whose `take` is marks.",
            inputs=[
                io.String.Input(
                    "colours",
                    multiline=True,
                    default="#1d3557, #e63946, #a8dadc, #f1faee",
                    tooltip=f"Up to {palette.MAX_COLOURS} hex codes or colour names. Repeat one to use more of it.",
                ),
                sockets.weight_input("Counts in proportion to the other references that give colours."),
                sockets.References.Input("references", optional=True, tooltip="Earlier references to add this one to."),
                sockets.region_input(),
            ],
            outputs=[sockets.References.Output(display_name="references")],
        )

    @classmethod
    def execute(
        cls, colours: str, weight: float, references: References | None = None, region: Tensor | None = None
    ) -> io.NodeOutput:
        picture, where = palette.swatches(palette.parse(colours)), sockets.region(region)
        return io.NodeOutput(chain(references, [Reference(picture, weight, take=COLOURS, region=where)]))
