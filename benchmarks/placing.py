"""Where a style goes and what it takes, on a toy model: regions, marks with other colours, and restyling."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from harness.session import run
from harness.studio import Studio, other_subjects, read, references, toy, verdicts
from toy.world import SIZE, SUBJECTS, Scenes, render, scenes

from .report import Table, save_sheet

NEAR = 0.15  # in RGB, for a pixel to have one of a reference's colours
LEFT = (torch.arange(SIZE) < SIZE // 2).float().expand(1, SIZE, -1)
Result = tuple[dict[str, float], Tensor]
"""Mean scores, and the pictures as [cases, inputs and result, ...]."""


def near(picture: Tensor, colours: Tensor) -> Tensor:
    return (torch.cdist(picture.flatten(0, -2), colours).amin(1) < NEAR).float().mean()


def shown_colours(truth: Scenes, index: int) -> Tensor:
    """A plain ground shows no pattern colour."""
    return truth.colours[index, [0, 2, 3]] if truth.pattern[index] == 0 else truth.colours[index]


def regions(studio: Studio, preset: str, pairs: int, seed: int, **options: Any) -> Result:
    """The judge reads each half's pattern from that half beside a copy of itself."""
    truth, pictures = scenes(2 * pairs, seed)
    scores, rows = [], []
    for first in range(0, 2 * pairs, 2):
        left, right = pictures[first : first + 2]
        model = studio.styled(references([left], region=LEFT) + references([right], region=1 - LEFT), preset=preset)
        subject = other_subjects(int(truth.subject[first]), 1)
        drawn = studio.draw(model, subject, seed=seed + first, **options)
        for index, half in enumerate(drawn.chunk(2, 2), first):
            scores.append(
                {
                    "pattern": read(torch.cat((half, half), 2)).pattern_logits.argmax() == truth.pattern[index],
                    "own colours": near(half, shown_colours(truth, index)),
                    "subject": read(drawn).subject_logits.argmax() == subject[0],
                }
            )
        rows.append(torch.stack((left, right, drawn[0])))
    return _means(scores), torch.stack(rows)


def takes(studio: Studio, preset: str, pairs: int, seed: int, kinds: Sequence[str], **options: Any) -> Result:
    """Marks from the first of each pair and colours from the second, or only one of those `kinds`."""
    truth, pictures = scenes(2 * pairs, seed)
    scores, rows = [], []
    for first in range(0, 2 * pairs, 2):
        both = dict(zip(("marks", "colours"), pictures[first : first + 2], strict=True))
        chain = sum((references([both[kind]], take=kind) for kind in kinds), ())
        subject = other_subjects(int(truth.subject[first]), 1)
        drawn = studio.draw(studio.styled(chain, preset=preset), subject, seed=seed + first, **options)
        judged = verdicts(drawn, subject, truth, first)
        colours = {f"{name}'s colours": near(drawn, shown_colours(truth, first + i)) for i, name in enumerate("AB")}
        scores.append({"subject": judged["subject"], "A's pattern": judged["pattern"]} | colours)
        rows.append(torch.stack((*both.values(), drawn[0])))
    return _means(scores), torch.stack(rows)


def restyled(studio: Studio, keep_colours: float, count: int, seed: int, **options: Any) -> Result:
    (truth, styles), (content, inputs) = scenes(count, seed), scenes(count, seed + 1)
    silhouettes = torch.tensor([0.0, 0, 1, 1])[:, None].expand_as(content.colours)
    figures = render(replace(content, colours=silhouettes))[:, 0].flatten(1) > 0.5
    scores, rows = [], []
    for index, (style, picture) in enumerate(zip(styles, inputs, strict=True)):
        given = {"model": studio.styled(references([style])), "vae": studio.vae, "images": picture[None]}
        model, latent = run("StyleloomRestyle", **given, keep_colours=keep_colours)
        subject = int(content.subject[index])
        drawn = studio.decode(studio.sample(model, [f"a {SUBJECTS[subject]}"], latent_image=latent, **options))
        # The figure is the pixels nearest to the figure's or the outline's colour.
        found = torch.cdist(drawn.flatten(0, 2), (content if keep_colours else truth).colours[index]).argmin(1) >= 2
        scores.append(
            {
                "overlap": (found & figures[index]).sum() / (found | figures[index]).sum(),
                "pattern": verdicts(drawn, [subject], truth, index)["pattern"],
                "colour error": verdicts(drawn, [subject], content if keep_colours else truth, index)["colour error"],
            }
        )
        rows.append(torch.stack((style, picture, drawn[0])))
    return _means(scores), torch.stack(rows)


def _means(scores: list[dict[str, Tensor]]) -> dict[str, float]:
    return {name: sum(float(one[name]) for one in scores) / len(scores) for name in scores[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("regions", "takes", "restyle"))
    parser.add_argument("architecture", nargs="?", choices=("unet", "flux"), default="unet")
    parser.add_argument("--presets", nargs="*", default=["auto"])
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    studio, size = toy(options.architecture), (options.count, options.seed)
    table = Table(f"{options.part.capitalize()} on the toy {options.architecture}, {options.count} cases")

    def report(name: str, result: Result) -> None:
        table.add({"case": name} | result[0])
        save_sheet(result[1].transpose(0, 1), f"{options.part}-{options.architecture}-{name.replace(' ', '-')}")

    if options.part == "restyle":
        for keep_colours in (0.0, 1.0):
            report(f"keep_colours {keep_colours:g}", restyled(studio, keep_colours, *size))
    for preset in options.presets:
        if options.part == "regions":
            report(preset, regions(studio, preset, *size))
        for kinds in (("marks", "colours"), ("marks",), ("colours",)) if options.part == "takes" else ():
            report(" ".join((preset, *kinds)), takes(studio, preset, *size, kinds))


if __name__ == "__main__":
    main()
