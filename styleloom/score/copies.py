"""Whether a picture is a reference again: the same light and dark in the same places, mirrored or cropped."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

from .embed import BATCH, squares

SIDE = 48
# Each edge may be cut by any of these shares of the side, independently.
TRIMS = (0.0, 0.03, 0.06, 0.09, 0.12, 0.15)
THRESHOLD = 0.58


def likeness(pictures: Tensor, references: list[Tensor]) -> Tensor:
    """[pictures, references]: the best correlation of edges over crops and mirror images. It needs no model."""
    small = torch.cat([_edges(squares(batch, SIDE)) for batch in pictures.split(BATCH)])
    return torch.stack([(small @ _edges(_views(reference)).T).amax(1) for reference in references], 1)


def _views(reference: Tensor) -> Tensor:
    smooth = F.avg_pool2d(squares([reference], SIDE * 3), 3, 1, 1, count_include_pad=False)
    spans = torch.tensor(list(itertools.product(TRIMS, repeat=2)))
    centres = (torch.arange(SIDE) + 0.5) / SIDE
    axes = (spans[:, :1] + centres * (1 - spans.sum(1, keepdim=True))) * 2 - 1
    count = len(axes)
    y, x = torch.meshgrid(axes.flatten(), axes.flatten(), indexing="ij")
    crops = F.grid_sample(smooth, torch.stack((x, y), -1)[None], padding_mode="border", align_corners=False)
    crops = crops.view(3, count, SIDE, count, SIDE).permute(1, 3, 0, 2, 4).flatten(0, 1)
    return torch.cat((crops, crops.flip(-1)))


def _edges(pictures: Tensor) -> Tensor:
    """Unit vectors of local contrast. Palette and lighting, which a style rightly shares, drop out."""
    across, down = pictures.diff(dim=-1).flatten(1), pictures.diff(dim=-2).flatten(1)
    return F.normalize(torch.cat((across, down), 1), dim=1)
