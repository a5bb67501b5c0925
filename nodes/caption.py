from comfy_api.latest import io
from torch import Tensor

from ..styleloom.context.caption import Captioner
from ..styleloom.host.helpers import models
from . import sockets


class StyleloomCaption(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomCaption",
            display_name="Styleloom Caption",
            category=sockets.CATEGORY,
            description="Says what a picture shows, without naming its medium.",
            inputs=[
                io.Image.Input("image", tooltip="One picture or a batch."),
                sockets.model_input("Salesforce/blip-image-captioning-large", "A BLIP captioning model"),
            ],
            outputs=[io.String.Output(display_name="caption", tooltip="A line for each picture.")],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, image: Tensor, model: str) -> io.NodeOutput:
        captions = "\n".join(models.load(Captioner, model)(image))
        return sockets.shown(captions, text=captions)
