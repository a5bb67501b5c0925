"""A styled job over an unstyled one, on a full-size model with random weights, through the stock KSampler.

FLOPs, kernels and bytes are counted on any machine. Time and real peak memory need a CUDA GPU.
Recording and inversion are included; the VAE and the text encoder are not.
"""

from devtools import random_models  # isort: skip (it starts the host)

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import comfy.model_management
import torch

from devtools.studio import Studio, references
from pack.styleloom.host.cache import CACHE

from .counting import Counter
from .report import Table

SIZE = 1024
GIB = 2**30


@dataclass(frozen=True)
class Case:
    pictures: int
    references: int = 0
    preset: str = "balanced"
    reused: bool = False


CASES = {
    "sdxl": [
        *(Case(pictures, 1, "auto", reused) for pictures in (1, 4) for reused in (False, True)),
        Case(4, 3, "auto"),
        *(Case(1, 1), Case(1, 1, reused=True), Case(4, 1), Case(4, 1, reused=True)),
        *(Case(4, 3), Case(4, 3, reused=True), Case(4, 8, reused=True)),
        *(Case(1, 1, "strong"), Case(1, 1, "paper"), Case(1, 1, "paper", reused=True)),
    ],
    "flux": [
        *(Case(pictures, 1, "auto", reused) for pictures in (1, 4) for reused in (False, True)),
        Case(1, 1),
        Case(1, 1, reused=True),
        Case(1, 3, reused=True),
        Case(1, 8, reused=True),
        Case(4, 1),
    ],
}


def build(family: str, meta: bool) -> Studio:
    if family == "flux":
        model = random_models.denoiser("Flux", random_models.FLUX, torch.bfloat16, meta)
        return Studio(model, random_models.Text(4096, 768, lambda text: 256), random_models.autoencoder(16), "simple")
    model = random_models.denoiser("SDXL", random_models.SDXL, torch.float16, meta)
    return Studio(model, random_models.Text(2048, 1280), random_models.autoencoder())


def prepare(studio: Studio, case: Case, steps: int, cfg: float) -> Callable[[], Any]:
    """A job that records its references anew each time, unless the case reuses them."""
    model = studio.model
    if case.references:
        pictures = torch.rand(case.references, SIZE, SIZE, 3, generator=torch.Generator().manual_seed(0))
        model = studio.styled(
            references(pictures, caption="" if case.preset == "auto" else "a painting"), preset=case.preset
        )

    def job() -> Any:
        if not case.reused:
            CACHE.forget(studio.model.model)
        return studio.sample(model, ["a lighthouse"] * case.pictures, SIZE, steps=steps, cfg=cfg)

    return job


def count(job: Callable[[], Any], reused: bool) -> dict[str, float]:
    for _ in range(1 + reused):
        with Counter() as counter:
            job()
    return {"FLOPs": counter.flops, "kernels": counter.kernels, "bytes moved": counter.traffic, "peak": counter.peak}


def clock(job: Callable[[], Any], reused: bool) -> dict[str, float]:
    job()
    seconds = []
    for _ in range(3):
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        start = time.perf_counter()
        job()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return {"time": min(seconds), "peak": torch.cuda.max_memory_allocated()}


def table(family: str, cases: list[Case], steps: int, measure: Any) -> None:
    studio, cfg = build(family, meta=measure is count), 1.0 if family == "flux" else 7.0
    report, plain = Table(f"{family}, {SIZE} x {SIZE}, {steps} Euler steps, CFG {cfg:g}, over unstyled"), {}
    for case in cases:
        if case.pictures not in plain:
            plain[case.pictures] = measure(prepare(studio, Case(case.pictures), steps, cfg), False)
        found, base = measure(prepare(studio, case, steps, cfg), case.reused), plain[case.pictures]
        names = {"preset": case.preset, "pictures": case.pictures, "references": case.references}
        ratios = {name: found[name] / base[name] for name in found if name != "peak"}
        extra = {"extra peak GiB": (found["peak"] - base["peak"]) / GIB}
        report.add(names | {"bank": "reused" if case.reused else "recorded"} | ratios | extra)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", nargs="?", choices=CASES, default="sdxl")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--preset", help="only the cases with this preset")
    options = parser.parse_args()
    cases = [case for case in CASES[options.family] if options.preset in (None, case.preset)]
    if torch.cuda.is_available():
        table(options.family, cases, options.steps, clock)
        comfy.model_management.unload_all_models()
    else:
        print("No CUDA GPU: time is unmeasured.")
    table(options.family, cases, options.steps, count)


if __name__ == "__main__":
    main()
