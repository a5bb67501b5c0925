"""The authors' way to fuse their sources: a T5 summary."""

from pathlib import Path
from typing import Any

import torch


class Summariser(torch.nn.Module):
    model_types = ("t5",)

    def __init__(self, folder: Path, load: Any) -> None:
        from tokenizers import Tokenizer
        from transformers import T5ForConditionalGeneration

        super().__init__()
        self.network = load(T5ForConditionalGeneration)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(512)

    def forward(self, text: str) -> str:
        ids = torch.tensor([self.tokenizer.encode(f"summarize: {text}").ids], device=self.network.device)
        tokens = self.network.generate(
            ids, num_beams=4, min_length=5, max_length=50, length_penalty=1.5, do_sample=False
        )
        return self.tokenizer.decode(tokens[0].tolist())
