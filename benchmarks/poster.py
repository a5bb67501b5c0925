"""The poster's table of WMS by weight, for linear and SLERP blends under `paper`, and for the default mode.

With --checkpoint it follows the authors (their subjects, 1024 x 1024, 50 DDIM steps, CFG 10, DINO ViT-B/8).
Without, it runs on the toy.
"""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

import folder_paths
from matplotlib.figure import Figure
from PIL import Image

from harness.bootstrap import WORK
from harness.session import run
from harness.studio import Studio, as_pixels, toy
from pack.styleloom.style.sweep import MIXINGS, sweep
from toy.world import scenes

from .report import Table

SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)
SUBJECTS = ("a scarecrow", "a lighthouse", "mountains", "a castle", "a hot-air balloon", "a golf course")
TITLES = {"linear": "linear", "slerp": "SLERP", "separate": "default"}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--checkpoint", type=Path)
    parser.add_argument("--references", type=Path, nargs=2, help="default: two drawn pictures")
    parser.add_argument("--captions", nargs=2, default=["", ""])
    parser.add_argument("--famous", type=int, nargs="*", choices=(1, 2), default=[], help="the references to damp")
    parser.add_argument("--style", default="", help="words added to every prompt")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--size", type=int)
    parser.add_argument("--dino")
    return parser.parse_args()


def main() -> None:
    options = arguments()
    if options.checkpoint:
        folder_paths.add_model_folder_path("checkpoints", str(options.checkpoint.absolute().parent))
        studio = Studio(*run("CheckpointLoaderSimple", ckpt_name=options.checkpoint.name))
        lines, size, dino = list(SUBJECTS), options.size or 1024, options.dino or "facebook/dino-vitb8"
        sampling: dict[str, Any] = {
            "steps": options.steps or 50,
            "cfg": 10.0,
            "sampler_name": "ddim",
            "scheduler": "ddim_uniform",
        }
    else:
        studio, lines, size, dino = (
            toy("unet"),
            ["a star", "a boat"],
            options.size or 256,
            options.dino or "facebook/dinov2-small",
        )
        sampling = {"steps": options.steps or 10}
    pictures = [as_pixels(Image.open(file)) for file in options.references] if options.references else scenes(2, 12)[1]
    chain: Any = None
    for number, (picture, caption) in enumerate(zip(pictures, options.captions, strict=True), 1):
        (chain,) = run(
            "StyleloomReference",
            image=picture[None],
            caption=caption,
            famous=number in options.famous,
            references=chain,
        )
    prompts, reports = studio.prompts(lines, size, style=options.style), {}
    for step in sweep(chain, SHARES, MIXINGS):
        model = studio.styled(step.references, preset="auto" if step.mixing == "separate" else "paper")
        drawn = (
            studio.decode(studio.sample(model, seed=10 + seed, **prompts, **sampling)) for seed in range(options.seeds)
        )
        scored = (run("StyleloomScore", images=images, references=step.references, model=dino)[1] for images in drawn)
        reports[step.mixing, step.weights[0]] = [json.loads(report) for report in scored]
    show(reports, f"{options.checkpoint.name if options.checkpoint else 'toy UNet'}, {dino}, {options.seeds} seeds")


def show(reports: dict[tuple[str, float], list[Any]], title: str) -> None:
    wms = {cell: [report["wms"] for report in found] for cell, found in reports.items()}
    mean = {cell: statistics.mean(values) for cell, values in wms.items()}
    spread = {cell: statistics.stdev(values) if len(values) > 1 else 0.0 for cell, values in wms.items()}
    table = Table(f"WMS, mean ± deviation over seeds: {title}")
    for share in SHARES:
        cells = {name: f"{mean[mixing, share]:.3f} ± {spread[mixing, share]:.3f}" for mixing, name in TITLES.items()}
        cosines = (
            statistics.mean(report["cosines"][index] for report in reports["separate", share]) for index in (0, 1)
        )
        table.add(
            {"weights": f"{share:g} / {1 - share:g}"}
            | cells
            | {"default's cosines": " / ".join(f"{c:.3f}" for c in cosines)}
        )
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for mixing, name in TITLES.items():
        axes.errorbar(
            SHARES,
            [mean[mixing, s] for s in SHARES],
            [spread[mixing, s] for s in SHARES],
            label=name,
            capsize=3,
            marker="o",
        )
    axes.set(xlabel="weight of the first reference", ylabel="WMS", title=title)
    axes.legend()
    figure.savefig(WORK / "poster.png")
    print(f"\nThe plot is {WORK / 'poster.png'}")


if __name__ == "__main__":
    main()
