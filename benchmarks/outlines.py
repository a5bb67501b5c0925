"""How true a drawn figure's outline is, which the judge does not see."""

from devtools.studio import read  # isort: skip (it starts the host)

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import Tensor

from toy.world import SUBJECTS, silhouette

TILTS = range(-21, 22, 3)


def outline_fit(pictures: Tensor, subjects: Sequence[int]) -> Tensor:
    """Intersection over union of each figure with its true shape, at the same place and area and the best tilt."""
    fits = []
    for picture, colours, subject in zip(pictures, read(pictures).colours, subjects, strict=True):
        regions, _ = ndimage.label(
            ndimage.binary_opening((torch.cdist(picture.float(), colours).argmin(-1) >= 2).numpy(), iterations=2)
        )
        largest = 1 + np.bincount(regions.flat, minlength=2)[1:].argmax()
        found = ndimage.binary_fill_holes(regions == largest)
        # The figure's outline is drawn 5 pixels beyond its edge.
        true = Image.fromarray(ndimage.binary_dilation(np.asarray(silhouette(SUBJECTS[subject])), iterations=7))
        fits.append(max(_overlap(found, np.asarray(true.rotate(tilt))) for tilt in TILTS) if found.any() else 0.0)
    return torch.tensor(fits)


def _overlap(found: np.ndarray, true: np.ndarray) -> float:
    zoom = np.sqrt(true.sum() / found.sum())
    offset = np.array(ndimage.center_of_mass(true)) - zoom * np.array(ndimage.center_of_mass(found))
    placed = ndimage.affine_transform(true.astype(np.uint8), [zoom, zoom], offset, order=0) > 0
    return float((found & placed).sum() / (found | placed).sum())
