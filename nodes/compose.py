from collections.abc import Sequence
from functools import partial
from typing import Any

from comfy_api.latest import io

from ..styleloom.context.compose import Omission, Source, compose
from ..styleloom.context.scenery import Scenery
from ..styleloom.context.summary import Summariser
from ..styleloom.host import notes
from ..styleloom.host.helpers import models
from ..styleloom.host.sets import text
from ..styleloom.sets import items, lines
from . import menu, sockets

CONTEXT = {
    "caption": "What a photo shows.",
    "speech": "What was said. Only what can be drawn is taken from it.",
    "music": "Words for a track.",
    "tone": "Words for a tone of voice.",
    "weather": "Words for the weather. It overrules the light and sky of caption, music and tone.",
}
SOURCES = ("subject", *CONTEXT, "style")
METADATA_KEY = "styleloom_prompt"
TOKEN_BUDGET = 75  # one chunk of CLIP's
SUMMARY_MODEL = "google-t5/t5-small"
SPEECH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SHOWN_OMISSIONS, SHOWN_CHARACTERS = 12, 300  # about what the panel has room for


class StyleloomComposePrompt(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("ComposePrompt"),
            description="Joins texts into one plain prompt, subject first, within a token budget.",
            inputs=[
                io.String.Input(
                    "subject",
                    multiline=True,
                    default="",
                    optional=True,
                    tooltip="What to draw. Several lines give a prompt each, for Styleloom Prompt Set.",
                ),
                *(
                    io.String.Input(name, default="", optional=True, tooltip=tooltip)
                    for name, tooltip in CONTEXT.items()
                ),
                io.String.Input("style", default="", optional=True, tooltip="Words for the style; they come last."),
                io.Int.Input(
                    "token_budget",
                    default=TOKEN_BUDGET,
                    min=4,
                    max=2048,
                    optional=True,
                    tooltip="In CLIP tokens; 75 is one chunk. Subject and style come first, "
                    "and the other sources share the rest.",
                ),
                *(
                    io.Float.Input(
                        f"{name}_emphasis",
                        default=1.0,
                        min=0.0,
                        max=2.0,
                        step=0.05,
                        optional=True,
                        tooltip=f"The prompt weight of {name}. Higher also gives it more room; 0 leaves it out.",
                    )
                    for name in SOURCES
                ),
                io.Combo.Input(
                    "method",
                    options=["template", "t5 summary"],
                    default="template",
                    optional=True,
                    tooltip="template keeps every source. t5 summary is the authors' way, and often drops one.",
                ),
                sockets.model_input(SUMMARY_MODEL, "For t5 summary, a T5 model", optional=True),
                sockets.model_input(
                    SPEECH_MODEL,
                    "To tell a scene from small talk (empty leaves that to rules), a BERT sentence model",
                    "speech_model",
                    optional=True,
                ),
            ],
            outputs=[io.String.Output(display_name="prompt")],
            hidden=[io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> str:
        return notes.fingerprint()

    @classmethod
    def execute(
        cls,
        token_budget: int = TOKEN_BUDGET,
        method: str = "template",
        model: str = SUMMARY_MODEL,
        speech_model: str = SPEECH_MODEL,
        **inputs: Any,
    ) -> io.NodeOutput:
        subject, *context, style = (
            Source(name, inputs.get(name) or "", inputs.get(f"{name}_emphasis", 1.0)) for name in SOURCES
        )
        if method == "t5 summary" and (
            said := [s.text.strip().rstrip(".") for s in context if s.text.strip() and s.emphasis]
        ):
            context = [Source("caption", models.load(Summariser, model)(". ".join(said) + "."))]
        subjects = [Source("subject", line, subject.emphasis) for line in _subjects(subject.text)]
        judge = partial(_scenery, speech_model) if speech_model.strip() else None
        composed = compose(subjects, [*context, style], token_budget, text.count_tokens, judge)
        notes.add(cls.hidden, prompt := "\n".join(composed.prompts))
        left_out = list(map(_described, composed.omissions[:SHOWN_OMISSIONS]))
        return io.NodeOutput(prompt, ui={"text": [prompt], "left_out": left_out})


def _subjects(text: str) -> list[str]:
    """One line stays as it was typed. Several are a list, which is read as Prompt Set reads it."""
    if len(typed := [line for line in map(lines.tidy, text.splitlines()) if line]) > 1:
        typed = [lines.with_reroll(row.text, row.rolls) if row.rolls else row.text for row in lines.listed(text)]
    items.check_drawn("subject", len(typed))
    return typed or [""]


def _scenery(model: str, phrases: Sequence[str]) -> list[float]:
    return models.load(Scenery, model)(phrases)


def _described(omission: Omission) -> str:
    shown = omission.text[:SHOWN_CHARACTERS] + "\u2026" * (len(omission.text) > SHOWN_CHARACTERS)
    return f"Left out of {omission.source} ({omission.reason}): {shown}"


def _write(metadata: notes.Metadata, prompts: list[str]) -> None:
    metadata.set_meta(METADATA_KEY, "\n".join(prompts))


notes.WRITERS[StyleloomComposePrompt.__name__] = _write
