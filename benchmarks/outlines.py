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


def outlines(pictures: Tensor, subjects: Sequence[int]) -> dict[str, Tensor]:
    figures = [_figure(picture, colours) for picture, colours in zip(pictures, read(pictures).colours, strict=True)]
    return {"outline fit": torch.tensor([_fit(*both) for both in zip(figures, subjects, strict=True)])}


def _figure(picture: Tensor, colours: Tensor) -> np.ndarray:
    """The largest patch in the colours of the figure and its outline."""
    inked = (torch.cdist(picture.float(), colours).argmin(-1) >= 2).numpy()
    regions, _ = ndimage.label(ndimage.binary_opening(inked, iterations=2))
    return ndimage.binary_fill_holes(regions == 1 + np.bincount(regions.flat, minlength=2)[1:].argmax())


def _fit(found: np.ndarray, subject: int) -> float:
    """Intersection over union with the true shape, at the same place and area and the best tilt."""
    # The figure's outline is drawn 5 pixels beyond its edge.
    true = Image.fromarray(ndimage.binary_dilation(np.asarray(silhouette(SUBJECTS[subject])), iterations=7))
    return max(_overlap(found, np.asarray(true.rotate(tilt))) for tilt in TILTS) if found.any() else 0.0


def _overlap(found: np.ndarray, true: np.ndarray) -> float:
    zoom = np.sqrt(true.sum() / found.sum())
    offset = np.array(ndimage.center_of_mass(true)) - zoom * np.array(ndimage.center_of_mass(found))
    placed = ndimage.affine_transform(true.astype(np.uint8), [zoom, zoom], offset, order=0) > 0
    return float((found & placed).sum() / (found | placed).sum())
