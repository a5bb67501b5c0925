"""The value on a `references` wire: weighted pictures, and blends of them."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from .pictures import Picture
from .regions import Region

MAX_REFERENCES = 64  # each costs a pass through the model, and up to 12 MB of RAM
MAX_NESTING = 100  # of blends within blends
TAKES = EVERYTHING, MARKS, COLOURS = "everything", "marks", "colours"


@dataclass(frozen=True)
class Blend:
    """A recipe, not a latent: it is carried out with the VAE and at the size of each job."""

    parts: tuple["Reference", ...]
    method: str

    def __post_init__(self) -> None:
        if self.depth > MAX_NESTING:
            raise ValueError(
                f"`references` has blends within blends {self.depth} deep, and the limit is {MAX_NESTING}."
            )

    @cached_property
    def depth(self) -> int:
        return 1 + max((part.source.depth for part in self.parts if isinstance(part.source, Blend)), default=0)

    @cached_property
    def digest(self) -> str:
        described = repr((self.method, [(part.source.digest, part.weight) for part in active(self.parts)]))
        return hashlib.sha256(described.encode()).hexdigest()

    @cached_property
    def aspect(self) -> float:
        return math.prod(part.source.aspect**part.weight for part in active(self.parts))


@dataclass(frozen=True)
class Member:
    """A reference's part in the style that one node gave: a batch, or a saved style. It holds even at weight 0."""

    first: bool = True
    share: float = 1.0


@dataclass(frozen=True)
class Reference:
    source: Picture | Blend
    weight: float = 1.0
    caption: str = ""
    famous: float = 0.0
    take: str = EVERYTHING
    region: Region | None = None
    member: Member = field(default=Member(), compare=False)

    def __post_init__(self) -> None:
        if not 0 <= self.weight < math.inf:
            raise ValueError(f"`weight` is {self.weight}. Use 0 or more; 0 leaves the reference out.")
        if self.take not in TAKES:
            raise ValueError(f"`take` is {self.take!r}. Choose one of: {', '.join(TAKES)}.")


References = tuple[Reference, ...]


def check_count(count: int) -> None:
    if count > MAX_REFERENCES:
        raise ValueError(f"`references` would hold {count} pictures, and the limit is {MAX_REFERENCES}. Use fewer.")


def chain(*groups: Iterable[Reference] | None) -> References:
    joined = tuple(reference for group in groups for reference in group or ())
    check_count(len(originals(joined)))
    return joined


def normalised(references: References) -> References:
    """The same references with weights that add up to 1."""
    total = math.fsum(reference.weight for reference in references)
    if total == 0:
        raise ValueError("Every `weight` in `references` is 0. Give at least one reference a weight above 0.")
    return tuple(replace(reference, weight=reference.weight / total) for reference in references)


def as_one_style(references: Iterable[Reference], weight: float) -> References:
    """The references in their proportions, with `weight` for all of them together."""
    return tuple(
        replace(one, weight=one.weight * weight, member=Member(index == 0, one.weight))
        for index, one in enumerate(normalised(tuple(references)))
    )


def merged(chains: Sequence[References]) -> References:
    """The items of a list as one chain, as if they had been a batch. What they all have keeps its weight."""
    if len(chains) == 1:
        return chains[0]
    found: dict[tuple[str | float, ...], Reference] = {}
    for reference in (one for references in chains for one in references):
        key = _order(replace(reference, weight=0))
        earlier = found[key].weight if key in found else 0
        found[key] = replace(reference, weight=earlier + reference.weight / len(chains))
    return chain(found.values())


def styles(references: References) -> list[References]:
    """The runs that `as_one_style` made."""
    starts = [index for index, one in enumerate(references) if one.member.first]
    return [references[start:end] for start, end in pairwise([*starts, len(references)])]


def active(references: References) -> References:
    """Those that count, normalised, in an order that does not depend on how they were chained."""
    counted = (reference for reference in normalised(references) if reference.weight > 0)
    return tuple(sorted(counted, key=_order))


def _order(reference: Reference) -> tuple[str | float, ...]:
    region = reference.region.digest if reference.region else ""
    return reference.source.digest, reference.weight, reference.caption, reference.famous, reference.take, region


def originals(references: References) -> References:
    """The pictures as they were chained, with blends taken apart."""
    found: list[Reference] = []
    for reference in references:
        if isinstance(reference.source, Blend):
            parts = originals(reference.source.parts)
            found += (replace(part, weight=part.weight * reference.weight, region=reference.region) for part in parts)
        else:
            found.append(reference)
    return tuple(found)


def blended(references: References, method: str) -> Reference:
    """One reference that weighs as much as all its parts."""
    parts = active(references)
    if len({(part.take, part.region) for part in parts}) > 1:
        raise ValueError(
            "The `references` of a blend differ in `take` or `region`. Blend those that agree, and chain the others "
            "after the blend."
        )
    captions = dict.fromkeys(part.caption for part in sorted(parts, key=lambda part: -part.weight) if part.caption)
    return Reference(
        Blend(normalised(references), method),
        math.fsum(reference.weight for reference in references),
        " and ".join(captions),
        math.fsum(part.weight * part.famous for part in parts),
        parts[0].take,
        parts[0].region,
    )
