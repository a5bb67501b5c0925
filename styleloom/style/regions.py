"""Where in the result a style acts."""

from dataclasses import dataclass, field

import torch.nn.functional as F
from torch import Tensor

from .pictures import digest

MAX_SIDE = 512  # as many latent cells as a picture of 4096 pixels has
FAINTEST = 1 / 255  # the least that a mask's file can hold


@dataclass(frozen=True)
class Region:
    """`masks` is [count, height, width] in 0..1, stretched over each picture. Equal masks are one region."""

    masks: Tensor = field(compare=False)
    digest: str

    @staticmethod
    def of(mask: Tensor) -> "Region":
        """From a MASK: one for all pictures, or one for each."""
        masks = mask.reshape(-1, *mask.shape[-2:]).float().cpu().nan_to_num().clamp(0, 1)
        if not masks.max() >= FAINTEST:
            raise ValueError(
                "`region` is empty, so the style would act nowhere. Paint white where it should act, "
                "or disconnect `region`."
            )
        masks = _resampled(masks, *(min(length, MAX_SIDE) for length in masks.shape[1:]))
        return Region(masks, digest(masks))

    def within(self, other: "Region") -> "Region":
        counts = len(self.masks), len(other.masks)
        if 1 not in counts and counts[0] != counts[1]:
            raise ValueError(
                f"`region` has {counts[1]} masks, and the style's own regions have {counts[0]}. Give one, or as many."
            )
        height, width = map(max, self.masks.shape[1:], other.masks.shape[1:])
        return Region.of(_resampled(self.masks, height, width) * _resampled(other.masks, height, width))


def _resampled(masks: Tensor, height: int, width: int) -> Tensor:
    return F.adaptive_avg_pool2d(masks, (height, width))
