import json
from itertools import groupby

from comfy_api.latest import io
from torch import Tensor

from ..styleloom.host.helpers import scoring
from ..styleloom.score import sheet, table
from ..styleloom.style.references import References
from ..styleloom.style.sweep import MIXINGS, Step, sweep
from . import sockets

Sweep = io.Custom("STYLELOOM_SWEEP")
SHEET_PICTURES = 4


class StyleloomWeightSweep(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomWeightSweep",
            display_name="Styleloom Weight Sweep",
            category=sockets.CATEGORY,
            description="Runs the nodes after it once for each weight and each way of mixing.",
            inputs=[
                sockets.References.Input(
                    "references", tooltip="Two or more. The first goes from all the weight to none."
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
            node_id="StyleloomSweepSheet",
            display_name="Styleloom Sweep Sheet",
            category=sockets.CATEGORY,
            description="Gathers the pictures of a weight sweep on one sheet.",
            inputs=[
                io.Image.Input(
                    "images", tooltip=f"The sweep's pictures. The first {SHEET_PICTURES} of each batch are shown."
                ),
                Sweep.Input("sweep", tooltip="From Styleloom Weight Sweep."),
                io.String.Input(
                    "reports", optional=True, force_input=True, tooltip="From Styleloom Score, to label each cell."
                ),
            ],
            outputs=[io.Image.Output(display_name="sheet")],
            is_input_list=True,
        )

    @classmethod
    def execute(
        cls, images: list[Tensor], sweep: list[tuple[Step, ...]], reports: list[str] | None = None
    ) -> io.NodeOutput:
        steps = sweep[0]
        for name, given in (("images", images), ("reports", reports or steps)):
            if len(given) != len(steps):
                raise ValueError(
                    f"`{name}` has {len(given)} results for {len(steps)} cells. "
                    "Feed the sweep's `references` to Apply and Score."
                )

        def cell(index: int, row: int) -> sheet.Cell:
            labels = [f"{steps[index].share:.0%} / {1 - steps[index].share:.0%}"]
            if reports:
                score = json.loads(reports[index])["pictures"][row]
                labels = [f"{labels[0]}  WMS {score['wms']:.3f}", f"cosines {table.cosines(score['cosines'])}"]
            return sheet.Cell(images[index][row], labels)

        sources = [picture.pixels for picture in scoring.pictures_of(steps[0].references)]
        sections = [sheet.reference_section(sources, [f"Reference {n + 1}" for n in range(len(sources))])]
        for mixing, group in groupby(range(len(steps)), lambda index: steps[index].mixing):
            columns, rows = list(group), range(min(SHEET_PICTURES, *map(len, images)))
            sections.append(sheet.Section([mixing], [cell(index, row) for row in rows for index in columns]))
        return io.NodeOutput(sheet.draw(sections, len(columns)))
