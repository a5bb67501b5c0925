"""The poster's future work: each reference summarised once by positive random features (FAVOR+), on the toy UNet.

A query then costs the same whatever the reference's size. The token budget, which has that property too, is
measured beside it. The summary is made anew in each call here, since only quality is being measured.
"""

from devtools.studio import toy  # isort: skip (it starts the host)

from contextlib import nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from pack.styleloom.host.sampling import taps
from pack.styleloom.style.settings import Settings

from .quality import transfer
from .report import Table


def summarised(features: int, q: Tensor, k: Tensor, v: Tensor, shared: Any, attend: Any) -> Tensor:
    """Softmax over the picture's own keys and one entry per feature, which is the kernel estimate in logarithms."""
    width = q.shape[-1]
    directions = torch.randn(features, width, generator=torch.Generator().manual_seed(0)).to(q)

    def log_features(x: Tensor) -> Tensor:
        x = x / width**0.25
        return x @ directions.T - x.square().sum(-1, keepdim=True) / 2

    keys, values = shared.tokens[0].unbind(1)
    weights = log_features(keys) + shared.bias
    summary = torch.einsum("nhf,nhd->hfd", weights.softmax(0), values)
    lent = log_features(q) + weights.logsumexp(0) - torch.tensor(features).log()
    own = torch.einsum("bqhd,bkhd->bqhk", q, k) / width**0.5
    to_own, to_lent = torch.cat((own, lent), -1).softmax(-1).split([k.shape[1], features], -1)
    return torch.einsum("bqhk,bkhd->bqhd", to_own, v) + torch.einsum("bqhf,hfd->bqhd", to_lent, summary)


def main() -> None:
    studio, table = toy("unet"), Table("Toy UNet, 8 references x 1 subject")
    for name, budget, features in (("all 1024 tokens", 0, 0), ("256 tokens", 256, 0), ("256 random features", 0, 256)):
        with patch.object(taps, "shared_attention", partial(summarised, features)) if features else nullcontext():
            scores, _ = transfer(studio, partial(studio.styled, settings=Settings(token_budget=budget)), 8, 1, 2027)
        table.add({"reference as": name} | scores)


if __name__ == "__main__":
    main()
