from comfy_api.latest import io
from torch import Tensor

from ..styleloom.context.caption import Captioner
from ..styleloom.host.helpers import models
from ..styleloom.host.pictures import load_image
from ..styleloom.style.pictures import opaque
from . import menu, sockets

BLIP = "Salesforce/blip-image-captioning-large"


class StyleloomCaption(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Caption"),
            description="Says what a picture shows, without naming its medium.",
            inputs=[
                io.Image.Input("image", optional=True, tooltip="One picture or a batch. With none there are no words."),
                sockets.model_input(BLIP, "A BLIP captioning model", optional=True),
            ],
            outputs=[io.String.Output(display_name="caption", tooltip="A line for each picture.")],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, image: Tensor | None = None, model: str = BLIP) -> io.NodeOutput:
        if image is None:
            return sockets.shown("", text="No picture came, so there are no words.")
        pictures = list(map(opaque, load_image.restore(cls.hidden, "image", image).pictures))
        captions = "\n".join(models.load(Captioner, model)(pictures))
        return sockets.shown(captions, text=captions)
