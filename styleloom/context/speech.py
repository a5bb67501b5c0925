"""Speech as text, from the openai-whisper package with Hugging Face weights."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .audio import Audio, halves, loud_seconds

RATE = 16_000  # Whisper's
WINDOW_SECONDS, SLACK_SECONDS = 30, 8  # Whisper's window, and how much earlier one may end at a pause
FEWEST_TOKENS = 1  # for each second of sound; speech has three or more
SHORT_SECONDS = 4  # of sound may hold just one word
RENAMES = {
    "model.": "",
    "layers": "blocks",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "final_layer_norm": "mlp_ln",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "embed_tokens": "token_embedding",
    "embed_positions.weight": "positional_embedding",
}
DIMENSIONS = {
    "n_mels": "num_mel_bins",
    "n_vocab": "vocab_size",
    "n_audio_ctx": "max_source_positions",
    "n_audio_state": "d_model",
    "n_audio_head": "encoder_attention_heads",
    "n_audio_layer": "encoder_layers",
    "n_text_ctx": "max_target_positions",
    "n_text_state": "d_model",
    "n_text_head": "decoder_attention_heads",
    "n_text_layer": "decoder_layers",
}
_TAGS = re.compile(r"\[[^\]]*\]|\([^)]*\)|\*[^*]*\*|[♪♫🎵🎶]")
# What Whisper writes, from its diet of subtitles, when it hears no words.
_FILLER = re.compile(
    r"(?:\W|music|outro|intro|you|bye|the end|thank(?:s| you)(?: (?:so|very) much)?(?: for watching)?)*", re.I
)


def spoken_words(text: str, no_speech: float, log_probability: float, compression: float) -> str:
    """The words of one window, or nothing if its scores say that they were made up."""
    text = " ".join(_TAGS.sub(" ", text).split())
    signs = (no_speech > 0.2, log_probability < -0.8, compression > 2.4, bool(_FILLER.fullmatch(text)))
    if sum(signs) > 1:  # real speech can show any one of them
        return ""
    return text if re.search(r"\w", text) else ""


class Transcriber(torch.nn.Module):
    model_types = ("whisper",)

    def __init__(self, folder: Path, load: Any) -> None:
        try:
            from whisper.model import ModelDimensions, Whisper
        except ImportError as error:
            raise ImportError(
                f"Styleloom Transcribe needs the openai-whisper package ({error}). "
                "Install Styleloom's requirements.txt with ComfyUI's Python."
            ) from error
        from safetensors.torch import load_file

        super().__init__()
        config = json.loads((folder / "config.json").read_bytes())
        self.network = Whisper(ModelDimensions(**{ours: config[theirs] for ours, theirs in DIMENSIONS.items()}))
        self.network.alignment_heads = None  # sparse, which not every device takes, and only for word timings
        names = re.compile("|".join(map(re.escape, RENAMES)))
        if (file := folder / "model.safetensors").is_file():
            weights = load_file(file)
        else:
            weights = torch.load(folder / "pytorch_model.bin", map_location="cpu", weights_only=True)
        weights.pop("proj_out.weight", None)  # tied to the token embedding
        self.network.load_state_dict({names.sub(lambda m: RENAMES[m[0]], name): x for name, x in weights.items()})

    def forward(self, audio: Audio, language: str, translate: bool) -> tuple[str, str]:
        """The text and the language that most of it was spoken in. An empty `language` detects it."""
        import whisper

        multilingual = self.network.is_multilingual
        options = whisper.DecodingOptions(
            task="translate" if translate and multilingual else "transcribe",
            language=_language_code(language) if multilingual else "en",
            without_timestamps=True,
            fp16=self.network.device.type == "cuda",
        )
        pieces, languages = [], Counter[str]()
        for window in audio.windows(RATE, WINDOW_SECONDS, SLACK_SECONDS):
            for words, spoken in self._heard(window, options):
                pieces.append(words)
                languages[spoken] += len(words)
        return " ".join(pieces), max(languages, key=languages.__getitem__, default="")

    def _heard(self, window: np.ndarray, options: Any) -> list[tuple[str, str]]:
        """Words with their language. Whisper can stop after one sentence, so too few are heard again in two pieces."""
        import whisper

        level = whisper.pad_or_trim(window * (0.9 / np.abs(window).max()))
        mel = whisper.log_mel_spectrogram(level, self.network.dims.n_mels).to(self.network.device)
        result = whisper.decode(self.network, mel, options)
        if not (
            words := spoken_words(result.text, result.no_speech_prob, result.avg_logprob, result.compression_ratio)
        ):
            return []
        whole = [(words, result.language)]
        if (seconds := loud_seconds(window, RATE)) < SHORT_SECONDS or len(result.tokens) >= FEWEST_TOKENS * seconds:
            return whole
        pieces = [heard for piece in halves(window, RATE) for heard in self._heard(piece, options)]
        return max(whole, pieces, key=lambda found: sum(len(words) for words, _ in found))


def _language_code(language: str) -> str | None:
    from whisper.tokenizer import LANGUAGES, TO_LANGUAGE_CODE

    name = re.split(r"[-_]", language.strip().lower())[0]
    if name in ("", "auto"):
        return None
    if name not in LANGUAGES and name not in TO_LANGUAGE_CODE:
        raise ValueError(f"`language` is {language!r}. Use 'auto', a code such as 'de', or a name such as 'German'.")
    return TO_LANGUAGE_CODE.get(name, name)
