"""A speaker's emotion as mood words, from an audio-classification model."""

from pathlib import Path
from typing import Any

import torch

from .audio import Audio

WINDOW_SECONDS = 10
# By the start of a label, since models spell them "hap", "happy" or "happiness".
MOODS = {
    "neu": "even light, balanced",
    "cal": "serene, soft light",
    "hap": "cheerful, bright warm colours",
    "joy": "cheerful, bright warm colours",
    "exc": "vivid, lively",
    "sad": "sombre, muted cool colours",
    "ang": "fierce, harsh red light",
    "fea": "eerie, long shadows",
    "dis": "murky, sickly green",
    "sur": "startling, a burst of light",
}


def mood_words(label: str) -> str:
    return MOODS.get(label[:3].lower(), label.replace("_", " "))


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
