import json
from typing import Any

from comfy_api.latest import io

from ..styleloom.context.audio import MAX_HOURS, Audio
from ..styleloom.context.music import Tagger
from ..styleloom.context.music_labels import DEFAULTS, parse_labels
from ..styleloom.context.speech import Transcriber
from ..styleloom.context.tone import ToneReader, mood_words
from ..styleloom.host.helpers import models
from . import sockets

AUDIO_TOOLTIP = f"Any sample rate, mono or stereo, up to {MAX_HOURS} hours."
SILENCE = "(silence)"


def _audio(audio: dict[str, Any]) -> Audio:
    return Audio(audio["waveform"], int(audio["sample_rate"]))


def _scored_outputs() -> list[Any]:
    return [io.String.Output(display_name="words"), io.String.Output(display_name="scores", tooltip="As JSON.")]


def _likeliest(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {score:.0%}" for name, score in list(scores.items())[:3])


class StyleloomTranscribe(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomTranscribe",
            display_name="Styleloom Transcribe",
            category=sockets.CATEGORY,
            description="Writes down what is said. Silence and instrumental music give empty text.",
            inputs=[
                io.Audio.Input("audio", tooltip=AUDIO_TOOLTIP),
                sockets.model_input("openai/whisper-small", "A Whisper model of any size"),
                io.String.Input(
                    "language", default="auto", tooltip="auto, a code such as de, or a name such as German."
                ),
                io.Boolean.Input(
                    "translate", default=True, tooltip="Give English, which image models understand best."
                ),
            ],
            outputs=[io.String.Output(display_name="text"), io.String.Output(display_name="language")],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, audio: dict[str, Any], model: str, language: str, translate: bool) -> io.NodeOutput:
        recording = _audio(audio)
        text, spoken = models.load(Transcriber, model)(recording, language, translate)
        return sockets.shown(text, spoken, text=text)


class StyleloomMusicTags(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomMusicTags",
            display_name="Styleloom Music Tags",
            category=sockets.CATEGORY,
            description="Picks a track's genre, mood and instrument, and gives words one can draw for each.",
            inputs=[
                io.Audio.Input("audio", tooltip=AUDIO_TOOLTIP),
                sockets.model_input("laion/larger_clap_general", "A CLAP model, or a laion-clap .pt file"),
                *(
                    io.String.Input(
                        group,
                        multiline=True,
                        default=labels,
                        tooltip="One 'label: words to draw' on each line. Empty skips this group.",
                    )
                    for group, labels in DEFAULTS.items()
                ),
            ],
            outputs=_scored_outputs(),
            is_output_node=True,
        )

    @classmethod
    def execute(cls, audio: dict[str, Any], model: str, **groups: str) -> io.NodeOutput:
        recording, labels = _audio(audio), parse_labels({group: groups[group] for group in DEFAULTS})
        ranked = models.load(Tagger, model)(recording, labels)
        words = ", ".join(entries[0][0].words for entries in ranked.values())
        scores = {group: {label.name: score for label, score in entries} for group, entries in ranked.items()}
        lines = [words or SILENCE, *(f"{group}: {_likeliest(found)}" for group, found in scores.items())]
        return sockets.shown(words, json.dumps(scores, allow_nan=False), text="\n".join(lines))


class StyleloomVoiceTone(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomVoiceTone",
            display_name="Styleloom Voice Tone",
            category=sockets.CATEGORY,
            description="Turns a speaker's emotion into mood words.",
            inputs=[
                io.Audio.Input("audio", tooltip=AUDIO_TOOLTIP),
                sockets.model_input("superb/wav2vec2-base-superb-er", "A wav2vec2, HuBERT or WavLM emotion classifier"),
            ],
            outputs=_scored_outputs(),
            is_output_node=True,
        )

    @classmethod
    def execute(cls, audio: dict[str, Any], model: str) -> io.NodeOutput:
        recording = _audio(audio)
        scores = models.load(ToneReader, model)(recording)
        words = mood_words(next(iter(scores), ""))
        text = f"{words}\n{_likeliest(scores)}" if scores else SILENCE
        return sockets.shown(words, json.dumps(scores, allow_nan=False), text=text)
