"""WMS, and the figures that show what it hides."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from .copies import THRESHOLD
from .embed import Embeddings

MISSING_BELOW = 1 / 3  # of its weight
NOTICEABLE_WEIGHT = 0.15


@dataclass(frozen=True)
class PictureScore:
    number: int
    rank: int
    wms: float
    cosines: list[float]
    mix: list[float]
    copy_likeness: float
    copy_of: int | None
    prompt: str | None
    text_alignment: float | None


@dataclass(frozen=True)
class Report:
    """Pictures and references are numbered from 1, in the order they came."""

    wms: float
    best_possible: float
    gain: float | None
    consistency: float | None
    text_alignment: float | None
    weights: list[float]
    cosines: list[float]
    mix: list[float]
    mix_error: float
    missing: list[int]
    pictures: list[PictureScore]


def mix_of(embedding: Tensor, references: Tensor, weights: Tensor) -> list[float]:
    """The shares in which the references add up to the nearest thing to `embedding`.

    References that look alike cannot be told apart, so a faint pull towards the weights settles it.
    """
    pull = 0.02 * (torch.eye(len(weights)) - weights[:, None]).double()
    system, wanted = (
        torch.cat((references.T.double(), pull)),
        torch.cat((embedding.double(), pull.new_zeros(len(pull)))),
    )
    amounts = nnls(system.numpy(), wanted.numpy())[0]
    return (amounts / amounts.sum() if amounts.any() else amounts).tolist()


def report(
    pictures: Embeddings,
    references: Embeddings,
    weights: Tensor,
    likeness: Tensor,
    unstyled: Embeddings | None = None,
    prompts: list[str] | None = None,
    alignment: Tensor | None = None,
) -> Report:
    """`weights` add up to 1. `likeness` is [pictures, references]."""
    count, cosines = len(pictures.cls), pictures.cls @ references.cls.T
    wms, copied = cosines @ weights, likeness.amax(1) > THRESHOLD
    # A copy has the best WMS and is no result, so copies rank last.
    order = sorted(range(count), key=lambda index: (bool(copied[index]), -float(wms[index])))
    ranks = {index: rank for rank, index in enumerate(order, 1)}
    scores = [
        PictureScore(
            number=index + 1,
            rank=ranks[index],
            wms=float(wms[index]),
            cosines=cosines[index].tolist(),
            mix=mix_of(pictures.texture[index], references.texture, weights),
            copy_likeness=float(likeness[index].max()),
            copy_of=int(likeness[index].argmax()) + 1 if copied[index] else None,
            prompt=prompts[index] if prompts else None,
            text_alignment=None if alignment is None else float(alignment[index]),
        )
        for index in range(count)
    ]
    mix, asked = np.mean([score.mix for score in scores], 0), weights.numpy()
    target = weights @ references.cls
    return Report(
        wms=float(wms.mean()),
        best_possible=float(target.norm()),
        gain=None if unstyled is None else float(wms.mean() - (unstyled.cls @ target).mean()),
        consistency=float((pictures.cls.sum(0).square().sum() - count) / (count * (count - 1))) if count > 1 else None,
        text_alignment=None if alignment is None else float(alignment.mean()),
        weights=asked.tolist(),
        cosines=cosines.mean(0).tolist(),
        mix=mix.tolist(),
        mix_error=float(np.abs(mix - asked).sum() / 2),
        missing=(np.flatnonzero((asked >= NOTICEABLE_WEIGHT) & (mix < MISSING_BELOW * asked)) + 1).tolist(),
        pictures=scores,
    )
