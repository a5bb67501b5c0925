"""How true and how smooth a drawn figure's outline is, which the judge does not see."""

from devtools.studio import read  # isort: skip (it starts the host)

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from contourpy import contour_generator
from PIL import Image
from scipy import ndimage
from torch import Tensor

from toy.world import SUBJECTS, silhouette

TILTS = range(-21, 22, 3)
FINE, COARSE = 2, 7  # pixels along the outline
PERCENTILE = 60  # low enough to ignore a shape's true corners


def outlines(pictures: Tensor, subjects: Sequence[int]) -> dict[str, Tensor]:
    figures = [_figure(picture, colours) for picture, colours in zip(pictures, read(pictures).colours, strict=True)]
    return {
        "outline fit": torch.tensor([_fit(*both) for both in zip(figures, subjects, strict=True)]),
        "wobble": torch.tensor([_wobble(figure) for figure in figures]),
    }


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


def _wobble(found: np.ndarray) -> float:
    """The bending that smoothing takes out of the outline, in radians per 100 pixels. NaN if there is no figure."""
    if not found.any():
        return np.nan
    lines: Any = contour_generator(z=np.pad(ndimage.gaussian_filter(found * 1.0, 1.2), 1)).lines(0.5)
    line = max(lines, key=len)
    along = np.r_[0, np.hypot(*np.diff(line, axis=0).T).cumsum()]
    even = np.array([np.interp(np.arange(along[-1]), along, axis) for axis in line.T])

    def curvature(scale: float) -> np.ndarray:
        (x, y), (xx, yy) = (ndimage.gaussian_filter1d(even, scale, order=n, mode="wrap", truncate=8) for n in (1, 2))
        return x * yy - y * xx

    return 100 * float(np.percentile(abs(curvature(FINE) - curvature(COARSE)), PERCENTILE))
