"""One picture against the references: all that is kept of it once its patches are gone."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from . import copies
from .presence import Embedding, Profile, Scale, arrival, following, presence

SUSPECTS = 2  # of the references are searched for in a picture: those with the closest patches
CLOSEST = 0.1  # the share of the patches that says which they are


@dataclass(frozen=True)
class Sought:
    """A reference. `has_marks` is false if it gives only colours, which no part of a picture can be seen to follow."""

    profile: Profile
    has_marks: bool


@dataclass(frozen=True)
class Reading:
    """`presence` and `mix` have a figure for each reference.

    On the grid of patches, `followed` is the reference that each follows most, and `styled` how far it follows any.
    """

    cls: Tensor
    presence: Tensor
    mix: Tensor
    followed: Tensor
    styled: Tensor
    copy_likeness: float
    likest: int


def read(picture: Embedding, scale: Scale, sources: Sequence[Sought], regions: Tensor) -> Reading:
    """`regions` is [references, patches] of bool: where each is meant to act, and so where its presence is measured."""
    whole = scale.profile(picture)
    distinct, which = regions.unique(dim=0, return_inverse=True)
    parts = [whole if kept.all() else scale.profile(picture, kept) for kept in distinct]
    presences = torch.tensor([presence(parts[part], one.profile) for part, one in zip(which, sources, strict=True)])
    closeness = torch.stack([(whole.patches.parts @ one.profile.patches.parts.T).amax(1) for one in sources]).cpu()
    maps = following(closeness, arrival(presences * torch.tensor([one.has_marks for one in sources])))
    suspicion = closeness.topk(round(CLOSEST * closeness.shape[1])).values.mean(1)
    likeness, likest = max(
        (copies.likeness(whole, sources[index].profile), -index)
        for index in suspicion.argsort(descending=True, stable=True)[:SUSPECTS].tolist()
    )
    return Reading(picture.cls, presences, maps.mean((1, 2)), maps.argmax(0), maps.sum(0), likeness, -likest)
