"""Marks from one reference and colours from another, by recolouring the first before the model sees it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from .palette import Palette, in_grey, palette_of, recoloured
from .pictures import Picture
from .references import COLOURS, EVERYTHING, MARKS, Blend, Reference, References, originals
from .regions import Region


def combined(references: References) -> References:
    """References in which `marks` or `colours` is left only where nothing gives the other half of a style.

    Those that share a region combine. If they lack marks or colours, they take them from those that have no region.
    """
    return tuple(one for _, results in _by_region(references) for one in results)


def as_shown(references: References) -> References:
    """Each of the references as the model sees it. One that gives only its colours, or has no weight, is unchanged."""
    shown = {
        id(given): result
        for own, results in _by_region(tuple(reference for reference in references if reference.weight))
        for given, result in zip(_taking(own, MARKS, EVERYTHING), results, strict=False)
    }
    return tuple(shown.get(id(reference), reference) for reference in references)


def in_colours_of(references: References, picture: Picture, amount: float) -> References:
    palette = palette_of([picture], [1.0])
    return tuple(_recoloured(reference, palette, amount) for reference in references)


def _by_region(references: References) -> list[tuple[References, References]]:
    """The references of each region, and what they combine to."""
    groups: dict[Region | None, References] = {}
    for reference in references:
        groups[reference.region] = (*groups.get(reference.region, ()), reference)
    return [(own, _combined(own, groups.get(None, ()))) for own in groups.values()]


def _combined(own: References, everywhere: References) -> References:
    if not (marks := _taking(own, MARKS, EVERYTHING)):
        lent = _taking(everywhere, MARKS, EVERYTHING)
        marks = tuple(replace(r, region=own[0].region, take=MARKS) for r in lent)
    colours = _taking(own, COLOURS, EVERYTHING) or _taking(everywhere, COLOURS, EVERYTHING)
    if not marks:
        return own
    if not colours:
        return tuple(_changed(reference, in_grey) for reference in own)
    palettes = _taking(own, COLOURS)

    def coloured(reference: Reference) -> Reference:
        if reference.take == MARKS:
            return _recoloured(reference, _palette(colours), 1.0)
        return (
            _recoloured(reference, _palette(palettes), _weight(palettes) / _weight(colours)) if palettes else reference
        )

    return tuple(
        replace(coloured(r), weight=r.weight * (_weight(own) / _weight(marks)), take=EVERYTHING) for r in marks
    )


def _taking(references: References, *takes: str) -> References:
    return tuple(reference for reference in references if reference.take in takes)


def _weight(references: References) -> float:
    return math.fsum(reference.weight for reference in references)


def _palette(references: References) -> Palette:
    pictures = [(r.source, r.weight) for r in originals(references) if r.weight and isinstance(r.source, Picture)]
    return palette_of([picture for picture, _ in pictures], [weight for _, weight in pictures])


def _recoloured(reference: Reference, palette: Palette, amount: float) -> Reference:
    return _changed(reference, partial(recoloured, wanted=palette, amount=amount))


def _changed(reference: Reference, change: Callable[[Picture], Picture]) -> Reference:
    if isinstance(source := reference.source, Blend):
        return replace(reference, source=replace(source, parts=tuple(_changed(part, change) for part in source.parts)))
    return replace(reference, source=change(source))
