"""Whether `strength` is a dial, `famous` keeps a weight, and Align Batch keeps its subjects, on a toy model."""

import argparse
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from harness.session import run
from harness.studio import Studio, other_subjects, read, references, share, toy, verdicts
from toy.world import SUBJECTS, scenes

from .report import Table, save_sheet

STRENGTHS = (0.25, 0.5, 0.75)


def dial(
    studio: Studio, preset: str, strengths: Sequence[float], count: int, seed: int, **options: Any
) -> tuple[list[float], Tensor]:
    """The part of the way from the unstyled colour error to that of strength 1, and [references, 0, 1, *strengths]."""
    truth, pictures = scenes(count, seed)
    errors, rows = torch.zeros(2 + len(strengths)), []
    for index, picture in enumerate(pictures):
        subject = other_subjects(int(truth.subject[index]), 1)
        models = (studio.styled(references([picture]), preset=preset, strength=s) for s in (0.0, 1.0, *strengths))
        rows.append(torch.cat([studio.draw(model, subject, seed=seed + index, **options) for model in models]))
        errors += verdicts(rows[-1], subject * len(errors), truth, index)["colour error"]
    return ((errors[0] - errors[2:]) / (errors[0] - errors[1])).tolist(), torch.stack(rows)


def famous_share(studio: Studio, preset: str, pairs: int, seed: int, **options: Any) -> float:
    """The measured share of a famous reference that has half the weight."""
    truth, pictures = scenes(2 * pairs, seed)
    shares = []
    for pair, (colours, both) in enumerate(zip(truth.colours.split(2), pictures.split(2), strict=True)):
        chain = references(both[:1], famous=True) + references(both[1:])
        shares.append(
            share(studio.draw(studio.styled(chain, preset=preset), [3], seed=seed + pair, **options), *colours)
        )
    return sum(shares) / pairs


def aligned(studio: Studio, model: Any, batches: int, seed: int, **options: Any) -> tuple[dict[str, float], Tensor]:
    """How the pictures after the first of each batch of four keep their subjects and take its colours."""
    kept, gaps, rows = [], [], []
    for batch in range(batches):
        subjects = torch.randperm(len(SUBJECTS), generator=torch.Generator().manual_seed(seed + batch))[:4]
        rows.append(studio.draw(model, subjects.tolist(), seed=seed + batch, **options))
        reading = read(rows[-1])
        kept.append((reading.subject_logits.argmax(1) == subjects)[1:].float().mean())
        gaps.append((reading.colours[1:, 2:] - reading.colours[:1, 2:]).norm(dim=-1).mean())
    return {"subject": float(sum(kept) / batches), "colour gap": float(sum(gaps) / batches)}, torch.stack(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", nargs="?", choices=("unet", "flux"), default="unet")
    parser.add_argument("--presets", nargs="*", default=["auto", "balanced"])
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    studio, table = toy(options.architecture), Table(f"Toy {options.architecture}")
    for preset in options.presets:
        covered, rows = dial(studio, preset, (*STRENGTHS, 2.0), 6, options.seed)
        save_sheet(rows[:, [0, 2, 3, 4, 1, 5]], f"strength-{options.architecture}-{preset}")
        scores, batches = aligned(
            studio, run("StyleloomAlignBatch", model=studio.model, preset=preset)[0], 12, options.seed
        )
        save_sheet(batches.transpose(0, 1), f"align-{options.architecture}-{preset}")
        table.add(
            {"preset": preset}
            | {f"strength {strength}": part for strength, part in zip(STRENGTHS, covered, strict=False)}
            | {"change from 1 to 2": 255 * float((rows[:, -1] - rows[:, 1]).abs().mean())}
            | {"famous at 0.5": famous_share(studio, preset, 6, options.seed)}
            | {f"Align Batch: {name}": value for name, value in scores.items()}
        )


if __name__ == "__main__":
    main()
