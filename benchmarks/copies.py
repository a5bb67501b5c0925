"""How many copies of a reference Score's copy warning catches. `quality` counts its false alarms."""

from devtools.studio import scenes  # isort: skip (it starts the host)

import argparse
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from devtools.demo import as_pixels
from pack.styleloom.score.copies import THRESHOLD, likeness

from .report import Table

CROPS = 6
MOST_TRIMMED = 0.12


def warned(pictures: Tensor, reference: Tensor) -> Tensor:
    return likeness(pictures, [reference])[:, 0] > THRESHOLD


def copies_of(picture: Tensor, generator: torch.Generator) -> Tensor:
    """The picture, its mirror image, and random crops scaled back to its size."""
    height, width = picture.shape[:2]
    trims = torch.rand(CROPS, 4, generator=generator) * MOST_TRIMMED * torch.tensor([height, height, width, width])
    crops = (picture[top : height - bottom, left : width - right] for top, bottom, left, right in trims.int().tolist())
    scaled = (F.interpolate(x.movedim(-1, 0)[None], (height, width), mode="bilinear")[0].movedim(0, -1) for x in crops)
    return torch.stack([picture, picture.flip(1), *scaled])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="pictures to use in place of 24 drawn ones")
    parser.add_argument("--seed", type=int, default=2028)
    options = parser.parse_args()
    pictures = [as_pixels(Image.open(file)) for file in options.files]
    generator = torch.Generator().manual_seed(options.seed)
    caught = torch.cat([warned(copies_of(x, generator), x) for x in pictures or scenes(24, options.seed)[1]])
    Table("Copy warning").add({"copies": len(caught), "caught": int(caught.sum())})


if __name__ == "__main__":
    main()
