"""What the laion-clap package itself makes of seeded weights, for the test of our loader.

That package needs an environment of its own. To write tests/data/laion_clap.json again:

    pip install laion-clap torch torchvision "transformers<5"
    python -m devtools.laion_oracle
"""

import json
import math
import zlib
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from harness.bootstrap import ROOT

EXPECTED = ROOT / "tests" / "data" / "laion_clap.json"
SENTENCES = ["This is jazz music.", "This is music played on acoustic guitar."]
RATE = 48_000


def weight(name: str, shape: list[int]) -> Tensor:
    noise = torch.randn(shape, generator=torch.Generator().manual_seed(zlib.crc32(name.encode())))
    if len(shape) > 1:
        return noise / math.sqrt(math.prod(shape[1:]))
    return noise / 10 + {"weight": 1, "running_var": 400}.get(name.rpartition(".")[2], 0)


def clips() -> list[Tensor]:
    """Ten seconds, and three, which CLAP repeats."""
    time = torch.arange(10 * RATE, dtype=torch.float64) / RATE
    noise = torch.randn(len(time), generator=torch.Generator().manual_seed(0))
    return [((700 * time**2).sin() / 2).float() + noise / 50, (noise * (9 * time).sin().float() / 5)[: 3 * RATE]]


def native_model() -> Any:
    """The music checkpoint's architecture, with a text encoder of two layers to keep the test small."""
    import transformers

    roberta = "FacebookAI/roberta-base"
    tokenizer = transformers.RobertaTokenizer.from_pretrained(roberta)
    text = transformers.RobertaModel(transformers.RobertaConfig.from_pretrained(roberta, num_hidden_layers=2))
    # The package downloads three tokenizers and a text model, of which this test needs one tokenizer.
    with (
        patch.object(transformers.PreTrainedTokenizerBase, "from_pretrained", return_value=tokenizer),
        patch.object(transformers.RobertaModel, "from_pretrained", return_value=text),
    ):
        import laion_clap

        return laion_clap.CLAP_Module(enable_fusion=False, amodel="HTSAT-base").eval()


if __name__ == "__main__":
    native = native_model()
    shapes = {name: list(x.shape) for name, x in native.model.state_dict().items() if x.is_floating_point()}
    learned = {
        name: weight(name, shape)
        for name, shape in shapes.items()
        if "_extractor" not in name and "attn_mask" not in name
    }
    native.model.load_state_dict(learned, strict=False)
    with torch.no_grad():
        audio = [native.get_audio_embedding_from_data(clip[None], use_tensor=True)[0] for clip in clips()]
        found = {"audio": torch.stack(audio), "text": native.get_text_embedding(SENTENCES, use_tensor=True)}
    EXPECTED.write_text(
        json.dumps({"shapes": shapes} | {name: x.double().round(decimals=6).tolist() for name, x in found.items()})
    )
