import json
from typing import Any

import comfy.samplers
from comfy_api.latest import io
from torch import Tensor

from ..styleloom.host.compare import Bench, compare
from ..styleloom.host.helpers import scoring
from ..styleloom.host.sets.typed_set import numbering_of
from ..styleloom.style.references import References
from ..styleloom.style.settings import Settings
from ..styleloom.style.variants import PRESET, VARIABLES, variants
from . import menu, sockets

AS_KSAMPLER = "As on the KSampler."


class StyleloomCompare(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        sampler = comfy.samplers.KSampler
        return io.Schema(
            **menu.entry("Compare"),
            description="Draws your prompts unstyled and at several values of one setting, and gives the best.",
            inputs=[
                *sockets.style_inputs(),
                io.Conditioning.Input("positive", tooltip="From Prompt Set. Each prompt is a row of the sheet."),
                io.Conditioning.Input("negative", tooltip=AS_KSAMPLER),
                io.Latent.Input("latent_image", tooltip=AS_KSAMPLER),
                io.Combo.Input("vary", options=list(VARIABLES), default=PRESET, tooltip="The setting to compare."),
                io.String.Input(
                    "values",
                    default="",
                    tooltip="A column for each, such as '0.5, 1, 1.5' or 'auto, balanced'. Empty takes the usual ones.",
                ),
                io.Int.Input(
                    "seed", default=10, min=0, max=2**64 - 1, control_after_generate=True, tooltip="For every column."
                ),
                io.Int.Input("steps", default=25, min=1, max=10000, tooltip=AS_KSAMPLER),
                io.Float.Input("cfg", default=7.0, min=0.0, max=100.0, step=0.1, tooltip=AS_KSAMPLER),
                io.Combo.Input("sampler_name", options=sampler.SAMPLERS, default="euler", tooltip=AS_KSAMPLER),
                io.Combo.Input("scheduler", options=sampler.SCHEDULERS, default="normal", tooltip=AS_KSAMPLER),
                sockets.dino_input("score_model"),
                sockets.prompts_input(),
                sockets.text_model_input(),
                sockets.Settings.Input("settings", optional=True, tooltip="What stays the same. Without them, auto."),
            ],
            outputs=[
                sockets.Settings.Output(display_name="settings", tooltip="The best, for Apply or Save Style."),
                io.Image.Output(display_name="sheet"),
                io.String.Output(display_name="report", tooltip="Every figure of every column, as JSON."),
                io.Image.Output(display_name="images", tooltip="The pictures of the best column."),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        clip: Any,
        vae: Any,
        references: References,
        vary: str,
        values: str,
        score_model: str,
        prompts: str = "",
        text_model: str = sockets.TEXT_MODEL,
        settings: Settings | None = None,
        **sampling: Any,
    ) -> io.NodeOutput:
        tried, count = variants(settings or Settings(), vary, values), len(sampling["latent_image"]["samples"])
        lines, numbering = scoring.prompts_for(count, prompts), numbering_of(count, prompts, cls.hidden)

        def score(pictures: Tensor) -> scoring.Scored:
            return scoring.score(
                pictures, references, score_model, scoring.labelled(pictures, numbering, lines, text_model)
            )

        found = compare(Bench(model, clip, vae, sampling), references, tried, score)
        figures = {"model": score_model.strip()} | found.figures()
        return io.NodeOutput(
            tried[found.best].effect.settings,
            found.as_sheet(scoring.pixels_of(references)),
            json.dumps(figures, allow_nan=False),
            found.trials[found.best].pictures,
            ui={"text": [found.as_table()], "comparison": [figures]},
        )
