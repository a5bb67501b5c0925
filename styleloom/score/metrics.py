"""WMS, and the figures that show what it hides."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..sets.picks import Numbering
from .copies import THRESHOLD
from .presence import FOUND, MISSING_BELOW, arrival
from .reading import Reading

NOTICEABLE = 0.15  # a reference with a smaller share, and under half an equal one, may fairly go unseen


@dataclass(frozen=True)
class Wanted:
    """For each reference: its embedding, its weight, its share of the marks, and whether its absence would show."""

    cls: Tensor
    weights: Tensor
    shares: Tensor
    visible: Tensor


@dataclass(frozen=True)
class Labels:
    """What is known of the pictures beside their pixels."""

    numbering: Numbering
    prompts: Sequence[str] = ()
    alignment: Tensor | None = None


@dataclass(frozen=True)
class PictureScore:
    """`number` is its prompt's line, and `position` its place in the batch."""

    number: int
    position: int
    rank: int
    wms: float
    cosines: list[float]
    presence: list[float]
    mix: list[float]
    no_style: bool
    copy_likeness: float
    copy_of: int | None
    prompt: str | None
    text_alignment: float | None


@dataclass(frozen=True)
class Report:
    """References are numbered from 1, in the order they came."""

    wms: float
    best_possible: float
    gain: float | None
    consistency: float | None
    text_alignment: float | None
    weights: list[float]
    cosines: list[float]
    presence: list[float]
    mix: list[float]
    mix_error: float
    missing: list[int]
    reroll: str
    pictures: list[PictureScore]

    @staticmethod
    def from_json(text: str) -> "Report":
        figures = {name: value for name, value in json.loads(text).items() if name != "model"}
        figures["pictures"] = [PictureScore(**one) for one in figures["pictures"]]
        return Report(**figures)


def report(readings: Sequence[Reading], wanted: Wanted, labels: Labels, unstyled: Tensor | None = None) -> Report:
    """`unstyled` has the embeddings of the same prompts with no style."""
    cls, presences, mixes = (torch.stack(x) for x in zip(*((r.cls, r.presence, r.mix) for r in readings), strict=True))
    count, cosines = len(cls), cls @ wanted.cls.T
    wms, copied = cosines @ wanted.weights, [reading.copy_likeness > THRESHOLD for reading in readings]
    # A copy has the best WMS and is no result, so copies rank last.
    order = sorted(range(count), key=lambda index: (copied[index], -float(wms[index])))
    ranks = {index: rank for rank, index in enumerate(order, 1)}
    asked = wanted.shares > 0
    scores = [
        PictureScore(
            number=labels.numbering.numbers[index],
            position=index + 1,
            rank=ranks[index],
            wms=float(wms[index]),
            cosines=cosines[index].tolist(),
            presence=reading.presence.tolist(),
            mix=reading.mix.tolist(),
            no_style=bool(asked.any() and (wanted.visible & (reading.presence < MISSING_BELOW))[asked].all()),
            copy_likeness=reading.copy_likeness,
            copy_of=reading.likest + 1 if copied[index] else None,
            prompt=labels.prompts[index] if labels.prompts else None,
            text_alignment=None if labels.alignment is None else float(labels.alignment[index]),
        )
        for index, reading in enumerate(readings)
    ]
    mix, target = mixes.mean(0), wanted.weights @ wanted.cls
    noticeable = wanted.visible & (wanted.shares >= min(NOTICEABLE, 0.5 / max(int(asked.sum()), 1)))
    # The references may take turns from picture to picture, which leaves each one's mean presence low.
    found_mix = (mixes * torch.stack([arrival(one) >= FOUND for one in presences])).mean(0)
    missing = noticeable & (arrival(presences.mean(0)) < FOUND) & (found_mix < FOUND * wanted.shares)
    return Report(
        wms=float(wms.mean()),
        best_possible=float(target.norm()),
        gain=None if unstyled is None else float(wms.mean() - (unstyled @ target).mean()),
        consistency=float((cls.sum(0).square().sum() - count) / (count * (count - 1))) if count > 1 else None,
        text_alignment=None if labels.alignment is None else float(labels.alignment.mean()),
        weights=wanted.weights.tolist(),
        cosines=cosines.mean(0).tolist(),
        presence=presences.mean(0).tolist(),
        mix=mix.tolist(),
        mix_error=float((wanted.shares - mix).relu().sum()),
        missing=(missing.nonzero()[:, 0] + 1).tolist(),
        reroll=labels.numbering.rerolling(_worth_redoing(scores)),
        pictures=scores,
    )


def _worth_redoing(scores: Sequence[PictureScore]) -> list[int]:
    """If no picture has the style, the settings are at fault and other noise would not help."""
    style_can_come = any(not (one.no_style or one.copy_of) for one in scores)
    return [one.number for one in scores if one.copy_of or (one.no_style and style_can_come)]
