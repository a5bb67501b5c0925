"""One run of a sampler with a style on it: the wrappers, and all the state they share."""

import logging
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from comfy.patcher_extension import WrappersMP, add_wrapper_with_key
from torch import Tensor

from ...align.statistics import channel_means
from ...style.settings import Effect
from ..families.table import Adapter, adapter_for
from ..sets import passes as batches
from ..sets.item_noise import with_item_noise
from ..sets.passes import Call, Pass
from .taps import Styling, Tap

KEY = "styleloom"
COMPILE_KEY = "torch.compile"
BYPASSED = "Another node bypasses this model's self-attention, so the style cannot act. Remove that node."
CALIBRATED = 0.75  # the part of the schedule in which colours settle


@dataclass(frozen=True)
class Run:
    """What is known of a job before its model is loaded. `pixels` is the area of one picture."""

    patcher: Any
    adapter: Adapter
    effect: Effect
    pixels: int


class Source(Protocol):
    """Where a job's style comes from: references, or the first picture of its batch."""

    first_alone: bool

    def memory(self) -> float:
        """Bytes needed on the device, beyond those of an unstyled job."""

    def prepare(self, sigmas: list[float]) -> None:
        """Called once, with the model loaded and the sigmas at which the style acts."""

    def begin(self, sigma: float, negatives: list[bool]) -> None:
        """Called before each evaluation of the conditionings."""

    def tap(self, call: Call, part: Pass) -> Tap | None: ...

    def colour(self, means: Tensor) -> Tensor:
        """The channel means that predictions with these `means` should have."""


def attach(model: Any, effect: Effect, make_source: Callable[[Run], Source]) -> Any:
    """A clone of `model` that samples with a style. It holds no state: each run builds its own `Job`."""
    adapter_for(model, effect.settings).check(model.model_options["transformer_options"])
    if effect.strength == 0:
        return model
    if model.get_wrappers(WrappersMP.OUTER_SAMPLE, KEY):
        raise ValueError(
            "`model` already has a Styleloom style. Use one Apply or Align Batch node for each sampler, "
            "and chain the references into it."
        )

    def outer_sample(executor: Any, noise: Tensor, latent: Tensor, sampler: Any, *rest: Any, **named: Any) -> Tensor:
        guider = executor.class_obj
        patcher = guider.model_patcher  # not `model`: a LoRA may have been added since
        adapter = adapter_for(patcher, effect.settings)
        adapter.check(guider.model_options["transformer_options"])
        run = Run(patcher, adapter, effect, math.prod(noise.shape[-2:]) * adapter.latent_scale**2)
        job = Job(run, make_source(run), guider)
        for kind, wrapper in (
            (WrappersMP.PREPARE_SAMPLING, job.reserve_memory),
            (WrappersMP.SAMPLER_SAMPLE, job.sample),
            (WrappersMP.CALC_COND_BATCH, job.evaluate),
            (WrappersMP.APPLY_MODEL, job.apply_model),
        ):
            add_wrapper_with_key(kind, KEY, wrapper, guider.model_options, is_model_options=True)  # the run's own copy
        with _eager(patcher):
            return executor(noise, latent, with_item_noise(sampler, guider.conds, len(noise)), *rest, **named)

    styled = model.clone()
    styled.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, KEY, outer_sample)
    return styled


def _eager(patcher: Any) -> AbstractContextManager[Any]:
    """The host compiles with no guards on transformer options, so a compiled graph could silently skip the style."""
    compiled = patcher.get_wrappers(WrappersMP.APPLY_MODEL, COMPILE_KEY)
    if compiled or hasattr(patcher.get_model_object("diffusion_model"), "_orig_mod"):
        logging.info("Styleloom: this job runs without torch.compile.")
        return torch.compiler.set_stance("force_eager")
    return nullcontext()


