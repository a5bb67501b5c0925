"""Tries Styleloom on a model of yours: presets, weights, leaks and time, in one HTML report."""

import argparse
import itertools
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from harness.machine import machine
from harness.session import run
from harness.studio import Studio, references
from pack.styleloom.host.cache import CACHE
from pack.styleloom.host.compare import Bench
from pack.styleloom.host.families.table import family_of
from pack.styleloom.score.copies import THRESHOLD

from . import proof_options
from .proof_page import Page

SWEEP_STEPS = 5
NOISE = 0.05  # by which a mix may go the wrong way between two weights
TAKES = 2  # of each timing, of which the faster counts


@dataclass(frozen=True)
class Proof:
    options: argparse.Namespace
    studio: Studio
    references: Any
    sampler: dict[str, Any]
    size: int
    page: Page

    def inputs(self, lines: Sequence[str]) -> dict[str, Any]:
        """A KSampler's, but for the model."""
        return self.sampler | self.studio.prompts(lines, self.size) | {"negative": self.studio.text("")}

    def presets(self) -> dict[str, Any]:
        options, studio = self.options, self.studio
        _, sheet, report, _ = run(
            "StyleloomCompare",
            **{"model": studio.model, "clip": studio.clip, "vae": studio.vae, "references": self.references},
            **self.inputs(options.prompt),
            values=", ".join(options.presets),
            prompts="\n".join(options.prompt),
            score_model=options.score_model,
            text_model=options.text_model,
        )
        found = json.loads(report)
        self.page.section("Presets", f"{found['headline']}. Presence is near 1 when the style is there.")
        self.page.table([_figures(column) for column in (found["unstyled"], *found["variants"])])
        self.page.picture(sheet[0], "Each prompt, unstyled and under each preset")
        return found

    def leaks(self, compared: dict[str, Any]) -> None:
        rows = [
            {
                "preset": column["label"],
                "highest copy likeness": max(one["copy_likeness"] for one in pictures),
                "copies": "; ".join(
                    f"{one['prompt']} (reference {one['copy_of']})" for one in pictures if one["copy_of"]
                )
                or "none",
            }
            for column in compared["variants"]
            if (pictures := column["score"]["pictures"])
        ]
        leaking = ", ".join(row["preset"] for row in rows if row["copies"] != "none")
        verdict = f"FAILED: a reference is copied under {leaking}." if leaking else "Passed: no picture is a copy."
        self.page.section("Leaks", f"{verdict} A likeness above {THRESHOLD} is one.")
        self.page.table(rows)

    def weights(self) -> list[float]:
        if len(self.references) < 2:
            self.page.section("Weights", "Not checked: give a second --reference.")
            return []
        rows = {"separate": True, "linear": False, "slerp": False}
        chains, sweep = run("StyleloomWeightSweep", references=self.references, steps=SWEEP_STEPS, **rows)
        lines, preset = self.options.prompt, self.options.presets[0]
        drawn = [self._draw(self.studio.styled(chain, preset=preset), lines)[0] for chain in chains]
        score = partial(run, "StyleloomScore", model=self.options.score_model, prompts="\n".join(lines), text_model="")
        reports = [score(images=images, references=chain)[1] for images, chain in zip(drawn, chains, strict=True)]
        figures = [json.loads(report) for report in reports]
        shares = [one["mix"][0] for one in figures]
        follows = shares[0] > shares[-1] + NOISE and all(
            more >= less - NOISE for more, less in itertools.pairwise(shares)
        )
        verdict = "Passed: its mix follows" if follows else "FAILED: its mix does not follow"
        self.page.section("Weights", f"Reference 1 from all the weight to none, under {preset}. {verdict} its weight.")
        self.page.table(
            [{"weight": one["weights"][0], "mix": one["mix"][0], "presence": one["presence"][0]} for one in figures]
        )
        self.page.picture(run("StyleloomSweepSheet", images=drawn, sweep=[sweep], reports=reports)[0][0], "The sweep")
        return shares

    def times(self) -> list[dict[str, Any]]:
        rows = []
        for lines in dict.fromkeys((tuple(self.options.prompt[:1]), tuple(self.options.prompt))):
            plain = min(self._draw(self.studio.model, lines)[1] for _ in range(TAKES))
            rows.append(_time_row("unstyled", len(lines), plain, plain, plain))
            for preset in self.options.presets:
                model = self.studio.styled(self.references, preset=preset)
                CACHE.forget(model.model)
                first, *later = (self._draw(model, lines)[1] for _ in range(1 + TAKES))
                rows.append(_time_row(preset, len(lines), plain, first, min(later)))
        self.page.section("Time", "The sampler alone, with the model loaded. A first job also records the references.")
        self.page.table(rows)
        return rows

    def _draw(self, model: Any, lines: Sequence[str]) -> tuple[Tensor, float]:
        if torch.cuda.is_available():
            torch.cuda.reset_peak_memory_stats()
        with torch.inference_mode():
            return Bench(model, self.studio.clip, self.studio.vae, self.inputs(lines)).draw(model)


