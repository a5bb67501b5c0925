"""How much a phrase sounds like a scene and how little like everyday talk, from a sentence-embedding model."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .tokens import padded

MAX_TOKENS = 48  # enough of a stretch to tell its kind
SCENES = (
    "a heron standing in reeds|an old castle on a hill|a dog chasing a ball across a meadow|"
    "sailing boats in a harbour at dawn|a little girl holding a balloon|a dragon curled around a tower|"
    "wildflowers in a jug|a rocket flying past planets|a tram in a rainy street at night|snow on the mountains|"
    "a wizard reading by candlelight|a mouse wearing a tiny hat|a bowl of peaches on a table|the forest in autumn|"
    "two dancers under the stars|a rusty truck in tall grass|a lion asleep under a tree|butterflies|"
    "a cottage by the sea|a squid playing the guitar|a temple in the jungle|horses galloping along a beach|"
    "an old woman selling fruit at a market|a city skyline reflected in a river|a teapot with steam rising|"
    "a glowing crystal in a cave"
)
TALK = (
    "missed the bus|a meeting with my boss|the dentist this afternoon|pick up some milk|my sister called|"
    "the dishwasher broke|stuck in traffic|a cup of coffee|pay the bills|my phone is nearly dead|"
    "the kids are at school|a birthday present for my aunt|sorry about the noise|had a sandwich for lunch|"
    "a busy week at the office|waiting for the delivery|the club newsletter|a quick question|take the dog to the vet|"
    "dinner is in the oven|my husband is away|the front page|doing the laundry|a holiday|my knee hurts|"
    "order more paper|the party on Saturday|talk soon"
)


class Scenery(torch.nn.Module):
    model_types = ("bert",)

    def __init__(self, folder: Path, load: Any) -> None:
        from tokenizers import Tokenizer
        from transformers import BertModel

        super().__init__()
        self.network = load(BertModel, add_pooling_layer=False)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)

    def forward(self, phrases: Sequence[str]) -> list[float]:
        """1 for a usual scene and -1 for usual talk, whatever the model's own scale."""
        scene, talk = self._poles
        axis = (scene - talk) / 2
        return ((self._embedded(phrases) - talk - axis) @ axis / axis.square().sum()).tolist()

    @cached_property
    def _poles(self) -> list[Tensor]:
        return [self._embedded(examples.split("|")).mean(0) for examples in (SCENES, TALK)]

    def _embedded(self, phrases: Sequence[str]) -> Tensor:
        ids, mask = padded(self.tokenizer, phrases, self.network.device)
        return F.normalize((self.network(ids, mask).last_hidden_state * mask[..., None]).sum(1), dim=1).cpu()
