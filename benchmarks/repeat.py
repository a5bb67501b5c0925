"""A repeated job over an unstyled one: four pictures on a toy through a real server's queue, in alternating runs."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from devtools.templates import TEMPLATES
from harness import rehearsal
from harness.server import serve

from .report import Table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("template", nargs="?", choices=("one-reference", "flux"), default="one-reference")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    graph = rehearsal.rehearse(TEMPLATES[options.template](), options.steps)
    (sampler,), (apply,) = graph.of_kind("KSampler"), graph.of_kind("StyleloomApply")
    models = {"unstyled": apply.inputs["model"], "styled": apply[0]}
    seconds: dict[str, list[float]] = {name: [] for name in models}
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as server:
        rehearsal.stock(server)
        for seed in range(1 + options.runs):  # the first loads the model and records the reference
            for name, model in models.items():
                sampler.inputs |= {"model": model, "seed": seed}
                began = time.perf_counter()
                server.run(graph.api())
                seconds[name].append(time.perf_counter() - began)
    plain, styled = (statistics.median(times[1:]) for times in seconds.values())
    row = {"unstyled": plain, "styled": styled, "ratio": styled / plain, "first job": seconds["styled"][0] / plain}
    Table(f"{options.template}, median seconds of {options.runs}").add(row)


if __name__ == "__main__":
    main()
