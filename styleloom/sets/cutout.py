"""Telling a subject from the plain backdrop around it, with no model."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Array = NDArray[np.floating]

LEVELS = 16  # of each channel, among which the border's colours are counted
USUAL_SHARE = 0.02  # a colour on less of the border is the subject's, where that touches the edge
SPECK = 1e-4  # of the picture: a smaller island is grain in the backdrop
EDGE = 2  # pixels over which a subject's colour blends into the backdrop's


def subject_mask(picture: Array, tolerance: float, holes: bool) -> Array:
    """[height, width], 1 on the subject. The backdrop has the border's usual colours, within `tolerance`.

    Enclosed parts in those colours, such as the inside of a ring, are backdrop too only with `holes`. A picture
    in which nothing stands out stays whole.
    """
    reach = max(tolerance, 1 / 255)
    distance = _distance(picture, _border_colours(picture))
    backdrop = distance <= reach
    subject = ~(backdrop if holes else _reaching_the_border(backdrop))
    islands, _ = ndimage.label(subject, np.ones((3, 3)))
    subject &= (np.bincount(islands.ravel()) >= SPECK * subject.size)[islands]
    if not subject.any():  # an empty file would hide that the picture is bad
        return np.ones(subject.shape, np.float32)
    # An edge pixel is as opaque as it has come from the backdrop's colour towards that of the subject beside it.
    inner = ndimage.binary_erosion(subject, iterations=EDGE, border_value=1)
    nearby = ndimage.maximum_filter(distance, 2 * EDGE + 1).clip(reach)
    return np.where(inner, 1.0, subject * (distance / nearby)).astype(np.float32)


def _border(plane: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate((plane[0], plane[-1], plane[:, 0], plane[:, -1]))


def _reaching_the_border(backdrop: NDArray[np.bool_]) -> NDArray[np.bool_]:
    areas, count = ndimage.label(backdrop)
    return backdrop & (np.bincount(_border(areas), minlength=count + 1) > 0)[areas]


def _border_colours(picture: Array) -> Array:
    border = _border(picture)
    _, bins, counts = np.unique((border * (LEVELS - 1)).round(), axis=0, return_inverse=True, return_counts=True)
    usual = np.flatnonzero(counts >= min(USUAL_SHARE * len(border), counts.max()))
    return np.stack([border[bins.ravel() == one].mean(0) for one in usual])


def _distance(picture: Array, colours: Array) -> Array:
    """In the channel that differs most, to the nearest of `colours`."""
    planes = np.ascontiguousarray(np.moveaxis(picture, -1, 0))
    return reduce(np.minimum, (np.abs(planes - colour[:, None, None]).max(0) for colour in colours))
