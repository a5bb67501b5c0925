"""What a plain script would do with each library, for the same inputs and the same loaded weights."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from scipy.signal import resample_poly

from pack.styleloom.context.caption import LEAD, Captioner
from pack.styleloom.context.music import Tagger
from pack.styleloom.context.speech import Transcriber
from pack.styleloom.context.tone import ToneReader
from pack.styleloom.host.helpers import model_files, models
from pack.styleloom.pixels import IMAGENET, as_image
from pack.styleloom.score.embed import Dino

WHISPER, DINO = "openai/whisper-base", "facebook/dinov2-small"
Inputs = dict[str, Any]


def _samples(inputs: Inputs, rate: int) -> Any:
    return resample_poly(inputs["audio"]["waveform"][0, 0].numpy(), rate, inputs["audio"]["sample_rate"])


def caption(inputs: Inputs) -> Callable[[], Any]:
    """One call for each picture."""
    model = models.load(Captioner, inputs["model"])
    processor = transformers.BlipImageProcessor.from_pretrained(model_files.find(inputs["model"]))
    lead = torch.tensor([model.tokenizer.encode(LEAD).ids], device=model.network.device)

    def one(image: Any) -> Any:
        pixels = processor(as_image(image), return_tensors="pt")["pixel_values"].to(lead.device)
        return model.network.generate(pixels, lead.clone(), max_new_tokens=30)

    return lambda: [one(image) for image in inputs["image"]]


def transcribe(inputs: Inputs) -> Callable[[], Any]:
    network = models.load(Transcriber, inputs["model"]).network
    options = {"temperature": 0, "condition_on_previous_text": False, "fp16": network.device.type == "cuda"}
    return lambda: network.transcribe(_samples(inputs, 16_000), task="translate", **options)


def music(inputs: Inputs) -> Callable[[], Any]:
    model = models.load(Tagger, inputs["model"])

    def work() -> Any:
        windows = list(_samples(inputs, 48_000).reshape(-1, 480_000))
        features = model.extractor(windows, sampling_rate=48_000, return_tensors="pt").to(model.network.device)
        return model.network.get_audio_features(**features)

    return work


def tone(inputs: Inputs) -> Callable[[], Any]:
    model = models.load(ToneReader, inputs["model"])

    def work() -> Any:
        windows = list(_samples(inputs, 16_000).reshape(-1, 160_000))
        return model.network(
            **model.extractor(windows, sampling_rate=16_000, return_tensors="pt").to(model.network.device)
        )

    return work


def score(inputs: Inputs) -> Callable[[], Any]:
    """Every pair of a picture and a reference embedded afresh."""
    network = models.load(Dino, inputs["model"]).network
    processor = transformers.ViTImageProcessor(image_mean=IMAGENET[0], image_std=IMAGENET[1])
    pairs = [(image, reference.source.pixels) for image in inputs["images"] for reference in inputs["references"]]
    return lambda: [
        network(**processor(list(map(as_image, pair)), return_tensors="pt").to(network.device)).last_hidden_state[:, 0]
        for pair in pairs
    ]


BARE = {
    "StyleloomCaption": caption,
    "StyleloomTranscribe": transcribe,
    "StyleloomMusicTags": music,
    "StyleloomVoiceTone": tone,
    "StyleloomScore": score,
}