class Job:
    def __init__(self, run: Run, source: Source, guider: Any) -> None:
        self.run, self.source, self.guider = run, source, guider
        sampling = run.patcher.get_model_object("model_sampling")
        self.high, self.low = (sampling.percent_to_sigma(share) for share in (run.effect.start, run.effect.end))
        self.settled = sampling.percent_to_sigma(CALIBRATED)
        self.calibration = run.effect.settings.calibration * run.effect.colour * run.effect.amount
        self.limit = batches.items_per_pass(run.pixels)
        self.mask: Tensor | None = None
        self.active = False
        self.stylings_used: set[bool] = set()

    def reserve_memory(self, executor: Any, patcher: Any, shape: torch.Size, *rest: Any, **named: Any) -> Any:
        """The host plans memory from the latent's shape alone, so it is shown one that costs what the job does."""
        items = min(shape[0], self.limit)
        per_item = patcher.model.memory_required([1, *shape[1:]])
        rows = math.ceil(shape[-2] * (1 + self.source.memory() / (per_item * items)))
        return executor(patcher, torch.Size([items, *shape[1:-2], rows, shape[-1]]), *rest, **named)

    def sample(self, executor: Any, guider: Any, sigmas: Tensor, *rest: Any) -> Tensor:
        self.mask = rest[4]
        schedule = sigmas.tolist()
        # Samplers also evaluate between their sigmas, so the range's own ends count where the schedule crosses them.
        crossed = [end for end in (self.low, self.high) if schedule and min(schedule) < end < max(schedule)]
        if reached := [sigma for sigma in schedule + crossed if sigma > 0 and self.low <= sigma <= self.high]:
            self.source.prepare(reached)
        else:
            self.high = -1
            logging.warning("Styleloom: none of this sampler's steps lies between `start` and `end`.")
        samples = executor(guider, sigmas, *rest)
        if self.stylings_used == {False}:
            raise RuntimeError(BYPASSED)
        return samples

    def evaluate(self, executor: Any, model: Any, conds: list[Any], x: Tensor, sigmas: Tensor, options: Any) -> Any:
        sigma = float(sigmas[0])
        self.active = self.low <= sigma <= self.high
        if not self.active:
            return executor(model, conds, x, sigmas, options)
        # A position in `conds` says nothing: DualCFG puts its negative first, and PAG sends the positive alone.
        negatives = [cond for name, cond in self.guider.conds.items() if "negative" in name]
        self.source.begin(sigma, [any(cond is negative for negative in negatives) for cond in conds])
        denoised = executor(model, conds, x, sigmas, options)
        return [self._calibrated(one) for one in denoised] if self.calibration and sigma >= self.settled else denoised

    def _calibrated(self, denoised: Tensor) -> Tensor:
        """Moving each prediction's channel means moves those of any guided mix of them alike."""
        means = channel_means(denoised, self.mask)
        return denoised.add(self.source.colour(means) - means, alpha=self.calibration)

    def apply_model(self, executor: Any, *arguments: Any, **extras: Any) -> Tensor:
        call, passes = batches.plan(
            Call.of(arguments, extras),
            self.limit,
            self.source.first_alone,
            self.run.adapter.joint_text,
        )
        if passes == [Pass(slice(None), slice(0, call.items))]:
            return self._send(executor, call, self._tap(call, passes[0]))
        denoised = torch.zeros_like(call.x)
        for part in passes:
            target = part.within(denoised, call)
            target.copy_(self._send(executor, part.of(call), self._tap(call, part)).view_as(target))
        return denoised

    def _tap(self, call: Call, part: Pass) -> Tap | None:
        return self.source.tap(call, part) if self.active else None

    def _send(self, executor: Any, call: Call, tap: Tap | None) -> Tensor:
        if tap is None:
            return call.send(executor, call.options)
        with self.run.adapter.tapped(executor.class_obj.diffusion_model, tap, call) as options:
            denoised = call.send(executor, options)
        if isinstance(tap, Styling):
            self.stylings_used.add(tap.used)
        return denoised
