"""Scores pictures with the helper models."""

from functools import partial

import torch
from torch import Tensor

from ...score import copies, metrics
from ...score.embed import Clip, Dino, Embeddings
from ...style.pictures import Picture
from ...style.references import References, normalised, originals
from ..cache import CACHE
from . import models


def pictures_of(references: References) -> list[Picture]:
    return [reference.source for reference in originals(references) if isinstance(reference.source, Picture)]


def score(
    images: Tensor, references: References, model: str, unstyled: Tensor | None, prompts: list[str], text_model: str
) -> metrics.Report:
    """Against the original references, also where they were blended. One prompt serves all pictures."""
    weights = torch.tensor([reference.weight for reference in normalised(originals(references))])
    if len(prompts) not in (0, 1, len(images)):
        raise ValueError(f"`prompts` has {len(prompts)} lines for {len(images)} pictures. Give one, or one for each.")
    if not all(image.isfinite().all() for image in images):
        raise ValueError("`images` holds NaNs, so it cannot be scored. Check the sampler and the VAE's precision.")
    prompts = prompts * len(images) if len(prompts) == 1 else prompts
    alignment = models.load(Clip, text_model)(images, prompts) if prompts and text_model.strip() else None
    dino, sources = models.load(Dino, model), pictures_of(references)
    embedded = [CACHE.get(dino, picture.digest, partial(dino, [picture.pixels])) for picture in sources]
    return metrics.report(
        dino(images),
        Embeddings(torch.cat([one.cls for one in embedded]), torch.cat([one.texture for one in embedded])),
        weights,
        copies.likeness(images.cpu(), [picture.pixels for picture in sources]),
        None if unstyled is None else dino(unstyled),
        prompts,
        alignment,
    )
