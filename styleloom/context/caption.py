"""What a picture shows, from BLIP."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .. import pixels
from .phrases import PREPOSITIONS

BATCH = 8  # pictures in one pass, which bounds its memory
LEAD = "a picture of"  # with this start BLIP leaves out its made-up words ("arafed")

_MADE_UP = re.compile(r"\b(?:araf|araff|arafi)\w*\b\s*")
_MEDIUM = (
    "painting|picture|photo|photograph|image|drawing|illustration|cartoon|sketch|rendering|render|watercolou?r|"
    "engraving|etching|woodcut|print"
)
# A word that qualifies the medium, and does not start a scene such as "a man taking a picture of".
_QUALIFIER = (
    rf"(?!(?:an?|the|and|of|{PREPOSITIONS}|\w+(?<!stunn)(?<!color)ing)\b)[\w-]+ |(?:{_MEDIUM}) |(?<=black )and "
)
# Only at the start, where it names the picture's own medium, which would fight the style.
_FRAMING = re.compile(
    rf"^(?:(?:there (?:is|are)|this is|it is) |(?:an? |the )?(?:{_QUALIFIER}){{0,5}}(?:{_MEDIUM}) of )+"
)


def tidy(caption: str) -> str:
    words = re.sub(r" ?([-']) ?", r"\1", " ".join(_MADE_UP.sub("", caption.lower()).split()))
    return _FRAMING.sub("", words).strip(" .,")


class Captioner(torch.nn.Module):
    model_types = ("blip",)

    def __init__(self, folder: Path, load: Any) -> None:
        from tokenizers import Tokenizer
        from transformers import BlipForConditionalGeneration

        super().__init__()
        self.network = load(BlipForConditionalGeneration)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def forward(self, images: Sequence[Tensor]) -> list[str]:
        """Each of `images` is [height, width, channels] in 0..1."""
        device, side = self.network.device, self.network.config.vision_config.image_size
        words = self.network.config.text_config
        lead = torch.tensor([[words.bos_token_id, *self.tokenizer.encode(LEAD).ids[1:-1]]], device=device)
        captions: list[str] = []
        for batch in pixels.batches(images, BATCH, side, pixels.OPENAI, device):
            # Decoding gains from a batch everywhere. Seeing does not on a CPU, whose caches a batch overflows.
            parts = batch.split(1 if device.type == "cpu" else BATCH)
            tokens = self.network.text_decoder.generate(
                input_ids=lead.repeat(len(batch), 1),
                encoder_hidden_states=torch.cat([self.network.vision_model(part)[0] for part in parts]),
                eos_token_id=words.sep_token_id,
                pad_token_id=words.pad_token_id,
                max_new_tokens=30,
                do_sample=False,
                num_beams=1,
            )
            captions += map(tidy, self.tokenizer.decode_batch(tokens[:, lead.shape[1] :].tolist()))
        return captions
