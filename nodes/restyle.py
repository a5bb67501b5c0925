from typing import Any

import torch
from comfy_api.latest import io
from torch import Tensor

from ..styleloom.host.pictures import latents, load_image
from ..styleloom.host.sampling.restyle import restyling
from ..styleloom.style.pictures import opaque
from ..styleloom.style.settings import Restyle
from . import menu, sockets


class StyleloomRestyle(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Restyle"),
            description="Keeps the shapes of existing pictures and gives them the style. Sample at denoise 1.",
            inputs=[
                io.Model.Input("model", tooltip="From Styleloom Apply."),
                io.Vae.Input("vae", tooltip="The model's VAE."),
                io.Image.Input("images", tooltip="The pictures to restyle: a batch, or a list of any sizes."),
                io.Float.Input(
                    "keep_structure",
                    default=Restyle.keep_structure,
                    min=0.0,
                    max=1.0,
                    step=0.05,
                    tooltip="Higher keeps the shapes more exactly. Lower lets the style redraw more.",
                ),
                io.Float.Input(
                    "keep_colours",
                    default=Restyle.keep_colours,
                    min=0.0,
                    max=1.0,
                    step=0.05,
                    tooltip="0 takes the references' colours. 1 keeps the picture's own, and takes only the marks.",
                ),
            ],
            outputs=[io.Model.Output(), io.Latent.Output()],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
        )

    @classmethod
    def execute(cls, model: Any, vae: Any, images: Tensor, keep_structure: float, keep_colours: float) -> io.NodeOutput:
        restyled, setup = restyling(model, Restyle(keep_structure, keep_colours))
        latents.check_family(vae, model.get_model_object("latent_format"))
        pictures = load_image.restore(cls.hidden, "images", images).pictures
        latent = vae.encode(torch.stack([opaque(picture) for picture in pictures]))
        return sockets.shown(restyled, {"samples": latent}, text=setup.describe())
