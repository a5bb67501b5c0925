"""The style source behind the Apply node: weighted references, through a bank or a pass at every step."""

import math
from typing import Any

from torch import Tensor

from ...align.bank import Mix, Part, Recording
from ...align.statistics import channel_means, weighted_sum
from ...style.pictures import working_size
from ...style.references import References, active
from ...style.settings import Effect
from ..families.table import adapter_for
from ..pictures import latents
from ..sets import text
from ..sets.passes import Call, Pass
from . import job
from .reference_pass import ReferencePass
from .taps import Styling, Tap

SIDE_STEP = 256  # jobs of about the same area share a bank
BANK_BYTES = 2 * 2**30  # of RAM for all of a job's references, if they can still fill the token budget


def apply(model: Any, clip: Any, vae: Any, references: References, effect: Effect) -> Any:
    """A clone of `model` that samples in the references' style."""
    references = active(references)
    adapter_for(model, effect.settings)  # an unsupported model would otherwise be reported as a wrong VAE
    latents.check_family(vae, model.get_model_object("latent_format"))
    # In StyleAligned the negative attends to an unprompted reference. With no captions the two are the same.
    guided = effect.settings.source == "inversion" and any(reference.caption for reference in references)
    unprompted = (text.encode(clip, ""),) if guided else ()
    prompts = [(*unprompted, text.encode(clip, reference.caption)) for reference in references]
    return job.attach(model, effect, lambda run: FromReferences(run, vae, references, prompts))


class FromReferences:
    first_alone = False

    def __init__(
        self, run: job.Run, vae: Any, references: References, prompts: list[tuple[text.Conditioning, ...]]
    ) -> None:
        """Encodes the references, so it must run before the host loads the denoiser."""
        self.run, self.references, self.settings = run, references, run.effect.settings
        self.sampling = run.patcher.get_model_object("model_sampling")
        # Marks should have the size they have in the job's own pictures, up to what the model was trained on.
        self.side = min(max(round(math.sqrt(run.pixels) / SIDE_STEP), 1) * SIDE_STEP, run.adapter.side)
        # Each keeps the whole budget where that fits, and in any case a share that does not depend on its weight.
        token_bytes = 2 * run.adapter.numbers_per_token * max(self.settings.levels, 1) * len(prompts[0])
        budget = self.settings.token_budget
        quota = min(budget, math.ceil(max(budget, BANK_BYTES / token_bytes) / len(references)))
        self.passes = [
            ReferencePass(run, latents.encode(vae, r.source, working_size(r.source.aspect, self.side)), words, quota)
            for r, words in zip(references, prompts, strict=True)
        ]
        self.banks: dict[int, list[Recording]] = {}
        self.current: tuple[float, Mix] | None = None
        self.negatives: list[bool] = []

    def memory(self) -> float:
        pictures = 1 if self.settings.token_budget else len(self.passes)
        rows = max(len(self.passes[0].prompts), min(self.settings.levels, self.run.adapter.rows_per_recording))
        held = pictures + rows * (1 if self.settings.levels else len(self.passes))
        return 2 * held * self.run.adapter.numbers_per_pixel * self.side**2

    def prepare(self, sigmas: list[float]) -> None:
        count = self.settings.levels
        self.edges = [self.sampling.percent_to_sigma(level / count) for level in range(1, count)]
        means = [channel_means(one.latent, one.encoded.mask) for one in self.passes]
        weights = [reference.weight for reference in self.references]
        self.means = weighted_sum(means, weights).to(self.run.patcher.load_device)
        if count:
            levels = range(self._level(max(sigmas)), self._level(min(sigmas)) + 1)
            centres = tuple(float(self.sampling.percent_to_sigma((level + 0.5) / count)) for level in levels)
            banks = [one.bank(centres) for one in self.passes]
            self.banks = {level: [bank[index] for bank in banks] for index, level in enumerate(levels)}

    def begin(self, sigma: float, negatives: list[bool]) -> None:
        self.negatives = negatives
        place = min(max(self._level(sigma), min(self.banks)), max(self.banks)) if self.banks else sigma
        if self.current is None or self.current[0] != place:
            self.current = None  # only one level is ever on the device
            found = self.banks[int(place)] if self.banks else [one.record([sigma])[0] for one in self.passes]
            parts = [Part(one, r.weight, r.famous) for one, r in zip(found, self.references, strict=True)]
            self.current = (place, Mix(parts, self.run.effect, self.run.adapter.matches_references))

    def tap(self, call: Call, part: Pass) -> Tap:
        assert self.current
        rows = tuple(int(not self.negatives[chunk]) for chunk in call.chunks[part.chunks])
        return Styling(self.current[1], rows if len(self.passes[0].prompts) > 1 else (0,), self.run.adapter.roles)

    def colour(self, means: Tensor) -> Tensor:
        return self.means

    def _level(self, sigma: float) -> int:
        """The level that serves `sigma`: its own, or the first at which a noised reference is legible."""
        first = self.settings.levels * self.run.adapter.legible_from if self.settings.source == "noise" else 0
        return max(sum(sigma < edge for edge in self.edges), int(first))
