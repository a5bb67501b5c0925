import uuid
from typing import Any

import comfy.model_management
import torch
from comfy_api.latest import io

from ..styleloom.host.cache import stamp_of
from ..styleloom.host.pictures import input_folder
from ..styleloom.host.sets import carrier, drawing, pairing, text, typed_set
from ..styleloom.sets.items import check_drawn
from . import menu, sockets


class StyleloomPromptSet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("PromptSet"),
            description="One picture for each line of a list or row of a table: its conditioning, noise and name.",
            inputs=[
                io.Clip.Input("clip", tooltip="The model's text encoder."),
                io.String.Input(
                    "prompts",
                    multiline=True,
                    default="a lighthouse\na hot-air balloon\na castle",
                    tooltip="One prompt on each line, or a table with the headings name, prompt, negative and reroll.",
                ),
                io.String.Input("style", default="", tooltip="Words added to every prompt, such as 'linocut print'."),
                io.Int.Input("width", default=1024, min=64, max=8192, step=16, tooltip="Of each picture, in pixels."),
                io.Int.Input("height", default=1024, min=64, max=8192, step=16, tooltip="Of each picture, in pixels."),
                io.String.Input(
                    "only",
                    default="",
                    optional=True,
                    tooltip="Make just these prompts, such as '3', '1-4, 9' or 'fox'. Each is as in the whole set.",
                ),
                io.String.Input(
                    "reroll",
                    default="",
                    optional=True,
                    tooltip="Other noise for these prompts: 'fox', '3', or '3x2' for a second re-roll. A number means "
                    "whichever line stands there; the list's buttons write a re-roll that moves with its prompt.",
                ),
                io.String.Input(
                    "file",
                    default="",
                    optional=True,
                    tooltip="A CSV or text file in ComfyUI's input folder, to use in place of `prompts`.",
                ),
            ],
            outputs=[
                io.Conditioning.Output(),
                io.Latent.Output(),
                io.String.Output(display_name="prompts", tooltip="The finished prompts, one on each line."),
                sockets.Set.Output(display_name="set", tooltip="Which item each picture is, for Save Set."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, file: Any = "", **_: Any) -> str:
        """A linked name has no value here, and then the file is read in every job."""
        try:
            return file.strip() and stamp_of(input_folder.path_of("file", file))
        except (AttributeError, OSError, ValueError):  # `execute` reports it
            return uuid.uuid4().hex

    @classmethod
    def execute(cls, clip: Any, width: int, height: int, **texts: str) -> io.NodeOutput:
        prompts, scale = typed_set.set_of(**texts), text.latent_scale(clip)
        check_drawn("file" if texts.get("file", "").strip() else "prompts", len(prompts.items))
        shape = (len(prompts.items), 4, height // scale, width // scale)
        latent = {
            "samples": torch.zeros(shape, device=comfy.model_management.intermediate_device()),
            "batch_index": pairing.batch_indices(prompts),
            "downscale_ratio_spacial": scale,
        }
        positive = carrier.conditioning(clip, prompts, drawing.draw_set)
        listed = [item.record(None) for item in prompts.items]
        return io.NodeOutput(positive, latent, prompts.finished_prompts(), prompts, ui={"items": listed})
