import comfy.model_management
import torch
from comfy_api.latest import io
from torch import Tensor

from ..styleloom.sets.cutout import subject_mask
from . import menu


class StyleloomCutOut(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("CutOut"),
            description="A mask of each subject that stands on a plain backdrop, for transparent assets.",
            inputs=[
                io.Image.Input("images", tooltip="Pictures whose border shows the backdrop."),
                io.Float.Input(
                    "tolerance",
                    default=0.1,
                    min=0.0,
                    max=1.0,
                    step=0.01,
                    tooltip="Higher also takes shadows and texture away. Lower keeps a pale subject whole.",
                ),
                io.Boolean.Input(
                    "holes", default=False, tooltip="Also clear enclosed backdrop, such as the inside of a ring."
                ),
            ],
            outputs=[io.Mask.Output(tooltip="White on the subject.")],
        )

    @classmethod
    def execute(cls, images: Tensor, tolerance: float, holes: bool) -> io.NodeOutput:
        masks = torch.empty(images.shape[:3])
        for mask, picture in zip(masks, images, strict=True):
            comfy.model_management.throw_exception_if_processing_interrupted()
            mask.copy_(torch.from_numpy(subject_mask(picture[..., :3].float().cpu().numpy(), tolerance, holes)))
        return io.NodeOutput(masks)
