"""A reference's own trips through the denoiser: inversion and recording."""

import itertools
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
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

from ...align.bank import Recorder, Recording
from ...align.inversion import Trajectory, invert
from ...style.pictures import digest
from ..cache import CACHE
from ..pictures.latents import Encoded
from ..sets import text
from ..sets.passes import Call
from . import taps
from .job import BYPASSED, KEY, Run

Conds = list[dict[str, Any]]

# Not a seed that people type: a picture that starts from the reference's own noise copies it.
NOISE_SEED = 0x5717_1E10_03A1_F00D


@dataclass(frozen=True)
class ReferencePass:
    """`prompts` is the caption, after the empty prompt if the negative is to have a recording of its own.

    The passes see the model's weights, LoRAs included, and no other patch, ControlNet or cache. So what they
    leave depends on nothing else in the graph and can serve the next job.
    """

    run: Run
    encoded: Encoded
    prompts: tuple[text.Conditioning, ...]
    quota: int

    @property
    def model(self) -> Any:
        return self.run.patcher.model

    @cached_property
    def latent(self) -> Tensor:
        return self.model.process_latent_in(self.encoded.latent)

    def bank(self, sigmas: tuple[float, ...]) -> list[Recording]:
        """A recording per sigma, in RAM."""
        settings = self.run.effect.settings
        shape = (tuple(self.run.adapter.layers), self.run.adapter.roles, settings.group_norm, self.quota)
        origin = self._inversion if settings.source == "inversion" else None

        def make() -> list[Recording]:
            count = max(1, self.run.adapter.rows_per_recording // len(self.prompts))
            groups = (sigmas[start : start + count] for start in range(0, len(sigmas), count))
            return [recording.map(Tensor.cpu) for group in groups for recording in self.record(group)]

        return CACHE.get(self.model, ("bank", self._identity, origin, shape, sigmas), make)

    def record(self, sigmas: Sequence[float]) -> list[Recording]:
        """A recording per sigma, each with a row per prompt."""
        batches = [self._record(sigmas, *batch) for batch in self._batches]
        return [reduce(Recording.followed_by, rows) for rows in zip(*batches, strict=True)]

    def _record(self, sigmas: Sequence[float], conds: Conds, count: int) -> list[Recording]:
        adapter, latents = self.run.adapter, [self._noisy(sigma) for sigma in sigmas]
        recorder = Recorder(adapter.roles, self.encoded.mask, self.quota)
        tap = taps.Recording(recorder, None if adapter.group_norm else adapter.layers[-1])

        def apply_model(executor: Any, *arguments: Any, **extras: Any) -> Tensor:
            call = Call.of(arguments, extras)
            with adapter.tapped(self.model.diffusion_model, tap, call) as options:
                return call.send(executor, options)

        with suppress(taps.Recorded):
            self._denoise(latents, sigmas, conds, count, {WrappersMP.APPLY_MODEL: {KEY: [apply_model]}})
        if len(recorder.recording.layers) != len(adapter.layers):
            raise RuntimeError(BYPASSED)
        return [recorder.recording.rows(index * count, count) for index in range(len(sigmas))]

    def _noisy(self, sigma: float) -> Tensor:
        if self.run.effect.settings.source == "inversion":
            return self._trajectory.at(sigma)
        noise = torch.randn(self.latent.shape, generator=torch.Generator().manual_seed(NOISE_SEED))
        return self.model.model_sampling.noise_scaling(torch.tensor(sigma), noise, self.latent)

    @cached_property
    def _trajectory(self) -> Trajectory:
        sampling, device = self.model.model_sampling, self.run.patcher.load_device
        sigmas, guidance = self._inversion
        progress = comfy.utils.ProgressBar(len(sigmas))

        def denoise(x: Tensor, sigma: float) -> Tensor:
            rows = torch.cat([self._denoise([x], [sigma], *batch, {}) for batch in self._batches])
            progress.update(1)
            return torch.lerp(rows[:1], rows[-1:], guidance)

        def input_scale(sigma: float) -> float:
            return float(sampling.calculate_input(torch.tensor([sigma]), torch.ones(1)))

        def make() -> Trajectory:
            found = invert(self.latent.to(device), sigmas, denoise, input_scale)
            return Trajectory(found.sigmas, tuple(latent.cpu() for latent in found.latents))

        return CACHE.get(self.model, ("trajectory", self._identity, self._inversion), make)

    @cached_property
    def _inversion(self) -> tuple[tuple[float, ...], float]:
        settings, sampling = self.run.effect.settings, self.model.model_sampling
        shares = (1 - step / settings.inversion_steps for step in range(1, settings.inversion_steps + 1))
        sigmas = tuple(min(float(sampling.percent_to_sigma(share)), float(sampling.sigma_max)) for share in shares)
        return sigmas, settings.inversion_guidance

    def _denoise(
        self, latents: list[Tensor], sigmas: Sequence[float], conds: Conds, count: int, wrappers: Any
    ) -> Tensor:
        """Each latent under each of the `count` prompts in `conds`."""
        comfy.model_management.throw_exception_if_processing_interrupted()
        device = self.run.patcher.load_device
        x = torch.cat([latent for latent in latents for _ in range(count)]).to(device)
        levels = torch.tensor([sigma for sigma in sigmas for _ in range(count)], device=device)
        options = {"transformer_options": {"wrappers": wrappers}}
        return comfy.samplers.calc_cond_batch(self.model, [conds], x, levels, options)[0]

    @cached_property
    def _batches(self) -> list[tuple[Conds, int]]:
        """The prompts as the host wants them, and how many each batch holds. Only equal lengths share one."""
        device, batches = self.run.patcher.load_device, []
        latent = self.latent.to(device)
        for _, equal in itertools.groupby(self.prompts, lambda prompt: prompt[0][0].shape):
            # Of a scheduled CLIP only the first entry is used, at every sigma and without its hooks.
            ((embedding, extras),) = text.stack([prompt[:1] for prompt in equal])
            extras = {name: value for name, value in extras.items() if value is None or isinstance(value, Tensor)}
            conds = {"positive": comfy.sampler_helpers.convert_cond([[embedding, extras]])}
            conds = comfy.samplers.process_conds(self.model, latent, conds, device, latent, seed=0)
            batches.append((conds["positive"], len(embedding)))
        return batches

    @cached_property
    def _identity(self) -> Hashable:
        patcher, sampling = self.run.patcher, self.model.model_sampling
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
