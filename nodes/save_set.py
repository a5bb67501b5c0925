import json
import uuid
from collections.abc import Sequence
from typing import Any

from comfy_api.latest import io
from PIL import Image
from torch import Tensor

from ..styleloom.host.sets import provenance, saving
from ..styleloom.pixels import as_image
from ..styleloom.sets.items import Item, PromptSet
from ..styleloom.sets.manifest import CSV, SCORES
from ..styleloom.sets.takes import EARLIER
from . import menu, sockets


class StyleloomSaveSet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("SaveSet"),
            description="Saves each picture of a Prompt Set under its own name, with a manifest. Redone ones are kept.",
            inputs=[
                io.Image.Input("images", tooltip="The set's pictures, in its order."),
                sockets.Set.Input("set", tooltip="From Prompt Set."),
                io.String.Input("folder", default="styleloom/set", tooltip="A folder in ComfyUI's output folder."),
                io.Mask.Input("mask", optional=True, tooltip="White stays and black becomes transparent."),
                io.String.Input(
                    "scores", optional=True, force_input=True, tooltip="Score's `report`, for the manifest."
                ),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.extra_pnginfo, io.Hidden.unique_id],
            is_input_list=True,
            is_output_node=True,
        )

    @classmethod
    def validate_inputs(cls, folder: Sequence[Any]) -> bool | str:
        """So that a bad name is refused before the pictures are drawn."""
        try:
            for typed in filter(None, folder):
                saving.folder_of(typed)
        except ValueError as error:
            return str(error)
        return True

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> str:
        """A file may have been deleted, and those that are there are not written again."""
        return uuid.uuid4().hex

    @classmethod
    def execute(
        cls,
        images: Sequence[Tensor],
        set: Sequence[PromptSet],
        folder: Sequence[str],
        mask: Sequence[Tensor] = (),
        scores: Sequence[str] = (),
    ) -> io.NodeOutput:
        graph = (cls.hidden and cls.hidden.prompt) or {}
        link = graph[cls.hidden.unique_id]["inputs"]["images"] if graph and cls.hidden.unique_id in graph else None
        if provenance.is_reordered(graph, link):
            raise ValueError("`images` is Score's `ranked`, which is not in the set's order. Take it from before.")
        if len(folder) > 1:
            raise ValueError("`folder` is a list. Give one folder to each Save Set.")
        items, seed = _items(images, set), provenance.seed_of(graph, link)
        style = "; ".join(filter(None, (set[0].style, *provenance.style_of(graph, link))))
        pictures = [as_image(picture) for batch in images for picture in batch]
        assets = [
            saving.Asset(item.stem, picture, item.record(seed) | {"style": style} | figures)
            for item, picture, figures in zip(items, _cut_out(pictures, mask), _scores(scores, len(items)), strict=True)
        ]
        graphs = ({"prompt": graph} | (cls.hidden.extra_pnginfo or {})) if graph else {}
        saved = saving.save(saving.folder_of(folder[0]), assets, graphs)
        records = [asset.record for asset in assets]
        return io.NodeOutput(ui={"images": saved.files, "records": records, "text": [_summary(saved, len(assets))]})


def _items(batches: Sequence[Tensor], sets: Sequence[PromptSet]) -> list[Item]:
    """For each picture. A list of whole sets, as a sweep gives, is one take after another."""
    items, count = [item for one in sets for item in one.items], sum(map(len, batches))
    if count == len(items):
        return items
    if all(len(batch) == len(items) for batch in batches):
        return items * len(batches)
    raise ValueError(
        f"`images` has {count} pictures, and `set` has {len(items)} items. Connect the Prompt Set that made them, "
        "and choose items with its `only`."
    )


def _cut_out(pictures: Sequence[Image.Image], masks: Sequence[Tensor]) -> Sequence[Image.Image]:
    each = [one for batch in masks for one in batch.reshape(-1, *batch.shape[-2:])]
    if len(each) not in (0, 1, len(pictures)):
        raise ValueError(f"`mask` has {len(each)} masks for {len(pictures)} pictures. Give one, or one for each.")
    if each and not any(one.any() for one in each):
        raise ValueError("`mask` is all black, so nothing would be left. White is what stays; see Invert Mask.")
    for picture, alpha in zip(pictures, each * (len(pictures) if len(each) == 1 else 1), strict=False):
        picture.putalpha(as_image(alpha).resize(picture.size, Image.Resampling.BILINEAR))
    return pictures


def _scores(reports: Sequence[str], count: int) -> list[dict[str, Any]]:
    try:
        found = [{name: one[name] for name in SCORES} for text in reports for one in json.loads(text)["pictures"]]
    except (ValueError, KeyError, TypeError):
        raise ValueError("`scores` is not a report. Connect the `report` of Styleloom Score.") from None
    if found and len(found) != count:
        raise ValueError(f"`scores` is for {len(found)} pictures, and `images` has {count}. Score the same pictures.")
    return [{"scores": one} for one in found] or [{}] * count


def _summary(saved: saving.Saved, count: int) -> str:
    lines = [
        f"Saved {saved.written}" + f", and left {count - saved.written} unchanged" * (saved.written < count),
        f"Moved {saved.redone} to {EARLIER}/" * bool(saved.redone),
        f"{CSV} is open elsewhere, and not up to date" * (not saved.csv_written),
    ]
    return "\n".join(filter(None, lines))
