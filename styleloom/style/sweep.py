"""The cells of a weight sweep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .references import Member, References, blended, chain, styles

MIXINGS = ("separate", "linear", "slerp")
DECIMALS = 4  # the weights are used as they are printed


@dataclass(frozen=True)
class Stop:
    """`weights` has one for each style, as its node would take it. The first is swept; the others divide the rest."""

    mixing: str
    weights: tuple[float, ...]
    references: References

    @property
    def label(self) -> str:
        return "weights " + " / ".join(f"{weight:g}" for weight in self.weights)


def sweep(references: References, shares: Sequence[float], mixings: Sequence[str]) -> list[Stop]:
    """A batch or a saved style moves as a whole, unless it is all there is."""
    if len(references) < 2:
        raise ValueError(
            "`references` holds one reference, and a sweep needs two. Chain another, and do not blend them."
        )
    if not mixings:
        raise ValueError("`separate`, `linear` and `slerp` are all off. Switch at least one on.")
    if len(groups := styles(references)) == 1:
        groups = [(replace(reference, member=Member()),) for reference in references]
    others = [math.fsum(reference.weight for reference in group) for group in groups[1:]]
    others = others if any(others) else [1.0] * len(others)
    steps = []
    for mixing in mixings:
        for share in shares:
            weights = tuple(round(x, DECIMALS) for x in (share, *((1 - share) * own / sum(others) for own in others)))
            weighted = chain(
                replace(r, weight=r.member.share * weight)
                for group, weight in zip(groups, weights, strict=True)
                for r in group
            )
            steps.append(Stop(mixing, weights, weighted if mixing == "separate" else (blended(weighted, mixing),)))
    return steps
