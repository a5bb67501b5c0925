"""Draws one set under several settings, with the stock sampler, and scores each."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import comfy.model_management
import nodes
import torch
from torch import Tensor

from ..score import choice
from ..score.comparison import UNSTYLED, Comparison, Trial
from ..style.references import References
from ..style.variants import Variant
from .helpers.scoring import Scored
from .sampling import from_references
from .sampling.run import Setup


@dataclass(frozen=True)
class Bench:
    """A checkpoint, and the other inputs of a KSampler."""

    model: Any
    clip: Any
    vae: Any
    sampling: dict[str, Any]

    def draw(self, model: Any) -> tuple[Tensor, float]:
        """The pictures, and the sampler's seconds for each, without those for loading the model."""
        comfy.model_management.load_models_gpu([model])
        began = time.perf_counter()
        (latent,) = nodes.KSampler().sample(model, **self.sampling)
        seconds = time.perf_counter() - began
        (pictures,) = nodes.VAEDecode().decode(self.vae, latent)
        return pictures, seconds / len(pictures)


def compare(
    bench: Bench, references: References, variants: Sequence[Variant], score: Callable[[Tensor], Scored]
) -> Comparison:
    # Whatever can be refused is refused before the first picture.
    _check_they_differ(bench.model, variants)
    styled = [from_references.apply(bench.model, bench.clip, bench.vae, references, one.effect) for one in variants]
    plain_pictures, plain_seconds = bench.draw(bench.model)
    plain = score(plain_pictures)
    drawn = [bench.draw(model) for model in styled]
    scored = [score(pictures) for pictures, _ in drawn]
    kept = torch.stack([choice.subjects(one.cls, plain.cls, plain.wanted) for one in scored])
    verdicts = choice.verdicts([one.report for one in scored], kept, plain.report, plain.wanted)
    trials = [
        Trial(variant.label, *result, one.report, verdict)
        for variant, result, one, verdict in zip(variants, drawn, scored, verdicts, strict=True)
    ]
    return Comparison(Trial(UNSTYLED, plain_pictures, plain_seconds, plain.report), trials)


def _check_they_differ(model: Any, variants: Sequence[Variant]) -> None:
    for variant in variants:
        setup = Setup.of(model, variant.effect)
        if variant.control is not None and not variant.control.acts(setup.recipe):
            raise ValueError(
                f"`vary` has no effect in {setup.recipe.name}, the recipe of this preset on {setup.family.name}, so "
                "all columns would be the same. Vary another setting, or connect other `settings`."
            )
