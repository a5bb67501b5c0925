"""A speaker's emotion as mood words, from an audio-classification model."""

from pathlib import Path
from typing import Any

import torch

from .audio import Audio

WINDOW_SECONDS = 10  # about one utterance, as the model was trained on
# By the start of a label, since models spell them "hap", "happy" or "happiness".
MOODS = {
    "neu": ("neutral", "even light, balanced"),
    "cal": ("calm", "serene, soft light"),
    "hap": ("happy", "cheerful, bright warm colours"),
    "joy": ("joyful", "cheerful, bright warm colours"),
    "exc": ("excited", "vivid, lively"),
    "sad": ("sad", "sombre, muted cool colours"),
    "ang": ("angry", "fierce, harsh red light"),
    "fea": ("fearful", "eerie, long shadows"),
    "dis": ("disgusted", "murky, sickly green"),
    "sur": ("surprised", "startling, a burst of light"),
}


def mood_of(label: str) -> tuple[str, str]:
    """The emotion's name, and words to draw it with."""
    return MOODS.get(label[:3].lower(), (label.replace("_", " "),) * 2)


class ToneReader(torch.nn.Module):
    model_types = ("wav2vec2", "hubert", "wavlm")

    def __init__(self, folder: Path, load: Any) -> None:
        from transformers import AutoModelForAudioClassification, Wav2Vec2FeatureExtractor

        super().__init__()
        self.network = load(AutoModelForAudioClassification)
        self.extractor = Wav2Vec2FeatureExtractor.from_json_file(folder / "preprocessor_config.json")

    def forward(self, audio: Audio) -> dict[str, float]:
        """Each emotion's probability over the whole recording, likeliest first. Silence has none."""
        rate, total = self.extractor.sampling_rate, torch.zeros(self.network.config.num_labels)
        for window in audio.windows(rate, WINDOW_SECONDS):
            values = self.extractor(window, sampling_rate=rate, return_tensors="pt")["input_values"]
            total += self.network(values.to(self.network.device)).logits[0].softmax(0).cpu() * len(window)
        if not total.any():
            return {}
        return {
            self.network.config.id2label[i]: float(total[i] / total.sum())
            for i in total.argsort(descending=True).tolist()
        }
