"""The toy models behind the real nodes, and the judge of what they draw. For tests and benchmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import Tensor

from pack.styleloom.pixels import from_image
from toy.judge import Judge, Reading, colour_error
from toy.world import SIZE, SUBJECTS, Scenes

from .bootstrap import TOY
from .session import run

ALL_RIGHT_COLOUR_ERROR = 0.15


@dataclass(frozen=True)
class Studio:
    model: Any
    clip: Any
    vae: Any
    scheduler: str = "normal"

    def styled(self, references: Any, model: Any = None, **controls: Any) -> Any:
        model = model or self.model
        return run("StyleloomApply", model=model, clip=self.clip, vae=self.vae, references=references, **controls)[0]

    def text(self, words: str) -> Any:
        return run("CLIPTextEncode", clip=self.clip, text=words)[0]

    def prompts(self, lines: Sequence[str], size: int = SIZE, **options: Any) -> dict[str, Any]:
        """The `positive` and `latent_image` of a KSampler."""
        options = {"prompts": "\n".join(lines), "width": size, "height": size} | options
        positive, latent, *_ = run("StyleloomPromptSet", clip=self.clip, **options)
        return {"positive": positive, "latent_image": latent}

    def sample(self, model: Any, lines: Sequence[str] = ("a star",), size: int = SIZE, **options: Any) -> Tensor:
        """Latents from the stock KSampler."""
        usual = {"steps": 20, "cfg": 3.0, "sampler_name": "euler", "scheduler": self.scheduler, "seed": 1}
        inputs = usual | self.prompts(lines, size) | {"negative": self.text("")} | options
        return run("KSampler", model=model, **inputs)[0]["samples"]

    def decode(self, latents: Tensor) -> Tensor:
        return run("VAEDecode", vae=self.vae, samples={"samples": latents})[0]

    def draw(self, model: Any, subjects: Sequence[int], **options: Any) -> Tensor:
        return self.decode(self.sample(model, [f"a {SUBJECTS[subject]}" for subject in subjects], **options))


@cache
def toy(architecture: str) -> Studio:
    if architecture == "flux":
        return replace(toy("unet"), model=run("UNETLoader", unet_name="toy-flux.safetensors")[0], scheduler="simple")
    return Studio(*run("CheckpointLoaderSimple", ckpt_name="toy.safetensors"))


def as_pixels(picture: Image.Image) -> torch.Tensor:
    return from_image(ImageOps.exif_transpose(picture).convert("RGB"))


def references(pictures: Sequence[Tensor] | Tensor, weights: Sequence[float] | None = None, **options: Any) -> Any:
    chain = None
    for picture, weight in zip(pictures, weights or [1.0] * len(pictures), strict=True):
        (chain,) = run("StyleloomReference", image=picture[None], weight=weight, references=chain, **options)
    return chain


def other_subjects(subject: int, count: int) -> list[int]:
    return [(subject + step) % len(SUBJECTS) for step in range(1, count + 1)]


@cache
def _judge() -> Judge:
    judge = Judge().eval().requires_grad_(False)
    judge.load_state_dict(load_file(TOY / "judge.safetensors"))
    return judge


def read(pictures: Tensor) -> Reading:
    return _judge()(pictures.float().cpu().movedim(-1, 1))


def verdicts(pictures: Tensor, subjects: Sequence[int], truth: Scenes, index: int) -> dict[str, Tensor]:
    """For each picture, how it meets its prompt and the style of reference `index`."""
    reading, count = read(pictures), len(pictures)
    found = reading.subject_logits.argmax(1)
    subject = found == torch.tensor(subjects)
    pattern = reading.pattern_logits.argmax(1) == truth.pattern[index]
    error = colour_error(
        reading.colours, truth.colours[index].expand(count, -1, -1), truth.pattern[index].expand(count)
    )
    return {
        "subject": subject,
        "pattern": pattern,
        "colour error": error,
        "reference's subject": found == truth.subject[index],
        "all right": subject & pattern & (error < ALL_RIGHT_COLOUR_ERROR),
    }


def share(pictures: Tensor, first: Tensor, second: Tensor) -> float:
    """Where the judged figure and outline colours fall between the second scene's (0) and the first's (1)."""
    line = (first - second)[2:].flatten()
    return float(((read(pictures).colours - second)[:, 2:].flatten(1) @ line).mean() / (line @ line))
