"""The cells of a weight sweep."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .references import References, blended, chain, normalised

MIXINGS = ("separate", "linear", "slerp")


@dataclass(frozen=True)
class Step:
    """`share` is the first reference's; the others divide the rest by their own weights."""

    mixing: str
    share: float
    references: References


def sweep(references: References, shares: Sequence[float], mixings: Sequence[str]) -> list[Step]:
    if len(references) < 2:
        raise ValueError(
            "`references` holds one reference, and a sweep needs two. Chain another, and do not blend them."
        )
    if not mixings:
        raise ValueError("`separate`, `linear` and `slerp` are all off. Switch at least one on.")
    first, *others = references
    rest = normalised(tuple(others if any(r.weight for r in others) else (replace(r, weight=1.0) for r in others)))
    steps = []
    for mixing in mixings:
        for share in shares:
            weighted = chain([replace(first, weight=share)], (replace(r, weight=r.weight * (1 - share)) for r in rest))
            steps.append(Step(mixing, share, weighted if mixing == "separate" else (blended(weighted, mixing),)))
    return steps
