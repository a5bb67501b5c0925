"""A reference's own trips through the denoiser: inversion and recording."""

import bisect
import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import comfy.model_management
import comfy.sampler_helpers
import comfy.samplers
import comfy.utils
import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ...align.inversion import Trajectory, follow_flow, invert
from ...align.layer import Tap
from ...align.recording import Recorder, Recording
from ...style.pictures import digest
from ..cache import CACHE
from ..families.adapter import BypassedError
from ..pictures.latents import Encoded
from ..sets import text
from ..sets.passes import Call
from .run import KEY, Schedule, Setup
from .storage import Storage

Conds = list[dict[str, Any]]

# Not a seed that people type: a picture that starts from the reference's own noise copies it.
NOISE_SEED = 0x5717_1E10_03A1_F00D
SEEDS_PER_SIGMA = 10_000  # fresh noise belongs to its sigma, so it is the same in every job


def reference_noise(shape: torch.Size, number: int = 0) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(NOISE_SEED + number))


@dataclass(frozen=True)
class ReferencePass:
    """`prompts` is the caption, after the empty prompt if the negative is to have a recording of its own.

    The passes see the model's weights, LoRAs included, and no other patch, ControlNet or cache. So what they
    leave depends on nothing else in the graph and can serve the next job.
    """

    setup: Setup
    schedule: Schedule
    encoded: Encoded
    prompts: tuple[text.Conditioning, ...]
    storage: Storage = field(default_factory=Storage)

    @property
    def model(self) -> Any:
        return self.setup.patcher.model

    @cached_property
    def latent(self) -> Tensor:
        return self.model.process_latent_in(self.encoded.latent)

    def found(self, sigma: float) -> Recording | None:
        """What an earlier job left at `sigma`, if it has the tokens that this one needs."""
        recording, quota = CACHE.find(self.model, self._key(sigma)) or (None, 0)
        return recording if quota >= self.storage.quota else None

    def claim(self, sigmas: Sequence[float]) -> None:
        """Marks what the cache has for these sigmas as in use, so that what this job records does not push it out."""
        for key in (*map(self._key, sigmas), self._trajectory_key):
            CACHE.find(self.model, key)

    def record(self, sigmas: Sequence[float], since: int) -> list[Recording]:
        """A recording per sigma, each with a row per prompt, in RAM. `since` is when the job began, for the cache."""
        count, recordings = self.sigmas_per_pass, []
        for start in range(0, len(sigmas), count):
            batches = [self._record(sigmas[start : start + count], *batch) for batch in self._batches]
            recordings += [reduce(Recording.followed_by, rows) for rows in zip(*batches, strict=True)]
        for sigma, recording in zip(sigmas, recordings, strict=True):
            CACHE.put(self.model, self._key(sigma), (recording, self.storage.kept_quota), since)
        return recordings

    @property
    def sigmas_per_pass(self) -> int:
        return max(1, self.setup.adapter.rows_per_recording // len(self.prompts))

    def _key(self, sigma: float) -> Hashable:
        """All that a recording depends on. A flow climbs from the clean picture, so what lies above does not count."""
        recipe, (source, sigmas, constant) = self.setup.recipe, self._path
        below = sigmas[: bisect.bisect_left(sigmas, sigma) + 1] if source == "flow" else sigmas
        statistics = (recipe.adain, recipe.adain_rotated, recipe.epsilon, bool(recipe.output_adain), recipe.group_norm)
        layers = (tuple(self.setup.adapter.layers), recipe.hides_padding, self.storage.packs)
        return "recording", self._identity, (source, below, constant), layers, statistics, sigma

    def noisy(self, sigma: float) -> Tensor:
        recipe = self.setup.recipe
        if recipe.source == "inversion" or (recipe.source == "flow" and recipe.flow_gamma):
            return self._trajectory.at(sigma)
        number = round(sigma * SEEDS_PER_SIGMA) if recipe.source == "fresh noise" else 0
        noise = reference_noise(self.latent.shape, number)
        return self.model.model_sampling.noise_scaling(torch.tensor(sigma), noise, self.latent)

    def run(self, tap: Tap, sigma: float) -> None:
        """Sends the reference through `tap` under its last prompt."""
        self._run(tap, [sigma], *self._batches[-1])

    def _record(self, sigmas: Sequence[float], conds: Conds, count: int) -> list[Recording]:
        recorder = Recorder(
            self.setup.recipe, self.encoded.mask, self.storage.kept_quota, to_ram=True, packs=self.storage.packs
        )
        self._run(recorder, sigmas, conds, count)
        if len(recorder.recording.samples) != len(self.setup.adapter.layers):
            raise BypassedError
        if len(sigmas) == 1:
            return [recorder.recording]
        # Copies, so that each can leave the cache by itself.
        return [recorder.recording.rows(index * count, count).map(Tensor.clone) for index in range(len(sigmas))]

    def _run(self, tap: Tap, sigmas: Sequence[float], conds: Conds, count: int) -> None:
        def apply_model(executor: Any, *arguments: Any, **extras: Any) -> Tensor:
            call = Call.of(arguments, extras)
            with self.setup.adapter.tapped(self.model.diffusion_model, tap, call) as options:
                return call.send(executor, options)

        self._denoise(
            [self.noisy(sigma) for sigma in sigmas], sigmas, conds, count, {WrappersMP.APPLY_MODEL: apply_model}
        )

    @cached_property
    def _path(self) -> tuple[str, tuple[float, ...], float]:
        """All that the noisy latents depend on: the source, the rising sigmas that it visits, and its one constant."""
        recipe, sampling = self.setup.recipe, self.model.model_sampling
        if recipe.source == "flow":
            return recipe.source, tuple(sorted(set(self.schedule.steps) - {0})), recipe.flow_gamma
        if recipe.source == "inversion":
            shares = (1 - step / recipe.inversion_steps for step in range(1, recipe.inversion_steps + 1))
            sigmas = tuple(min(float(sampling.percent_to_sigma(share)), float(sampling.sigma_max)) for share in shares)
            return recipe.source, sigmas, recipe.inversion_guidance
        return recipe.source, (), 0.0

    @cached_property
    def _trajectory(self) -> Trajectory:
        source, sigmas, constant = self._path

        def make() -> Trajectory:
            climb = self._follow_flow if source == "flow" else self._invert
            found = climb(self.latent.to(self.setup.patcher.load_device), sigmas, constant)
            return Trajectory(found.sigmas, tuple(latent.cpu() for latent in found.latents))

        return CACHE.get(self.model, self._trajectory_key, make)

    @property
    def _trajectory_key(self) -> Hashable:
        return "trajectory", self._identity, self._path

    def _invert(self, latent: Tensor, sigmas: tuple[float, ...], guidance: float) -> Trajectory:
        progress = comfy.utils.ProgressBar(len(sigmas))

        def denoise(x: Tensor, sigma: float) -> Tensor:
            rows = torch.cat([self._denoise([x], [sigma], *batch, {}) for batch in self._batches])
            progress.update(1)
            return torch.lerp(rows[:1], rows[-1:], guidance)

        def input_scale(sigma: float) -> float:
            return float(self.model.model_sampling.calculate_input(torch.tensor([sigma]), torch.ones(1)))

        return invert(latent, sigmas, denoise, input_scale)

    def _follow_flow(self, latent: Tensor, sigmas: tuple[float, ...], gamma: float) -> Trajectory:
        progress = comfy.utils.ProgressBar(2 * len(sigmas) + 1)
        outputs: list[Tensor] = []

        def keep_output(executor: Any, *arguments: Any, **extras: Any) -> Tensor:
            outputs.append(executor(*arguments, **extras))
            return outputs[-1]

        def velocity(x: Tensor, sigma: float) -> Tensor:
            """From the network itself: at sigma 0 the host's denoised latent no longer tells it."""
            self._denoise([x], [sigma], *self._batches[-1], {WrappersMP.DIFFUSION_MODEL: keep_output})
            progress.update(1)
            return outputs.pop()[-1:].float()

        return follow_flow(latent, reference_noise(latent.shape).to(latent), sigmas, velocity, gamma)

    def _denoise(
        self,
        latents: list[Tensor],
        sigmas: Sequence[float],
        conds: Conds,
        count: int,
        wrappers: dict[str, Callable[..., Any]],
    ) -> Tensor:
        """Each latent under each of the `count` prompts in `conds`."""
        comfy.model_management.throw_exception_if_processing_interrupted()
        device = self.setup.patcher.load_device
        x = torch.cat([latent for latent in latents for _ in range(count)]).to(device)
        levels = torch.tensor([sigma for sigma in sigmas for _ in range(count)], device=device)
        options = {"transformer_options": {"wrappers": {kind: {KEY: [one]} for kind, one in wrappers.items()}}}
        return comfy.samplers.calc_cond_batch(self.model, [conds], x, levels, options)[0]

    @cached_property
    def _batches(self) -> list[tuple[Conds, int]]:
        """The prompts as the host wants them, and how many each batch holds. Only like ones share a batch."""
        device, batches = self.setup.patcher.load_device, []
        latent = self.latent.to(device)
        for _, equal in itertools.groupby(self.prompts, text.kind):
            # Of a scheduled CLIP only the first entry is used, at every sigma and without its hooks.
            rows = [prompt[:1] for prompt in equal]
            ((embedding, extras),) = text.stack(rows)
            extras = {name: value for name, value in extras.items() if value is None or isinstance(value, Tensor)}
            conds = {"positive": comfy.sampler_helpers.convert_cond([[embedding, extras]])}
            conds = comfy.samplers.process_conds(self.model, latent, conds, device, latent, seed=0)
            batches.append((conds["positive"], len(rows)))
        return batches

    @cached_property
    def _identity(self) -> Hashable:
        patcher, sampling = self.setup.patcher, self.model.model_sampling
        embeddings = [
            x for prompt in self.prompts for x in (prompt[0][0], *prompt[0][1].values()) if isinstance(x, Tensor)
        ]
        mask = () if self.encoded.mask is None else (self.encoded.mask,)
        return (
            digest(self.latent, *mask, *embeddings, sampling.sigmas),
            tuple(kind.__name__ for kind in type(sampling).__mro__),
            patcher.patches_uuid,
            # Object patches and injections (bypass LoRAs) change the network and leave the uuid alone.
            tuple((name, _token(value)) for name, value in patcher.object_patches.items() if name != "model_sampling"),
            tuple(_token(injection) for group in patcher.injections.values() for injection in group),
        )


_TOKENS = WeakIdKeyDictionary()
_NUMBERS = itertools.count()


def _token(value: object) -> Hashable:
    """Stands for an object without keeping it alive. Unlike `id`, it is never used again."""
    return _TOKENS.setdefault(value, next(_NUMBERS)) if hasattr(value, "__weakref__") else repr(value)
