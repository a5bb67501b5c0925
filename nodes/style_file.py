import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..styleloom.host.pictures import style_folder
from ..styleloom.style import style_file
from ..styleloom.style.references import References, as_one_style, chain, merged, normalised, originals
from ..styleloom.style.settings import DIALS, Effect, Settings
from . import menu, sockets


class StyleloomSaveStyle(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("SaveStyle"),
            description="Saves references and settings as one file in models/styleloom_styles.",
            inputs=[
                sockets.References.Input("references", tooltip="Saved with their masks, captions and weights."),
                io.String.Input(
                    "name", default="my style", tooltip="The file's name, perhaps after subfolders: 'clients/acme/ink'."
                ),
                sockets.preset_input("Saved with the style. `settings` change or replace it, as on Apply."),
                io.Boolean.Input("overwrite", default=False, tooltip="Replace a different style that has this name."),
                sockets.Settings.Input("settings", optional=True, tooltip="Fine controls to save."),
                *(sockets.dial_input(name, optional=True) for name in DIALS),
                io.String.Input(
                    "words", default="", optional=True, tooltip="Style words for the prompts, such as 'linocut print'."
                ),
                io.String.Input(
                    "note", default="", multiline=True, optional=True, tooltip="For whoever loads the style."
                ),
            ],
            outputs=[
                sockets.References.Output(display_name="references", is_output_list=True),
                sockets.Settings.Output(display_name="settings", is_output_list=True),
                io.String.Output(display_name="words", is_output_list=True),
            ],
            is_input_list=True,
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, name: Sequence[Any] = (None,), **_: Any) -> str:
        """A file that is not there is always saved, and so is one whose name is linked and has no value here."""
        return (name[0] and style_folder.stamp(name[0])) or uuid.uuid4().hex

    @classmethod
    def execute(cls, **lists: Any) -> io.NodeOutput:
        by_file: dict[Path, list[dict[str, Any]]] = {}
        for inputs in sockets.each_of(lists):
            by_file.setdefault(style_folder.path_of(inputs["name"]), []).append(inputs)
        styles = {path: _one_style(path, items) for path, items in by_file.items()}
        style_folder.clear_drafts()
        for path, style in styles.items():
            style_file.write(path, style, all(inputs["overwrite"] for inputs in by_file[path]))
        lines = (f"Saved {_described(path, style)}" for path, style in styles.items())
        outputs = ([getattr(style, name) for style in styles.values()] for name in ("references", "settings", "words"))
        return sockets.shown(*outputs, text="\n".join(lines))


def _one_style(path: Path, items: Sequence[dict[str, Any]]) -> style_file.Style:
    """All the references of a list that go under one name."""
    (rest, *others) = {(_settings(one), one.get("words", "").strip(), one.get("note", "").strip()) for one in items}
    if others:
        raise ValueError(f"A list gives {path.name} several settings or texts. Give `name` a list too, one for each.")
    references = merged([inputs["references"] for inputs in items])
    normalised(references)  # a style with no weight could never be used
    return style_file.Style(references, *rest)


def _settings(inputs: dict[str, Any]) -> Settings:
    settings = (inputs.get("settings") or Settings()).on(inputs["preset"])
    effect = Effect.of(settings, **{name: inputs[name] for name in DIALS if name in inputs})
    moved = (name for name in DIALS if name in inputs and inputs[name] != getattr(Effect, name))
    return settings.changed(**{name: getattr(effect, name) for name in moved})


def _described(path: Path, style: style_file.Style) -> str:
    count = len(originals(style.references))
    return f"{path.name}, with {count} picture{'s' * (count != 1)}"


class StyleloomLoadStyle(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("LoadStyle"),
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
                sockets.Settings.Output(
                    display_name="settings", tooltip="With the saved strength, colour, start and end."
                ),
                io.String.Output(display_name="words", tooltip="The saved style words, for Prompt Set's `style`."),
            ],
        )

    @classmethod
    def validate_inputs(cls, name: str) -> bool:
        """The list of names is made once, and a style saved by an earlier job in the queue is not on it."""
        return True

    @classmethod
    def fingerprint_inputs(cls, name: Any = None, **_: Any) -> str:
        """A linked name has no value here, so then every style counts."""
        return repr([style_folder.stamp(one) for one in ([name] if name else style_folder.names())])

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
        text = f"Loaded {_described(path, style)}"
        return sockets.shown(chain(references, weighted), style.settings, style.words, text=text)
