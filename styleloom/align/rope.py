"""Shared attention among image tokens in a transformer with rotary positions and joint text tokens."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .attention import Attend

MaskedAttend = Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]


@dataclass(frozen=True)
class Turns:
    """The image tokens' rotations as complex numbers, [batch, tokens, 1, width / 2], their inverses and their mean."""

    forth: Tensor
    back: Tensor
    mean: Tensor

    @staticmethod
    def of(table: Tensor) -> "Turns":
        """From 2 x 2 rotations, [batch, tokens, width / 2, 2, 2]."""
        forth = torch.view_as_complex(table[..., 0].float().contiguous())[:, :, None]
        return Turns(forth, forth.conj_physical(), forth.mean(1, keepdim=True))


def _rotated(x: Tensor, turns: Tensor) -> Tensor:
    """In fp32. `x` is [batch, tokens, heads, width]; neighbouring channels make a pair."""
    pairs = torch.view_as_complex(x.float().contiguous().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2)


def attend_without_positions(
    qkv: list[Tensor],
    mask: Tensor | None,
    image: slice,
    turns: Turns,
    share: Callable[[list[Tensor], Attend], Tensor],
    attend: MaskedAttend,
    unrotated: Collection[int],
) -> Tensor:
    """Attention over a joint sequence, in which `share` sees the `image` tokens alone.

    `qkv` is already rotated. That is undone for `share` in queries (0) and keys (1), if `unrotated` names them. Keys
    that `share` appends are given the mean of all the image's rotations. Fast bands cancel in that mean and slow ones
    stay, so such a key is found by its content from anywhere, and no picture can copy a reference in place. Other
    tokens never see those keys.
    """
    q, k, v = qkv
    own, width = image.stop - image.start, q.shape[-1]

    def attend_image(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        lent, total = keys.shape[1] - own, k.shape[1]
        keys, values = (
            torch.cat((F.pad(_without(whole, image), (0, part.shape[-1] - width)), part), 1)
            for whole, part in ((k, keys), (v, values))
        )
        if lent:
            _turn(keys[:, total:, :, :width], turns.mean)
        if 1 in unrotated:
            _turn(keys[:, total - own : total, :, :width], turns.forth)
        if 0 in unrotated:
            _turn(queries[..., :width], turns.forth)  # a copy: undoing the rotation made it
        return attend(queries, keys, values, None if mask is None else _image_mask(mask, image, lent))

    seen = [
        _rotated(x[:, image], turns.back).to(x.dtype) if role in unrotated else x[:, image]
        for role, x in enumerate((q, k))
    ]
    shared = share([*seen, v[:, image]], attend_image)
    rows = mask if mask is None or mask.shape[-2] == 1 else _without(mask.movedim(-2, 1), image).movedim(1, -2)
    others = attend(_without(q, image), k, v, rows)
    return torch.cat((others[:, : image.start], shared, others[:, image.start :]), 1)


def _turn(x: Tensor, turns: Tensor) -> None:
    x.copy_(_rotated(x, turns))


def _without(x: Tensor, image: slice) -> Tensor:
    return x[:, : image.start] if image.stop == x.shape[1] else torch.cat((x[:, : image.start], x[:, image.stop :]), 1)


def _image_mask(mask: Tensor, image: slice, lent: int) -> Tensor:
    """The image's rows of `mask`, [batch, ..., 1 or tokens, tokens], for keys in the order others, image, lent."""
    rows = mask if mask.shape[-2] == 1 else mask[..., image, :]
    columns = torch.cat((rows[..., : image.start], rows[..., image.stop :], rows[..., image]), -1)
    return F.pad(columns, (0, lent), value=mask.dtype == torch.bool)
