import json
from dataclasses import asdict

from comfy_api.latest import io
from torch import Tensor

from ..styleloom.host.helpers import scoring
from ..styleloom.host.sets.typed_set import numbering_of
from ..styleloom.score import heat, sheet, table
from ..styleloom.style.references import References
from . import menu, sockets


class StyleloomScore(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Score"),
            description="WMS-DINO, how present each reference's style is, and which pictures are copies.",
            inputs=[
                io.Image.Input("images", tooltip="The pictures to score."),
                sockets.References.Input("references", tooltip="The weighted references. A blend counts as its parts."),
                sockets.dino_input(),
                io.Image.Input(
                    "unstyled", optional=True, tooltip="The same prompts with no style, to measure the gain."
                ),
                sockets.prompts_input(),
                sockets.text_model_input(),
            ],
            outputs=[
                io.Float.Output(display_name="wms"),
                io.String.Output(display_name="report", tooltip="Every figure, for the set and each picture, as JSON."),
                io.Image.Output(display_name="sheet"),
                io.Image.Output(display_name="ranked", tooltip="The pictures, best first and copies last."),
                io.Image.Output(
                    display_name="heat_maps", tooltip="Each part in the colour of the reference it follows."
                ),
                io.String.Output(
                    display_name="reroll", tooltip="For Prompt Set: redoes copies and pictures with no style."
                ),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        images: Tensor,
        references: References,
        model: str,
        unstyled: Tensor | None = None,
        prompts: str = "",
        text_model: str = sockets.TEXT_MODEL,
    ) -> io.NodeOutput:
        numbering = numbering_of(len(images), prompts, cls.hidden)
        labels = scoring.labelled(images, numbering, scoring.prompts_for(len(images), prompts), text_model)
        scored = scoring.score(images, references, model, labels, unstyled)
        report, maps = scored.report, heat.heat_maps(images, scored.readings)
        figures = {"model": model.strip()} | asdict(report)
        return io.NodeOutput(
            report.wms,
            json.dumps(figures, allow_nan=False),
            sheet.score_sheet(report, images, maps, scoring.pixels_of(references)),
            images[[score.position - 1 for score in table.ranked(report)]],
            maps,
            report.reroll,
            ui={"text": [table.table(report)], "scores": [figures]},
        )
