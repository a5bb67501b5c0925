from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..styleloom.host.pictures import style_folder
from ..styleloom.style import style_file
from ..styleloom.style.references import References, as_one_style, chain, normalised, originals
from ..styleloom.style.settings import Settings
from . import sockets


class StyleloomSaveStyle(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomSaveStyle",
            display_name="Styleloom Save Style",
            category=sockets.CATEGORY,
            description="Saves references and settings as one file in models/styleloom_styles.",
            inputs=[
                sockets.References.Input("references", tooltip="Saved with their masks, captions and weights."),
                io.String.Input("name", default="my style", tooltip="The file's name, with no folder."),
                sockets.preset_input("Saved with the style. `settings` change or replace it, as on Apply."),
                io.Boolean.Input("overwrite", default=False, tooltip="Replace a different style that has this name."),
                sockets.Settings.Input("settings", optional=True, tooltip="Fine controls to save."),
            ],
            outputs=[
                sockets.References.Output(display_name="references"),
                sockets.Settings.Output(display_name="settings"),
            ],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, name: Any = None, **_: Any) -> str:
        return _stamp(name)

    @classmethod
    def execute(
        cls, references: References, name: str, preset: str, overwrite: bool, settings: Settings | None = None
    ) -> io.NodeOutput:
        normalised(references)  # a style with no weight could never be used
        path, style = style_folder.path_of(name), style_file.Style(references, (settings or Settings()).on(preset))
        style_file.write(path, style, overwrite)
        return sockets.shown(references, style.settings, text=f"Saved {path.name}")


class StyleloomLoadStyle(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomLoadStyle",
            display_name="Styleloom Load Style",
            category=sockets.CATEGORY,
            description="Loads a saved style, for any checkpoint.",
            inputs=[
                io.Combo.Input("name", options=style_folder.names(), tooltip="A file in models/styleloom_styles."),
                sockets.weight_input(
                    "Of the whole style, beside other references. Its own pictures keep their proportions."
                ),
                sockets.References.Input(
                    "references", optional=True, tooltip="Earlier references to add this style to."
                ),
                sockets.region_input(),
            ],
            outputs=[
                sockets.References.Output(display_name="references"),
                sockets.Settings.Output(display_name="settings"),
            ],
        )

    @classmethod
    def validate_inputs(cls, name: str) -> bool:
        """The list of names is made once, and a style saved by an earlier job in the queue is not on it."""
        return True

    @classmethod
    def fingerprint_inputs(cls, name: Any = None, **_: Any) -> str:
        return _stamp(name)

    @classmethod
    def execute(
        cls, name: str, weight: float, references: References | None = None, region: Tensor | None = None
    ) -> io.NodeOutput:
        if not (path := style_folder.path_of(name)).is_file():
            raise FileNotFoundError(f"`name` is {name!r}, and there is no such style. Put the file in {path.parent}.")
        style = style_file.read(path)
        weighted = as_one_style(style.references, weight)
        if where := sockets.region(region):
            weighted = tuple(replace(r, region=r.region.within(where) if r.region else where) for r in weighted)
        lines = [f"{one.weight:.0%} {one.caption}".strip() for one in originals(normalised(style.references))]
        return sockets.shown(chain(references, weighted), style.settings, text="\n".join(lines))


def _stamp(name: Any) -> str:
    """Changes whenever the file does. A linked name has no value here, so then every style counts."""
    try:
        files = [style_folder.path_of(one).stat() for one in ([name] if name else style_folder.names())]
    except (OSError, ValueError):  # `execute` reports it
        return ""
    return repr([(file.st_mtime_ns, file.st_size) for file in files])
