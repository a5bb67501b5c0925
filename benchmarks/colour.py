"""Whether colour is right whatever the areas: icons and passes over existing pictures on a toy, and real pictures."""

import argparse
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from harness.session import run
from harness.small_models import real_vae
from harness.studio import Studio, as_pixels, references, toy
from pack.styleloom.align import colour
from toy.world import SIZE, SUBJECTS, Scenes, render, scenes

from .report import Table, save_sheet

ICON_COLOURS = torch.tensor([[1.0, 1.0, 1.0], [1.0, 1.0, 1.0], [0.1, 0.3, 0.9], [0.05, 0.05, 0.3]])
ICONS = (("square", 1.0, "star"), ("square", 1.0, "fish"), ("star", 0.0, "square"), ("moon", 0.0, "circle"))
"""A reference's subject, its size from the smallest (0) to the largest (1), and what is then drawn."""


def icons(studio: Studio, preset: str, cases: Sequence[tuple[str, float, str]], seed: int, **options: Any) -> Tensor:
    """[cases, 2, ...]: each reference, blue on white, and the icon in its style."""
    rows = []
    for subject, size, wanted in cases:
        layout = torch.full((1, 8), 0.5).index_fill(1, torch.tensor(2), size)
        scene = Scenes(torch.tensor([SUBJECTS.index(subject)]), torch.tensor([0]), ICON_COLOURS[None], layout)
        picture = render(scene).movedim(1, -1)
        model = studio.styled(references(picture), preset=preset)
        rows.append(torch.cat((picture, studio.draw(model, [SUBJECTS.index(wanted)], seed=seed, **options))))
    return torch.stack(rows)


def darkest_ground(pictures: Tensor) -> float:
    """Out of 255: the lowest channel of any picture's median colour along its border."""
    border = torch.ones(SIZE, SIZE, dtype=torch.bool)
    border[16:-16, 16:-16] = False
    return 255 * float(pictures[:, border].median(1).values.min())


def second_pass(studio: Studio, model: Any, picture: Tensor, denoise: float, mask: Tensor | None = None) -> Tensor:
    (latent,) = run("VAEEncode", pixels=picture[None], vae=studio.vae)
    if mask is not None:
        (latent,) = run("SetLatentNoiseMask", samples=latent, mask=mask[None])
    return studio.decode(studio.sample(model, ["a picture"], latent_image=latent, denoise=denoise, steps=8))[0]


def enlarged(picture: Tensor, side: int) -> Tensor:
    return run("ImageScale", image=picture[None], upscale_method="bicubic", width=side, height=side)[0][0].clamp(0, 1)


def pass_drifts(studio: Studio, preset: str, denoise: float, count: int, seed: int) -> dict[str, float]:
    """Out of 255: the most that a styled pass's mean colour is off the unstyled pass's, in any channel."""
    truth, pictures = scenes(count, seed)
    figures = render(replace(truth, colours=torch.tensor([0.0, 0, 1, 0])[:, None].expand_as(truth.colours)))[:, 0]
    drifts: dict[str, float] = {}
    for index, picture in enumerate(pictures):
        cases = {
            "tile inside the figure": (truth.colours[index, 2].expand_as(picture), None),
            "detailer crop": (enlarged(picture[64:192, :128], SIZE), None),
            "masked figure": (picture, figures[index]),
        }
        styled = studio.styled(references([picture]), preset=preset)
        for name, (shown, mask) in cases.items():
            change = torch.sub(*(second_pass(studio, model, shown, denoise, mask) for model in (styled, studio.model)))
            inside = change.flatten(0, 1) if mask is None else change[mask > 0.5]
            drifts[name] = max(drifts.get(name, 0.0), 255 * float(inside.mean(0).abs().max()))
    return drifts


def tiled_upscale(studio: Studio, model: Any, picture: Tensor, denoise: float) -> tuple[float, Tensor]:
    """Three times the size, in nine passes with no overlap. Also the most that a tile's mean colour moved."""
    large, moved = enlarged(picture, 3 * SIZE), 0.0
    for top, left in itertools.product(range(0, 3 * SIZE, SIZE), repeat=2):
        tile = large[top : top + SIZE, left : left + SIZE]
        redrawn = second_pass(studio, model, tile, denoise)
        moved = max(moved, 255 * float((redrawn - tile).mean((0, 1)).abs().max()))
        tile.copy_(redrawn)
    return moved, large


@torch.inference_mode()
def casts(folder: Path) -> dict[str, float]:
    """Out of 255: how far the mean RGB of each N-styled.jpg is moved towards its N-reference.jpg, on average."""
    vae, moves = real_vae(), []
    for file in sorted(folder.glob("*-styled.jpg")):
        pair = (file, file.with_name(file.name.replace("styled", "reference")))
        styled, reference = (vae.encode(as_pixels(Image.open(one))[None]) for one in pair)
        palettes, everywhere = colour.Palettes.of([reference], [None]), torch.ones_like(styled[:, :1])
        shifts = [palettes.means - styled.mean((2, 3))]
        shifts += [colour.offsets(styled, palettes, everywhere, undecided) for undecided in (True, False)]
        before, *after = (vae.decode(styled + x.view(1, -1, 1, 1)).mean((0, 1, 2)) for x in (0 * shifts[0], *shifts))
        moves.append(255 * (torch.stack(after) - before).norm(dim=1))
    return dict(zip(("channel means", "early steps", "later steps"), torch.stack(moves).mean(0).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", nargs="?", choices=("unet", "flux"), default="unet")
    parser.add_argument("--real", type=Path, help="instead, a folder of real N-reference.jpg and N-styled.jpg")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    if options.real:
        Table("Cast on real pictures, through the real SD VAE").add(casts(options.real))
        return
    studio, table = toy(options.architecture), Table(f"Toy {options.architecture}, out of 255")
    picture = scenes(1, options.seed)[1][0]
    upscales = [tiled_upscale(studio, studio.model, picture, 0.2)[1]]
    for preset in ("auto", "balanced"):
        drawn = icons(studio, preset, ICONS, options.seed)
        save_sheet(drawn.transpose(0, 1), f"icons-{options.architecture}-{preset}")
        drifts = [pass_drifts(studio, preset, denoise, 3, options.seed) for denoise in (0.2, 0.35, 0.5)]
        moved, large = tiled_upscale(studio, studio.styled(references([picture]), preset=preset), picture, 0.2)
        upscales.append(large)
        worst = {name: max(one[name] for one in drifts) for name in drifts[0]}
        table.add({"preset": preset, "white ground": darkest_ground(drawn[:, 1])} | worst | {"3 x 3 upscale": moved})
    save_sheet(torch.stack(upscales)[None], f"upscale-{options.architecture}")


if __name__ == "__main__":
    main()
