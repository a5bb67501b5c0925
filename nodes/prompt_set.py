from typing import Any

import comfy.model_management
import torch
from comfy_api.latest import io

from ..styleloom.host.sets import item_noise, text
from ..styleloom.prompts import NumberedLines, Numbering, parse
from . import sockets


class StyleloomPromptSet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomPromptSet",
            display_name="Styleloom Prompt Set",
            category=sockets.CATEGORY,
            description="One picture for each line: the positive conditioning and a latent batch to match.",
            inputs=[
                io.Clip.Input("clip", tooltip="The model's text encoder."),
                io.String.Input(
                    "prompts",
                    multiline=True,
                    default="a lighthouse\na hot-air balloon\na castle",
                    tooltip="One prompt on each line. Blank lines are skipped.",
                ),
                io.String.Input("style", default="", tooltip="Words added to every prompt, such as 'linocut print'."),
                io.Int.Input("width", default=1024, min=64, max=8192, step=16, tooltip="Of each picture, in pixels."),
                io.Int.Input("height", default=1024, min=64, max=8192, step=16, tooltip="Of each picture, in pixels."),
                io.String.Input(
                    "only",
                    default="",
                    optional=True,
                    tooltip="Make just these prompts, such as '3' or '1-4, 9'. They come out as in the whole set.",
                ),
                io.String.Input(
                    "reroll",
                    default="",
                    optional=True,
                    tooltip="Give these prompts other noise, such as '3'. '3x2' is the second re-roll of prompt 3.",
                ),
            ],
            outputs=[
                io.Conditioning.Output(),
                io.Latent.Output(),
                io.String.Output(display_name="prompts", tooltip="The finished prompts, one on each line."),
            ],
        )

    @classmethod
    def execute(
        cls, clip: Any, prompts: str, style: str, width: int, height: int, only: str = "", reroll: str = ""
    ) -> io.NodeOutput:
        items = parse(prompts, style, only, reroll)
        rows = text.stack([text.encode(clip, item.prompt) for item in items])
        seeds = {item_noise.SEEDS: tuple(item.seed for item in items)}
        scale = text.latent_scale(clip)
        samples = torch.zeros(
            len(items), 4, height // scale, width // scale, device=comfy.model_management.intermediate_device()
        )
        latent = {"samples": samples, "batch_index": [item.slot for item in items], "downscale_ratio_spacial": scale}
        lines = NumberedLines("\n".join(item.prompt for item in items))
        lines.numbering = Numbering.of(only, reroll, len(items))
        return io.NodeOutput([[embedding, extras | seeds] for embedding, extras in rows], latent, lines)
