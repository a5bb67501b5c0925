"""Score's verdicts on pictures with known answers.

FOLDER may hold triples/ (N-reference, N-styled*, N-unstyled), sweep/ (reference-NAME for two names, and
FIRST-PERCENT-subject) and leaks/ (reference, leaked-*, clean-*).
"""

import argparse
import itertools
import json
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from harness.session import run
from harness.studio import as_pixels, references
from pack.styleloom.style.pictures import resize
from toy.world import scenes

from .bare import DINO
from .report import Table


def scored(
    pictures: Tensor, sources: Sequence[Tensor], weights: Sequence[float] | None = None, model: str = DINO
) -> Any:
    return json.loads(run("StyleloomScore", images=pictures, references=references(sources, weights), model=model)[1])


def copied(pictures: Tensor, reference: Tensor, model: str = DINO) -> Tensor:
    return torch.tensor([one["copy_of"] is not None for one in scored(pictures, [reference], model=model)["pictures"]])


def cropped(picture: Tensor, dice: random.Random) -> Tensor:
    """Half of each side or more, from anywhere, and perhaps mirrored."""
    for axis, length in enumerate(picture.shape[:2]):
        kept = round(length * dice.uniform(0.5, 1))
        picture = picture.narrow(axis, dice.randint(0, length - kept), kept)
    return picture.flip(1) if dice.random() < 0.5 else picture


def pasted(picture: Tensor, ground: Tensor, dice: random.Random) -> Tensor:
    """At 40 to 75% of the side of `ground`, anywhere on it."""
    ground, side = resize(ground, (400, 400)).clone(), dice.randint(160, 300)
    top, left = (dice.randint(0, 400 - side) for _ in range(2))
    ground[top : top + side, left : left + side] = resize(picture, (side, side))
    return ground


def _pictures(folder: Path, pattern: str) -> dict[str, Tensor]:
    return {file.stem: as_pixels(Image.open(file)) for file in sorted(folder.glob(pattern))}


def _count(flags: Sequence[Any]) -> str:
    return f"{sum(map(bool, flags))} of {len(flags)}"


def triples(folder: Path, model: str) -> dict[str, str]:
    sources = {name.split("-")[0]: x for name, x in _pictures(folder, "*-reference.*").items()}
    styled, unstyled = (
        [(name.split("-")[0], x[None]) for name, x in _pictures(folder, f"*-{kind}*").items()]
        for kind in ("styled", "unstyled")
    )
    pairs = [
        scored(picture, [sources[own], other], [0.7, 0.3], model)["missing"]
        for (own, picture), (name, other) in itertools.product(styled, sources.items())
        if name != own
    ]
    return {
        "absent reference missing at 70/30": _count([2 in missing for missing in pairs]),
        "true reference missing at 70/30": _count([1 in missing for missing in pairs]),
        "reference missing in an unstyled picture": _count(
            [scored(x, [sources[n]], model=model)["missing"] for n, x in unstyled]
        ),
        "styled pictures called copies": _count([copied(x, sources[name], model) for name, x in styled]),
    } | made_copies(list(sources.values()), model)


def made_copies(pictures: Sequence[Tensor], model: str) -> dict[str, str]:
    dice, cases = random.Random(2027), [*enumerate(pictures)] * 3
    return {
        "crops caught": _count([copied(cropped(x, dice)[None], x, model) for _, x in cases]),
        "pastes caught": _count([copied(pasted(x, pictures[index - 1], dice)[None], x, model) for index, x in cases]),
    }


def sweep(folder: Path, model: str) -> dict[str, str]:
    results = _pictures(folder, "*-*-*")
    first = next(iter(results)).split("-")[0]
    sources = sorted(_pictures(folder, "reference-*").items(), key=lambda entry: not entry[0].endswith(first))
    shares = []
    for percent, group in itertools.groupby(results, lambda name: int(name.split("-")[1])):
        pictures = torch.stack([results[name] for name in group])
        shares.append(scored(pictures, [x for _, x in sources], [percent, 100 - percent], model)["mix"][0])
    return {f"mix of {first} along the sweep": ", ".join(f"{share:.2f}" for share in shares)}


def leaks(folder: Path, model: str) -> dict[str, str]:
    (reference,) = _pictures(folder, "reference.*").values()
    return {
        f"{kind} pictures called copies": _count(
            [copied(x[None], reference, model) for x in _pictures(folder, f"{kind}-*").values()]
        )
        for kind in ("leaked", "clean")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="without it, only copies of drawn pictures")
    parser.add_argument("--model", default=DINO)
    options = parser.parse_args()
    found = {} if options.folder else made_copies(list(scenes(12, 2028)[1]), options.model)
    for part in (triples, sweep, leaks) if options.folder else ():
        if (folder := options.folder / part.__name__).is_dir():
            found |= part(folder, options.model)
    table = Table(f"Score with {options.model}")
    for measure, result in found.items():
        table.add({"measure": measure, "result": result})


if __name__ == "__main__":
    main()
