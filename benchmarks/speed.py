"""A styled job over an unstyled one, on a full-size model with random weights, through the stock KSampler.

FLOPs, kernels and bytes are counted on any machine. Time and real peak memory need a CUDA GPU.
Recording and inversion are included; the VAE and the text encoder are not.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import comfy.model_management
import torch

from harness.session import run
from harness.small_families import full_size
from harness.studio import Studio
from pack.styleloom.host.cache import CACHE

from . import peers
from .counting import Counter
from .report import Table

SIZE = 1024
GIB = 2**30
# The host's class, the steps and the CFG.
FAMILIES = {
    "sdxl": ("SDXL", 20, 7.0),
    "klein": ("Flux2", 8, 1.0),
    "z-image": ("ZImage", 8, 1.0),
    "flux": ("Flux", 20, 1.0),
}
Job = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    preset: str
    pictures: int
    references: int = 1
    regions: bool = False


CASES = [
    *(Case("auto", 1), Case("auto", 4), Case("auto", 1, 2), Case("auto", 1, 2, regions=True)),
    *(Case("balanced", 1), Case("balanced", 1, 2), Case("balanced", 1, 2, regions=True), Case("balanced", 1, 8)),
    *(Case("strong", 1), Case("paper", 1)),
]


def styled(studio: Studio, case: Case) -> Any:
    chain, halves = None, torch.eye(2).view(2, 1, 1, 2)
    for number, picture in enumerate(pictures(case.references).split(1)):
        extra = {"caption": "a painting" * (case.preset != "auto")} | (
            {"region": halves[number]} if case.regions else {}
        )
        (chain,) = run("StyleloomReference", image=picture, references=chain, **extra)
    return studio.styled(chain, preset=case.preset)


def pictures(count: int) -> torch.Tensor:
    return torch.rand(count, SIZE, SIZE, 3, generator=torch.Generator().manual_seed(0))


def count(job: Job, forget: Job) -> Iterator[dict[str, float]]:
    """The first job, and a later one."""
    forget()
    for _ in range(2):
        with Counter() as counter:
            job()
        yield {"FLOPs": counter.flops, "kernels": counter.kernels, "bytes": counter.traffic, "peak": counter.peak}


def clock(job: Job, forget: Job) -> Iterator[dict[str, float]]:
    job()
    for before in (forget, lambda: None):
        seconds = []
        for _ in range(3):
            before()
            torch.cuda.synchronize()
            torch.cuda.reset_peak_memory_stats()
            start = time.perf_counter()
            job()
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
        yield {"time": min(seconds), "peak": torch.cuda.max_memory_allocated()}


def table(family: str, cases: list[Case], measure: Any) -> None:
    kind, steps, cfg = FAMILIES[family]
    studio = full_size(kind, meta=measure is count)
    forget = partial(CACHE.forget, studio.model.model)
    report, plain = Table(f"{family}, {SIZE} x {SIZE}, {steps} Euler steps, CFG {cfg:g}, over unstyled"), {}
    for case in cases:
        draw = partial(studio.sample, lines=["a lighthouse"] * case.pictures, size=SIZE, steps=steps, cfg=cfg)
        if case.pictures not in plain:
            plain[case.pictures] = next(measure(partial(draw, studio.model), forget))
        base, is_peer = plain[case.pictures], case.preset == "peer"
        job = (
            partial(peers.job, studio, pictures(1)[0], case.pictures, steps, cfg)
            if is_peer
            else partial(draw, styled(studio, case))
        )
        for name, found in zip(["first"] if is_peer else ["first", "later"], measure(job, forget), strict=False):
            ratios = {name: found[name] / base[name] for name in found if name != "peak"}
            memory = {"extra peak GiB": (found["peak"] - base["peak"]) / GIB, "kept GiB": CACHE.size / GIB}
            report.add(vars(case) | {"job": name} | ratios | memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", nargs="?", choices=FAMILIES, default="sdxl")
    parser.add_argument("--presets", nargs="*", default=["auto", "balanced"])
    parser.add_argument("--peer", type=Path, help="the folder of style_aligned_comfy or ComfyUi-Untwisting-RoPE")
    options = parser.parse_args()
    cases = [case for case in CASES if case.preset in options.presets]
    if options.peer:  # last, since one of them leaves its patches on the model
        peers.install(options.peer)
        cases += [Case("peer", 1), Case("peer", 4)]
    if torch.cuda.is_available():
        table(options.family, cases, clock)
        comfy.model_management.unload_all_models()
    else:
        print("No CUDA GPU: time is unmeasured.")
    table(options.family, cases, count)


if __name__ == "__main__":
    main()
