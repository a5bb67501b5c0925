import json
from collections.abc import Iterable
from typing import Any

from comfy_api.latest import io

from ..styleloom.context.audio import MAX_HOURS, Audio
from ..styleloom.context.music import Tagger
from ..styleloom.context.music_labels import DEFAULTS, parse_labels
from ..styleloom.context.speech import Transcriber
from ..styleloom.context.tone import ToneReader, mood_of
from ..styleloom.host.helpers import models
from . import menu, sockets

WHISPER, CLAP, WAV2VEC = "openai/whisper-small", "laion/larger_clap_general", "superb/wav2vec2-base-superb-er"
NO_AUDIO = "No audio came, so there are no words."
NO_SPEECH = "No speech was heard."
SILENCE = "The recording is silent."
Recording = dict[str, Any] | None


def _audio_input() -> Any:
    """Optional, so that its source can be bypassed. The inputs after it must be too, or they would move before it."""
    tooltip = f"Any sample rate, mono or stereo, up to {MAX_HOURS} hours. With none there are no words."
    return io.Audio.Input("audio", optional=True, tooltip=tooltip)


def _audio(audio: dict[str, Any]) -> Audio:
    return Audio(audio["waveform"], int(audio["sample_rate"]))


def _scored_outputs() -> list[Any]:
    return [io.String.Output(display_name="words"), io.String.Output(display_name="scores", tooltip="As JSON.")]


def _likeliest(scores: Iterable[tuple[str, float]]) -> str:
    return ", ".join(f"{name} {score:.0%}" for name, score in list(scores)[:3])


class StyleloomTranscribe(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Transcribe"),
            description="Writes down what is said. Silence and instrumental music give empty text.",
            inputs=[
                _audio_input(),
                sockets.model_input(WHISPER, "A Whisper model of any size", optional=True),
                io.String.Input(
                    "language",
                    default="auto",
                    optional=True,
                    tooltip="auto, a code such as de, or a name such as German.",
                ),
                io.Boolean.Input(
                    "translate",
                    default=True,
                    optional=True,
                    tooltip="Give English, which image models understand best.",
                ),
            ],
            outputs=[io.String.Output(display_name="text"), io.String.Output(display_name="language")],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls, audio: Recording = None, model: str = WHISPER, language: str = "auto", translate: bool = True
    ) -> io.NodeOutput:
        if audio is None:
            return sockets.shown("", "", text=NO_AUDIO)
        recording = _audio(audio)
        text, spoken = models.load(Transcriber, model)(recording, language, translate)
        return sockets.shown(text, spoken, text=text or NO_SPEECH)


class StyleloomMusicTags(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("MusicTags"),
            description="Picks a track's genre, mood and instrument, and gives words one can draw for each.",
            inputs=[
                _audio_input(),
                sockets.model_input(CLAP, "A CLAP model, or a laion-clap .pt file", optional=True),
                *(
                    io.String.Input(
                        group,
                        multiline=True,
                        default=labels,
                        optional=True,
                        tooltip="One 'label: words to draw' on each line. Empty skips this group.",
                    )
                    for group, labels in DEFAULTS.items()
                ),
            ],
            outputs=_scored_outputs(),
            is_output_node=True,
        )

    @classmethod
    def execute(cls, audio: Recording = None, model: str = CLAP, **groups: str) -> io.NodeOutput:
        if audio is None:
            return sockets.shown("", "{}", text=NO_AUDIO)
        recording, labels = _audio(audio), parse_labels(DEFAULTS | groups)
        ranked = models.load(Tagger, model)(recording, labels)
        words = ", ".join(entries[0][0].words for entries in ranked.values())
        scores = {group: {label.name: score for label, score in entries} for group, entries in ranked.items()}
        lines = [words or SILENCE, *(f"{group}: {_likeliest(found.items())}" for group, found in scores.items())]
        return sockets.shown(words, json.dumps(scores, allow_nan=False), text="\n".join(lines))


class StyleloomVoiceTone(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("VoiceTone"),
            description="Turns a speaker's emotion into mood words.",
            inputs=[
                _audio_input(),
                sockets.model_input(WAV2VEC, "A wav2vec2, HuBERT or WavLM emotion classifier", optional=True),
            ],
            outputs=_scored_outputs(),
            is_output_node=True,
        )

    @classmethod
    def execute(cls, audio: Recording = None, model: str = WAV2VEC) -> io.NodeOutput:
        if audio is None:
            return sockets.shown("", "{}", text=NO_AUDIO)
        recording = _audio(audio)
        scores = models.load(ToneReader, model)(recording)
        words = mood_of(next(iter(scores), ""))[1]
        named = ((mood_of(label)[0], score) for label, score in scores.items())
        text = f"{words}\n{_likeliest(named)}" if scores else SILENCE
        return sockets.shown(words, json.dumps(scores, allow_nan=False), text=text)
