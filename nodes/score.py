import json
from dataclasses import asdict

from comfy_api.latest import io
from torch import Tensor

from ..styleloom.host.helpers import scoring
from ..styleloom.prompts import tidy_lines
from ..styleloom.score import sheet, table
from ..styleloom.style.references import References
from . import sockets

TEXT_MODEL = "openai/clip-vit-base-patch32"


class StyleloomScore(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomScore",
            display_name="Styleloom Score",
            category=sockets.CATEGORY,
            description="WMS-DINO, with the cosine to each reference, missing styles and copies.",
            inputs=[
                io.Image.Input("images", tooltip="The pictures to score."),
                sockets.References.Input("references", tooltip="The weighted references. A blend counts as its parts."),
                sockets.model_input("facebook/dino-vitb8", "A DINO or DINOv2 model"),
                io.Image.Input(
                    "unstyled", optional=True, tooltip="The same prompts with no style, to measure the gain."
                ),
                io.String.Input(
                    "prompts",
                    multiline=True,
                    default="",
                    optional=True,
                    tooltip="A line for each picture, or one for all: labels the sheet and adds CLIP text alignment.",
                ),
                sockets.model_input(
                    TEXT_MODEL, "For text alignment (empty skips it), a CLIP model", "text_model", True
                ),
            ],
            outputs=[
                io.Float.Output(display_name="wms"),
                io.String.Output(display_name="report", tooltip="Every figure, for the set and each picture, as JSON."),
                io.Image.Output(display_name="sheet"),
                io.Image.Output(display_name="ranked", tooltip="The pictures, best first and copies last."),
            ],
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
        text_model: str = TEXT_MODEL,
    ) -> io.NodeOutput:
        report = scoring.score(images, references, model, unstyled, tidy_lines(prompts), text_model)
        figures = {"model": model.strip()} | asdict(report)
        return io.NodeOutput(
            report.wms,
            json.dumps(figures, allow_nan=False),
            sheet.score_sheet(report, images, [picture.pixels for picture in scoring.pictures_of(references)]),
            images[[score.number - 1 for score in table.ranked(report)]],
            ui={"text": [table.table(report)], "scores": [figures]},
        )
