from functools import partial

from comfy_api.latest import io
from torch import Tensor

from ..styleloom.host.pictures import load_image
from ..styleloom.style import pictures
from ..styleloom.style.references import EVERYTHING, Reference, References, as_one_style, chain, check_count
from . import menu, sockets


class StyleloomReference(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Reference"),
            description="A picture whose style to use, with its weight. Chain several.",
            inputs=[
                io.Image.Input("image", tooltip="Any size or aspect. The pictures of a batch share the weight."),
                sockets.weight_input(
                    "Counts in proportion to the other weights: 70 and 30 equals 0.7 and 0.3. 0 leaves it out."
                ),
                io.String.Input(
                    "caption",
                    default="",
                    optional=True,
                    tooltip="What the picture shows, such as 'a man in a bed, medieval painting'. May stay empty.",
                ),
                io.Boolean.Input(
                    "famous",
                    default=False,
                    optional=True,
                    tooltip="Damps a painting the model knows by heart, whose subject would otherwise leak.",
                ),
                io.Mask.Input(
                    "mask",
                    optional=True,
                    tooltip="White marks the part to learn from. One painted in the mask editor needs no wire.",
                ),
                sockets.References.Input("references", optional=True, tooltip="Earlier references to add this one to."),
                sockets.region_input(),
                sockets.take_input(),
            ],
            outputs=[sockets.References.Output(display_name="references")],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        image: Tensor,
        weight: float = 1.0,
        caption: str = "",
        famous: bool = False,
        mask: Tensor | None = None,
        references: References | None = None,
        region: Tensor | None = None,
        take: str = EVERYTHING,
    ) -> io.NodeOutput:
        check_count(len(image))
        restored = load_image.restore(cls.hidden, "image", image)
        mask = restored.painted if restored.mask_is_own else mask
        masks = [None] if mask is None else list(mask.reshape(-1, *mask.shape[-2:]))
        if len(masks) not in (1, len(image)):
            raise ValueError(f"`mask` has {len(masks)} masks for {len(image)} pictures. Give one, or one for each.")
        sources = (pictures.prepare(one, masks[index % len(masks)]) for index, one in enumerate(restored.pictures))
        one = partial(
            Reference, caption=caption.strip(), famous=float(famous), take=take, region=sockets.region(region)
        )
        return io.NodeOutput(chain(references, as_one_style(map(one, sources), weight)))
