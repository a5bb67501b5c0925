import uuid
from typing import Any

from comfy_api.latest import io

from ..styleloom.host.pictures import set_folder
from ..styleloom.sets.items import PromptSet
from . import menu, sockets


class StyleloomLoadSet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("LoadSet"),
            description="A sketch or other picture for each item of a Prompt Set, from a folder.",
            inputs=[
                sockets.Set.Input("set", tooltip="From Prompt Set."),
                io.String.Input(
                    "folder",
                    default="sketches",
                    tooltip="A folder in ComfyUI's input folder. Its files pair by the rows' names, or else in order.",
                ),
            ],
            outputs=[io.Image.Output(tooltip="One for each item that is drawn.")],
        )

    @classmethod
    def fingerprint_inputs(cls, folder: Any = None, **_: Any) -> str:
        """A linked name has no value here, and then the files are read in every job."""
        try:
            return repr(set_folder.files_in(folder))
        except (AttributeError, ValueError):  # `execute` reports it
            return uuid.uuid4().hex

    @classmethod
    def execute(cls, set: PromptSet, folder: str) -> io.NodeOutput:
        return io.NodeOutput(set_folder.pictures_for(set, folder))