def _figures(column: dict[str, Any]) -> dict[str, Any]:
    score = column["score"]
    return {
        "preset": column["label"],
        "merit": column.get("merit", ""),
        "presence": " / ".join(f"{one:.2f}" for one in score["presence"]),
        "WMS": score["wms"],
        "text alignment": "not measured" if score["text_alignment"] is None else score["text_alignment"],
        "subjects lost": sum(column.get("lost", ())),
    }


def _time_row(preset: str, pictures: int, plain: float, first: float, repeated: float) -> dict[str, Any]:
    row = {"preset": preset, "pictures": pictures, "seconds a picture, first job": first}
    row |= {"first job over unstyled": first / plain, "repeated job over unstyled": repeated / plain}
    return row | (
        {"peak GiB, with the VAE": torch.cuda.max_memory_allocated() / 2**30} if torch.cuda.is_available() else {}
    )


def _pixels(file: Path) -> Tensor:
    picture = ImageOps.exif_transpose(Image.open(file)).convert("RGBA")
    return (
        torch.frombuffer(bytearray(picture.tobytes()), dtype=torch.uint8).view(picture.height, picture.width, 4) / 255
    )


def prove(options: argparse.Namespace) -> None:
    chain = references([_pixels(file) for file in options.reference])
    with torch.inference_mode():
        studio = Studio(*proof_options.loaded(options))
    family, page = family_of(studio.model), Page(f"Styleloom on {(options.model or options.checkpoint).name}")
    proof = Proof(
        options, studio, chain, proof_options.sampler_settings(options, studio.model), options.size or family.side, page
    )
    facts = {
        "family": family.name,
        "machine": machine(),
        "precision": str(studio.model.model_dtype()).removeprefix("torch."),
        "references": ", ".join(file.name for file in options.reference),
        "size": proof.size,
        **proof.sampler,
        "scored by": ", ".join(filter(None, (options.score_model, options.text_model))),
    }
    page.table([{"run with": name, "": value} for name, value in facts.items()])
    options.out.parent.mkdir(parents=True, exist_ok=True)
    try:
        print("Presets ...", flush=True)
        proof.leaks(compared := proof.presets())
        print("Weights ...", flush=True)
        shares = proof.weights()
        print("Time ...", flush=True)
        figures = {"run": facts, "presets": compared, "mix": shares, "times": proof.times()}
        page.details("Every figure, as JSON", json.dumps(figures, ensure_ascii=False))
    except BaseException as error:  # a long run that stops keeps what it has found
        page.section("Stopped", f"{type(error).__name__}: {error}")
        raise
    finally:
        options.out.write_text(page.html(), encoding="utf-8", errors="replace")
        print(options.out, flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        prove(proof_options.parse(arguments, __doc__))
    except (ValueError, UnidentifiedImageError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
