"""Scores pictures with the helper models."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...align.regions import covers
from ...score.embed import Clip, Dino
from ...score.metrics import Labels, Report, Wanted, report
from ...score.presence import Profile
from ...score.reading import Reading, Sought, read
from ...sets.items import read as read_rows
from ...sets.picks import NumberedLines, Numbering
from ...style.pictures import Picture, cells_kept
from ...style.references import COLOURS, EVERYTHING, References, normalised, originals
from ...style.takes import as_shown
from ..cache import CACHE
from . import models


@dataclass(frozen=True)
class Scored:
    report: Report
    readings: list[Reading]
    wanted: Wanted

    @property
    def cls(self) -> Tensor:
        return torch.stack([reading.cls for reading in self.readings])


def pictures_of(references: References) -> list[Picture]:
    return [reference.source for reference in originals(references) if isinstance(reference.source, Picture)]


def pixels_of(references: References) -> list[Tensor]:
    return [picture.pixels for picture in pictures_of(references)]


def prompts_for(count: int, text: str) -> list[str]:
    """A prompt for each of so many pictures, or none. One line serves all."""
    lines = text.split("\n") if isinstance(text, NumberedLines) else [row.text for row in read_rows(text)]
    if len(lines) not in (0, 1, count):
        raise ValueError(f"`prompts` has {len(lines)} lines for {count} pictures. Give one, or one for each.")
    return lines * count if len(lines) == 1 else lines


def labelled(images: Tensor, numbering: Numbering, prompts: Sequence[str], text_model: str) -> Labels:
    _check(images, "images")
    alignment = models.load(Clip, text_model)(images, prompts) if prompts and text_model.strip() else None
    return Labels(numbering, prompts, alignment)


def score(images: Tensor, references: References, model: str, labels: Labels, unstyled: Tensor | None = None) -> Scored:
    """Against the original references, also where they were blended.

    WMS compares with them as they were given. The other figures compare with them as the model saw them, in the
    colours that they took, and where their regions are.
    """
    given = normalised(originals(references))
    shown = as_shown(given)
    dino = models.load(Dino, model)
    sources = [
        Sought(_profiled(dino, picture)[1], reference.take != COLOURS)
        for picture, reference in zip(pictures_of(shown), shown, strict=True)
    ]
    where = _covers(shown, len(images), dino.side)
    regions = torch.stack([torch.stack([cover >= cover.max() / 2 for cover in one]) for one in where.flatten(2)])
    readings = [read(one, dino.scale, sources, regions[index % len(regions)]) for index, one in enumerate(dino(images))]
    wanted = Wanted(
        cls=torch.stack([_profiled(dino, picture)[0] for picture in pictures_of(given)]),
        weights=torch.tensor([reference.weight for reference in given]),
        shares=where.mean((0, 2, 3)),
        visible=torch.tensor([reference.take == EVERYTHING for reference in shown]),
    )
    plain = None if unstyled is None else torch.stack([one.cls for one in dino(_check(unstyled, "unstyled"))])
    return Scored(report(readings, wanted, labels, plain), readings, wanted)


def _check(images: Tensor, name: str) -> Tensor:
    if not all(image.isfinite().all() for image in images):
        raise ValueError(f"`{name}` holds NaNs, so it cannot be scored. Check the sampler and the VAE's precision.")
    return images


def _profiled(dino: Dino, picture: Picture) -> tuple[Tensor, Profile]:
    def make() -> tuple[Tensor, Profile]:
        (embedding,) = dino([picture.pixels])
        kept = None if picture.mask is None else cells_kept(picture.mask, (dino.side, dino.side)).flatten()
        return embedding.cls, dino.scale.profile(embedding, kept).to("cpu")

    cls, profile = CACHE.get(dino, picture.digest, make)
    return cls, profile.to(dino.network.device)


def _covers(references: References, count: int, side: int) -> Tensor:
    """[count or 1, references, side, side]: how much of the marks at each place are to be each one's."""
    counted = [index for index, one in enumerate(references) if one.weight and one.take != COLOURS]
    found = (
        covers([references[index] for index in counted], count, (side, side))
        if counted
        else torch.zeros(1, 0, side, side)
    )
    whole = found.new_zeros(len(found), len(references), side, side)
    whole[:, counted] = found
    return whole
