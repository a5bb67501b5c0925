import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..styleloom.host.pictures import load_image, moodboard, previews
from ..styleloom.style import board
from ..styleloom.style.pictures import Picture, prepare
from ..styleloom.style.references import EVERYTHING, Reference, as_one_style, chain, check_count
from . import menu, sockets


class StyleloomMoodboard(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Moodboard"),
            description="Many references in one node: dropped pictures, a folder, or any list or batch.",
            inputs=[
                io.String.Input(
                    "pictures", default="", optional=True, tooltip=f"Files in the input folder. {board.FORM}"
                ),
                io.String.Input(
                    "folder",
                    default="",
                    optional=True,
                    tooltip="A folder in ComfyUI's input folder. All its pictures count.",
                ),
                sockets.weight_input("Of the whole board, beside other references.", optional=True),
                io.Image.Input("images", optional=True, tooltip="More pictures: any list or batch."),
                sockets.References.Input("references", optional=True, tooltip="Earlier references to add these to."),
                sockets.region_input(),
                sockets.take_input(),
            ],
            outputs=[sockets.References.Output(display_name="references", is_output_list=True)],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_input_list=True,
        )

    @classmethod
    def fingerprint_inputs(cls, pictures: Sequence[Any] = ("",), folder: Sequence[Any] = ("",), **_: Any) -> str:
        """Linked names have no value here, and then the files are looked at in every job."""
        try:
            return repr(_tiles(pictures, folder)[1])
        except (ValueError, TypeError, AttributeError):  # `execute` reports it
            return uuid.uuid4().hex

    @classmethod
    def execute(
        cls, pictures: Sequence[str] = ("",), folder: Sequence[str] = ("",), images: Sequence[Tensor] = (), **lists: Any
    ) -> io.NodeOutput:
        entries, tiles = _tiles(pictures, folder)
        if lost := [tile.entry.file for tile in tiles if tile.problem == moodboard.MISSING and tile.entry.counts]:
            raise FileNotFoundError(
                f"`pictures` has {', '.join(lost)}, {moodboard.MISSING}. Add it again, or remove it."
            )
        chosen = {entry.file: entry for entry in entries}
        numbers = (f"#{number + 1}" for number in range(sum(map(len, images))))
        wired = [chosen.get(number, board.Entry(number)) for number in numbers]
        check_count(sum(tile.counts for tile in tiles) + sum(entry.counts for entry in wired))
        arrived = list(_wired_pictures(cls.hidden, images))
        weighted = [(moodboard.picture_of(tile), tile.entry.weight) for tile in tiles if tile.counts]
        weighted += [(picture, entry.weight) for picture, entry in zip(arrived, wired, strict=True) if entry.counts]
        skipped = [f"Skipped {tile.entry.file}: {tile.problem}" for tile in tiles if tile.problem]
        if not weighted:
            raise ValueError(
                " ".join(("The moodboard has no picture that is on. Drop some on it, or name a `folder`.", *skipped))
            )
        chains = []
        for inputs in sockets.each_of(lists):
            take, region = inputs.get("take", EVERYTHING), sockets.region(inputs.get("region"))
            own = (Reference(picture, weight, take=take, region=region) for picture, weight in weighted)
            chains.append(chain(inputs.get("references"), as_one_style(own, inputs.get("weight", 1.0))))
        text = f"Used {len(weighted)} of {len(tiles) + len(wired)}" + f", and skipped {len(skipped)}" * bool(skipped)
        thumbnails = list(map(previews.thumbnail, arrived))
        return io.NodeOutput(chains, ui={"text": [text], "skipped": skipped, "thumbnails": thumbnails})


def _tiles(pictures: Sequence[str], folders: Sequence[str]) -> tuple[list[board.Entry], list[moodboard.Tile]]:
    entries = [entry for text in pictures for entry in board.parse(text)]
    return entries, moodboard.tiles_of(entries, folders)


def _wired_pictures(hidden: Any, images: Sequence[Tensor]) -> Iterator[Picture]:
    for index, batch in enumerate(images):
        restored = load_image.restore(hidden, "images", batch, index)
        yield from (prepare(picture, restored.painted) for picture in restored.pictures)
