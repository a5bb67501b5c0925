"""Whether a picture holds a reference's content: its very edges, or its parts in their places.

Edges are compared in pixels and parts by rank, so no threshold belongs to one model.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .placing import fitted, placings
from .presence import Profile, places

THRESHOLD = 0.58  # of likeness; set on published results of real models, as docs/figures.md says
SIDE = 48  # to which the part that two pictures have in common is scaled
BLOCK = 8  # pixels over which edges are compared
SEARCH, SLACK = 2, 1  # pixels by which a block may be off, to mend a placing and then to count
LEAST_OVERLAP, MOST_OVERLAP = 0.1, 0.5  # that part must be the first of each picture's area, and the second of one's
FLAT = 0.01  # contrast between neighbouring pixels, below which there is nothing to match
MIDDLE = 0.2  # the deviation of the bell that weighs the middle, where half a side is 1
NEAR = 0.15  # how far a part may be from its place
IN_PLACE = 0.45  # of the parts make a copy; in real results that are none, at most 0.35 are
INNER = 0.6  # the radius within which no frame reaches
BUSY = 0.3  # of the pixels of a picture that is not flat artwork have contrast


@dataclass(frozen=True)
class _Blocks:
    """For each placing and block: its best correlation, its weight, and where that match lies in the two pictures."""

    correlation: Tensor
    weight: Tensor
    here: Tensor
    there: Tensor

    @property
    def likeness(self) -> Tensor:
        """The middle must agree as well as the whole, or any two icons in the same frame would be copies."""
        bell = (-(places(self.weight.shape[1]) / MIDDLE).square().sum(1) / 2).exp()
        whole, middle = (
            (self.correlation * F.normalize(weight, p=1)).sum(1) for weight in (self.weight, self.weight * bell)
        )
        return torch.minimum(whole, middle)


def likeness(picture: Profile, reference: Profile) -> float:
    """Up to 1, at the placing where it is highest.

    Flat artwork is judged by its edges alone: all icons of a set have a ground, a frame and a sign in the same places.
    """
    cosines = _centred(picture.patches.landmarks) @ _centred(reference.patches.landmarks).T
    tried = _overlapping(placings(picture, reference, cosines))
    edges = _edges_agreeing(picture.square, reference.square, tried)
    if _busy_share(picture.square) < BUSY:
        return edges
    return max(edges, THRESHOLD * (_parts_in_place(picture, reference, tried.to(cosines)) / IN_PLACE) ** 0.5)


def _centred(patches: Tensor) -> Tensor:
    """Without their mean, which some models spread over all the patches of a picture."""
    return F.normalize(patches - patches.mean(0), dim=1)


def _parts_in_place(picture: Profile, reference: Profile, placings: Tensor) -> float:
    """The share of patches that are more like the reference at their place than like anything else in either picture.

    A frame alone is no copy, so the inner part must have half that share.
    """
    parts = _centred(picture.patches.parts)
    own, cosines = parts @ parts.T, parts @ _centred(reference.patches.parts).T
    elsewhere = own.masked_fill((picture.places[:, None] - picture.places).abs().amax(-1) < 2 * NEAR, -1).amax(1)
    targets = placings[:, :1] * picture.places + placings[:, 1:]
    nearest = cosines.max(1)
    in_place = ((targets - reference.places[nearest.indices]).abs() < NEAR).all(-1) & (nearest.values > elsewhere)
    centres, halves = _common(placings)
    offsets = (picture.places - centres[:, None]) / halves[:, None]
    whole, inner = (
        (in_place & part).sum(1) / part.sum(1).clamp_min(1)
        for part in ((offsets.abs() < 1).all(-1), offsets.norm(dim=-1) < INNER)
    )
    return float(torch.minimum(whole, 2 * inner).max())


def _busy_share(square: Tensor) -> float:
    small = F.avg_pool2d(square, 2)
    contrast = small.diff(dim=1)[..., 1:].abs() + small.diff(dim=2)[:, 1:].abs()
    return float((contrast.amax(0) > 2 * FLAT).float().mean())


def _edges_agreeing(picture: Tensor, reference: Tensor, placings: Tensor) -> float:
    """Patches are coarse, so the best placing is first mended by where its blocks really match."""
    rough = _matched(picture, reference, placings, SEARCH)
    best = int(rough.likeness.argmax())
    mended = fitted(rough.here[best], rough.there[best], rough.weight[best] * rough.correlation[best].relu() ** 4)
    finalists = torch.stack((placings[best], mended))
    return float(_matched(picture, reference, _overlapping(finalists), SLACK).likeness.max())


def _common(placings: Tensor) -> tuple[Tensor, Tensor]:
    """The centres and half sides of the boxes of the picture that the reference covers."""
    scales, shifts = placings.unbind(1)
    first, second = (((end - shifts) / scales).clamp(-1, 1) for end in (-1, 1))
    return (first + second) / 2, (first - second).abs() / 2


def _overlapping(placings: Tensor) -> Tensor:
    halves = _common(placings)[1]
    least, most = torch.stack((halves, halves * placings[:, 0].abs())).prod(2).aminmax(dim=0)
    return placings[(least >= LEAST_OVERLAP) & (most >= MOST_OVERLAP)]


def _matched(picture: Tensor, reference: Tensor, placings: Tensor, slack: int) -> _Blocks:
    (centres, halves), (scales, shifts) = _common(placings), placings.unbind(1)
    own, theirs = _edges(picture, centres, halves), _edges(reference, scales * centres + shifts, scales * halves)
    steps = torch.cartesian_prod(*[torch.arange(-slack, slack + 1)] * 2)
    padded = F.pad(theirs, [slack] * 4)
    moved = torch.stack([padded[..., y : y + SIDE, x : x + SIDE] for x, y in (steps + slack).tolist()], 1)
    energies = _pooled(own.square())[:, None] * _pooled(moved.square())
    correlation, step = (_pooled(moved * own[:, None]) / energies.sqrt().clamp_min(1e-8)).max(1)
    here = centres[:, None] + halves[:, None] * places(step.shape[1])
    there = scales[:, None] * (here + halves[:, None] * steps[step] * 2 / SIDE) + shifts[:, None]
    return _Blocks(correlation, torch.maximum(_telling(own), _telling(theirs)), here, there)


def _edges(picture: Tensor, centres: Tensor, halves: Tensor) -> Tensor:
    """[boxes, 6, SIDE, SIDE]: local contrast. Palette and lighting, which a style rightly shares, drop out."""
    boxes, fine = torch.cat((torch.diag_embed(halves), centres[..., None]), 2), 3 * (SIDE + 1)
    grid = F.affine_grid(boxes, [len(boxes), 3, fine, fine], align_corners=False)
    seen = F.grid_sample(picture.expand(len(boxes), -1, -1, -1), grid, padding_mode="border", align_corners=False)
    small = F.avg_pool2d(seen, 3)
    return torch.cat((small.diff(dim=3)[:, :, 1:], small.diff(dim=2)[..., 1:]), 1)


def _telling(edges: Tensor) -> Tensor:
    """For each block, 1 if its edges run every way. A flat area or one straight line would match anywhere."""
    across, down = edges.chunk(2, 1)
    xx, yy, xy = _pooled(across.square()), _pooled(down.square()), _pooled(across * down)
    return 4 * (xx * yy - xy.square()).relu() / (xx + yy + 2 * FLAT**2).square()


def _pooled(planes: Tensor) -> Tensor:
    """[..., channels, SIDE, SIDE] as the mean of each block."""
    return F.avg_pool2d(planes.mean(-3), BLOCK).flatten(-2)
