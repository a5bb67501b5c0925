"""The origin behind the Apply node: weighted references, recorded at a few noise levels or at every step."""

import math
from dataclasses import dataclass, replace
from typing import Any

import comfy.model_sampling
from torch import Tensor

from ...align.regions import covers
from ...style.pictures import working_size
from ...style.references import References, active
from ...style.regions import Region
from ...style.settings import Effect
from ...style.takes import combined
from ..cache import CACHE
from ..pictures import latents
from ..sets import text
from ..sets.drawing import Batch
from ..sets.passes import MAX_ITEMS
from . import job
from .reference_bank import ReferenceBank
from .reference_pass import ReferencePass
from .run import Schedule, Setup
from .storage import Storage

SIDE_STEP = 256  # jobs of about the same area share their recordings

Prompts = tuple[text.Conditioning, ...]


def apply(model: Any, clip: Any, vae: Any, references: References, effect: Effect) -> Any:
    """A clone of `model` that samples in the references' style."""
    references = combined(active(references))
    setup = Setup.of(model, effect)  # first, or an unsupported model would be reported as a wrong VAE
    latents.check_family(vae, model.get_model_object("latent_format"))
    recipe = setup.recipe
    if recipe.source == "flow" and not isinstance(setup.sampling, comfy.model_sampling.CONST):
        raise ValueError(f"`source` is flow, and this {setup.family.name} model is no flow model. Use inversion.")
    # Inversion is guided away from the empty prompt. With no caption, that is the reference's prompt already, unless it
    # must have the rows of others that it shares a softmax with.
    joined = recipe.mixing != "separate" and any(reference.caption for reference in references)
    apart = recipe.unprompted_negative or recipe.source == "inversion"
    captions = (("", one.caption) if apart and (one.caption or joined) else (one.caption,) for one in references)
    prompts = [tuple(text.padded(text.encode(clip, words), recipe.caption_tokens) for words in own) for own in captions]
    return job.attach(model, job.StyleWrapper(effect, Applied(clip, vae, references, prompts)))


@dataclass(frozen=True)
class Applied:
    """What Apply was given, with the prompts of each reference."""

    clip: Any
    vae: Any
    references: References
    prompts: list[Prompts]

    def __call__(self, setup: Setup, latent: Tensor) -> "FromReferences":
        return FromReferences(self, setup, latent)


def _paired(references: References, batch: Batch | None) -> References:
    """A region with a mask for each prompt of a set keeps those of the items that are drawn."""

    def own(region: Region | None) -> Region | None:
        if batch is None or region is None or len(region.masks) == 1:
            return region
        return replace(region, masks=region.masks[batch.picks("`region`", len(region.masks))])

    return tuple(replace(reference, region=own(reference.region)) for reference in references)


class FromReferences:
    first_alone = False
    most_items = MAX_ITEMS

    def __init__(self, style: Applied, setup: Setup, latent: Tensor) -> None:
        if any(reference.region for reference in style.references) and not setup.recipe.adain_roles:
            # The unshared layers attend across all regions, which leaves each one's queries off its reference's.
            setup = replace(setup, recipe=replace(setup.recipe, adain="q"))
        self.setup, self.references, self.prompts = setup, style.references, style.prompts
        self.covers = covers(_paired(style.references, setup.batch), len(latent), tuple(latent.shape[-2:]))
        # Marks should have the size they have in the job's own pictures, up to what the model was trained on.
        side = math.sqrt(setup.pixels(latent.shape))
        self.side = min(
            side if setup.recipe.on_grid else max(round(side / SIDE_STEP), 1) * SIDE_STEP, setup.family.side
        )
        self.encoded = [
            latents.encode(style.vae, r.source, working_size(r.source.aspect, self.side)) for r in style.references
        ]
        self.storage = Storage.of(setup, self.side**2, len(self.references), max(map(len, self.prompts)))

    def memory(self) -> float:
        return self.storage.device_bytes

    def bank(self, schedule: Schedule, latent: Tensor) -> ReferenceBank:
        storage = self.storage.within(CACHE.limit, self.setup.recipe.levels or len(schedule.steps))
        passes = [
            ReferencePass(self.setup, schedule, encoded, prompts, storage)
            for encoded, prompts in zip(self.encoded, self.prompts, strict=True)
        ]
        return ReferenceBank(self.setup, schedule, self.references, self.covers, passes, latent)
