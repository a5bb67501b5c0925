"""Style transfer on a toy model, judged against the known truth of its references."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from harness.bootstrap import WORK
from harness.studio import Studio, other_subjects, references, share, toy, verdicts
from toy.world import scenes

from .report import Table, save_sheet
from .score import copied

SWEEP = (0.0, 0.25, 0.5, 0.75, 1.0)


def transfer(
    studio: Studio, style: Callable[[Any], Any], count: int, subjects: int, seed: int
) -> tuple[dict[str, float], Tensor]:
    """Mean verdicts, and the pictures as [references, 1 + subjects, ...] with each reference first."""
    truth, pictures = scenes(count, seed)
    judged, rows = [], []
    for index, picture in enumerate(pictures):
        wanted = other_subjects(int(truth.subject[index]), subjects)
        drawn = studio.draw(style(references([picture])), wanted, seed=seed + index)
        looks = {"copy warning": copied(drawn, picture)}
        judged.append(verdicts(drawn, wanted, truth, index) | looks)
        rows.append(torch.cat((picture[None], drawn)))
    means = {name: float(torch.cat([v[name] for v in judged]).float().nanmean()) for name in judged[0]}
    return means, torch.stack(rows)


def sweep(studio: Studio, preset: str, pairs: int, subjects: Sequence[int], seed: int, **options: Any) -> Tensor:
    """[pairs, weights]: the measured share of each pair's first reference at each weight of SWEEP."""
    truth, pictures = scenes(2 * pairs, seed)
    shares = torch.zeros(pairs, len(SWEEP))
    for pair in range(pairs):
        both = slice(2 * pair, 2 * pair + 2)
        for step, weight in enumerate(SWEEP):
            chain = references(pictures[both], [weight, 1 - weight])
            drawn = studio.draw(studio.styled(chain, preset=preset), subjects, seed=seed + pair, **options)
            shares[pair, step] = share(drawn, *truth.colours[both])
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", nargs="?", choices=("unet", "flux"), default="unet")
    parser.add_argument("--presets", nargs="*", default=["auto", "balanced"], help="presets, or 'unstyled'")
    parser.add_argument("--references", type=int, default=24)
    parser.add_argument("--subjects", type=int, default=8)
    parser.add_argument("--pairs", type=int, default=6, help="pairs of references in the weight sweep")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    studio = toy(options.architecture)
    table = Table(f"Toy {options.architecture}, {options.references} references x {options.subjects} subjects")
    for preset in options.presets:
        controls: dict[str, Any] = {"strength": 0.0} if preset == "unstyled" else {"preset": preset}
        scores, rows = transfer(
            studio,
            partial(studio.styled, **controls),
            options.references,
            options.subjects,
            options.seed,
        )
        table.add({"preset": preset} | scores)
        save_sheet(rows, f"quality-{options.architecture}-{preset}")
    print(f"\nThe pictures are in {WORK}.")
    for preset in (preset for preset in options.presets if options.pairs and preset != "unstyled"):
        shares = sweep(studio, preset, options.pairs, (3,), options.seed)
        table = Table(f"{preset}: measured share at each weight, {options.pairs} pairs")
        for name, row in (("mean", shares.mean(0)), ("lowest", shares.amin(0)), ("highest", shares.amax(0))):
            table.add({"pair": name} | dict(zip(map(str, SWEEP), row.tolist(), strict=True)))


if __name__ == "__main__":
    main()
