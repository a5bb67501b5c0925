"""Whether a picture is a reference again: the same light and dark in the same places, mirrored or cropped."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

from ..pixels import squares
from .embed import BATCH

SIDE = 48
# Each edge may be cut by any of these shares of the side, independently.
TRIMS = (0.0, 0.03, 0.06, 0.09, 0.12, 0.15)
THRESHOLD = 0.58


def likeness(pictures: Tensor, references: list[Tensor]) -> Tensor:
    """[pictures, references]: the best correlation of edges over crops and mirror images. It needs no model."""
    small = torch.cat([squares(batch, SIDE) for batch in pictures.split(BATCH)])
    both = _edges(torch.cat((small, small.flip(-1))))
    best = torch.stack([(both @ _edges(_crops(reference)).T).amax(1) for reference in references], 1)
    return best.view(2, len(small), -1).amax(0)


def _crops(reference: Tensor) -> Tensor:
    """Every crop at SIDE x SIDE. Cropping and scaling an axis is one matrix, whose rows are triangular windows."""
    fine = 3 * SIDE
    spans = torch.tensor(list(itertools.product(TRIMS, repeat=2)))
    centres = spans[:, :1] + (torch.arange(SIDE) + 0.5) / SIDE * (1 - spans.sum(1, keepdim=True))
    windows = (1 - ((torch.arange(fine) + 0.5) / fine - centres[..., None]).abs() * SIDE).clamp_min(0)
    windows = F.normalize(windows, p=1, dim=-1)
    return torch.einsum("ayh,chw,bxw->abcyx", windows, squares([reference], fine)[0], windows).flatten(0, 1)


def _edges(pictures: Tensor) -> Tensor:
    """Unit vectors of local contrast. Palette and lighting, which a style rightly shares, drop out."""
    across, down = pictures.diff(dim=-1).flatten(1), pictures.diff(dim=-2).flatten(1)
    return F.normalize(torch.cat((across, down), 1), dim=1)
