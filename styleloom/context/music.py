"""Zero-shot tags for a track, from LAION's CLAP."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .audio import Audio, batched
from .music_labels import Label
from .tokens import padded

WINDOW_SECONDS = 10  # on anything longer CLAP listens to a random part
BATCH = 4  # windows in one pass, which bounds its memory


class Tagger(torch.nn.Module):
    model_types = ("clap",)

    def __init__(self, folder: Path, load: Any, checkpoint: Path | None = None) -> None:
        """With a laion-clap `checkpoint`, `folder` supplies only RoBERTa's tokenizer."""
        from tokenizers import Tokenizer
        from transformers import ClapFeatureExtractor, ClapModel

        super().__init__()
        if checkpoint:
            from .laion import load_checkpoint

            self.network, self.extractor = load_checkpoint(checkpoint)
        else:
            self.network = load(ClapModel)
            self.extractor = ClapFeatureExtractor.from_json_file(folder / "preprocessor_config.json")
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_padding(pad_id=self.network.config.text_config.pad_token_id)
        self.tokenizer.enable_truncation(77)
        self._sentences: tuple[list[str], Tensor] | None = None

    def forward(self, audio: Audio, labels: list[Label]) -> dict[str, list[tuple[Label, float]]]:
        """For each group, its labels with probabilities, likeliest first. Silence has none."""
        track = self.embed_audio(audio)
        if track is None:
            return {}
        logits = self.embed_text([label.sentence for label in labels]) @ track * self.network.logit_scale_a.exp().item()
        ranked = {}
        for group in dict.fromkeys(label.group for label in labels):
            rows = [index for index, label in enumerate(labels) if label.group == group]
            scores = zip((labels[row] for row in rows), logits[rows].softmax(0).tolist(), strict=True)
            ranked[group] = sorted(scores, key=lambda entry: -entry[1])
        return ranked

    def embed_audio(self, audio: Audio) -> Tensor | None:
        """The mean over fixed windows, each counting by its length."""
        rate, total = self.extractor.sampling_rate, None
        for windows in batched(audio.windows(rate, WINDOW_SECONDS), BATCH):
            windows = [window[: self.extractor.nb_max_samples] for window in windows]
            features = self.extractor(windows, sampling_rate=rate, return_tensors="pt")["input_features"]
            # The extractor would mark a random window as longer, for models with fusion.
            longer = torch.zeros(len(windows), 1, dtype=torch.bool, device=self.network.device)
            pooled = self.network.audio_model(features.float().to(self.network.device), longer).pooler_output
            embeddings = F.normalize(self.network.audio_projection(pooled), dim=1).cpu()
            part = embeddings.new_tensor([len(window) / rate for window in windows]) @ embeddings
            total = part if total is None else total + part
        return None if total is None else F.normalize(total, dim=0)

    def embed_text(self, sentences: list[str]) -> Tensor:
        if self._sentences is None or self._sentences[0] != sentences:
            pooled = self.network.text_model(*padded(self.tokenizer, sentences, self.network.device)).pooler_output
            self._sentences = sentences, F.normalize(self.network.text_projection(pooled), dim=1).cpu()
        return self._sentences[1]
