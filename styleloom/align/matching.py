"""Making weights hold for every query, by mixing the values of like tokens across references."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

SHARPNESS = 30.0  # of the softmax over cosines: a match is a few nearest tokens
CANDIDATES = 2048  # over all references, so that the work is linear in their tokens


def matched_values(keys: Tensor, values: Tensor, counts: Sequence[int], weights: Sequence[float]) -> Tensor:
    """Each token's value as the weighted mean of its own and of its matches' in the other references.

    In one softmax over several references, the one that a picture already resembles takes all the attention. With
    these values it does not matter where a query lands. Tensors are [rows, tokens, heads, width], with a run of
    `counts` tokens for each reference, and `weights` add up to 1.
    """
    runs = keys.float().split(list(counts), 1)
    # Centred, because what all of a reference's keys have in common says nothing about any one of them.
    directions = F.normalize(torch.cat([run - run.mean(1, keepdim=True) for run in runs], 1), dim=-1).transpose(1, 2)
    own = values.float().transpose(1, 2)
    mixed, stride = torch.zeros_like(own), math.ceil(sum(counts) / CANDIDATES)
    for (start, stop), weight in zip(pairwise(accumulate(counts, initial=0)), weights, strict=True):
        candidates = slice(start, stop, stride)
        found = F.scaled_dot_product_attention(
            directions, directions[:, :, candidates], own[:, :, candidates], scale=SHARPNESS
        )
        found[:, :, start:stop] = own[:, :, start:stop]
        mixed.add_(found, alpha=weight)
    return mixed.transpose(1, 2).to(values.dtype)
