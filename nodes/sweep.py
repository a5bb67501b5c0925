from itertools import groupby

from comfy_api.latest import io
from torch import Tensor

from ..styleloom.host.helpers import scoring
from ..styleloom.score import sheet
from ..styleloom.score.drawing import draw
from ..styleloom.score.metrics import Report
from ..styleloom.style.references import References
from ..styleloom.style.sweep import MIXINGS, Stop, sweep
from . import menu, sockets

Sweep = io.Custom("STYLELOOM_SWEEP")


class StyleloomWeightSweep(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("WeightSweep"),
            description="Runs the nodes after it once for each weight and each way of mixing.",
            inputs=[
                sockets.References.Input(
                    "references", tooltip="Two or more styles. The first goes from all the weight to none."
                ),
                io.Int.Input("steps", default=5, min=2, max=21, tooltip="How many weights, both ends included."),
                io.Boolean.Input("separate", default=True, tooltip="A row in which the references stay separate."),
                io.Boolean.Input("linear", default=True, tooltip="A row in which their latents are blended linearly."),
                io.Boolean.Input("slerp", default=True, tooltip="A row in which their latents are blended by SLERP."),
            ],
            outputs=[
                sockets.References.Output(display_name="references", is_output_list=True),
                Sweep.Output(display_name="sweep", tooltip="For Styleloom Sweep Sheet."),
            ],
        )

    @classmethod
    def execute(cls, references: References, steps: int, **rows: bool) -> io.NodeOutput:
        shares = [1 - step / (steps - 1) for step in range(steps)]
        cells = sweep(references, shares, [mixing for mixing in MIXINGS if rows[mixing]])
        return io.NodeOutput([cell.references for cell in cells], tuple(cells))


class StyleloomSweepSheet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("SweepSheet"),
            description="Gathers the pictures of a weight sweep on one sheet.",
            inputs=[
                io.Image.Input("images", tooltip="The sweep's pictures."),
                Sweep.Input("sweep", tooltip="From Styleloom Weight Sweep."),
                io.String.Input(
                    "reports",
                    optional=True,
                    force_input=True,
                    tooltip="From Styleloom Score, for each cell's prompt, figures and warnings.",
                ),
            ],
            outputs=[io.Image.Output(display_name="sheet")],
            is_input_list=True,
        )

    @classmethod
    def execute(
        cls, images: list[Tensor], sweep: list[tuple[Stop, ...]], reports: list[str] | None = None
    ) -> io.NodeOutput:
        steps = sweep[0]
        for name, given in (("images", images), ("reports", reports or steps)):
            if len(given) != len(steps):
                raise ValueError(
                    f"`{name}` has {len(given)} results for {len(steps)} cells. "
                    "Feed the sweep's `references` to Apply and Score."
                )

        scores = [Report.from_json(text) for text in reports] if reports else [None] * len(steps)
        sections = [sheet.reference_section(scoring.pixels_of(steps[0].references))]
        for mixing, cells in groupby(zip(steps, images, scores, strict=True), lambda cell: cell[0].mixing):
            columns = [sheet.Column([step.label], pictures, score) for step, pictures, score in cells]
            sections += sheet.grid(mixing, columns)
        return io.NodeOutput(draw(sections, len(columns)))
