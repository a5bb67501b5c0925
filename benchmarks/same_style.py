"""Styled outlines against unstyled ones in the same style.

A toy draws rougher outlines on a bolder pattern, and left to itself it picks faint ones. So here each reference is a
scene with the pattern and colours of an unstyled picture and another subject, and the styled picture has a new seed.
"""

from devtools.studio import Studio, read, references, scenes, toy  # isort: skip (it starts the host)

import argparse
from dataclasses import replace

import torch
from torch import Tensor

from devtools.bootstrap import WORK
from toy.world import SUBJECTS, render

from .outlines import outlines
from .report import Table, save_sheet

COLUMNS = len(SUBJECTS)
ROWS = 3


def draw(studio: Studio, subjects: list[int], seed: int) -> tuple[Tensor, Tensor, Tensor]:
    """The references, the unstyled pictures and the styled ones."""
    count = len(subjects)
    plain = torch.cat([studio.draw(studio.model, [one], seed=seed + index) for index, one in enumerate(subjects)])
    seen, others = read(plain), (torch.tensor(subjects) + 1 + torch.arange(count) % (COLUMNS - 1)) % COLUMNS
    style = {"pattern": seen.pattern_logits.argmax(1), "colours": seen.colours.clamp(0, 1)}
    models = render(replace(scenes(count, seed)[0], subject=others, **style)).movedim(1, -1)
    styled = [
        studio.draw(studio.styled(references([models[index]]), preset="balanced"), [one], seed=seed + count + index)
        for index, one in enumerate(subjects)
    ]
    return models, plain, torch.cat(styled)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", nargs="?", choices=("unet", "flux"), default="flux")
    parser.add_argument("--rounds", type=int, default=10, help="pairs of pictures for each subject")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    subjects = list(range(COLUMNS)) * options.rounds
    pictures = draw(toy(options.architecture), subjects, options.seed)
    plain, styled = (outlines(one, subjects) for one in pictures[1:])
    table = Table(f"Toy {options.architecture}, {len(subjects)} pairs in the same style")
    for name, unstyled in plain.items():
        means = {"unstyled": float(unstyled.mean()), "styled": float(styled[name].mean())}
        error = float((styled[name] - unstyled).std()) / len(subjects) ** 0.5
        table.add({"measure": name} | means | {"standard error of the difference": error})
    rows = torch.stack([one.unflatten(0, (-1, COLUMNS))[:ROWS] for one in pictures], 1)
    save_sheet(rows.flatten(0, 1), f"same-style-{options.architecture}")
    print(f"\nThe pictures are in {WORK}.")


if __name__ == "__main__":
    main()
