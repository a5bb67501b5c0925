"""One run of a sampler with a style on it. Each wrapper hands what it has learnt to the next one in."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import comfy.samplers
import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...style.settings import Effect
from ..options import with_wrapper
from ..sets.drawing import BATCH
from ..sets.passes import ROWS, Call, entry_of, items_per_pass, run_in_passes
from .calibration import Calibration
from .compiling import compiled_blocks, without_host_graph
from .run import KEY, Bank, Origin, Schedule, Setup, Step, Taps
from .witness import Witness


@dataclass(frozen=True)
class StyleWrapper:
    """All that a styled model carries. It holds no state: each run builds its own `Job`."""

    effect: Effect
    origin: Callable[[Setup, Tensor], Origin]  # also given the sampler's latent

    def __call__(self, executor: Any, noise: Tensor, latent: Tensor, sampler: Any, *rest: Any, **named: Any) -> Tensor:
        guider = executor.class_obj
        # Not Apply's own setup: a LoRA may have been added since.
        setup = Setup.of(guider.model_patcher, self.effect, guider.model_options.get(BATCH))
        setup.adapter.check(guider.model_options["transformer_options"])
        if noise.shape[2:-2].numel() > 1:
            raise ValueError(
                f"`latent_image` has {noise.shape[2]} frames or layers, and Styleloom styles single pictures. "
                "Use an empty latent with one."
            )
        job = Job(setup, self.origin(setup, latent), noise.shape)
        options = without_host_graph(guider.model_options)
        options = with_wrapper(options, WrappersMP.PREPARE_SAMPLING, KEY, job.reserve_memory)
        guider.model_options = with_wrapper(options, WrappersMP.SAMPLER_SAMPLE, KEY, job.sample)  # the run's own copy
        with compiled_blocks(setup):
            return executor(noise, latent, sampler, *rest, **named)


def attach(model: Any, style: StyleWrapper) -> Any:
    """A clone of `model` that samples with `style`."""
    Setup.of(model, style.effect).adapter.check(model.model_options["transformer_options"])
    if style.effect.strength == 0:
        return model
    if model.get_wrappers(WrappersMP.OUTER_SAMPLE, KEY):
        raise ValueError(
            "`model` already has a Styleloom style. Use one Apply or Align Batch node for each sampler, "
            "and chain the references into it."
        )
    styled = model.clone()
    styled.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, KEY, style)
    return styled


@dataclass(frozen=True)
class Job:
    """`shape` is that of the whole batch's latent."""

    setup: Setup
    origin: Origin
    shape: torch.Size

    @property
    def limit(self) -> int:
        return min(items_per_pass(self.setup.pixels(self.shape)), self.origin.most_items)

    def reserve_memory(self, executor: Any, patcher: Any, shape: torch.Size, *rest: Any, **named: Any) -> Any:
        """The host plans memory from the latent's shape alone, so it is shown one that costs what the job does."""
        items = min(shape[0], self.limit)
        per_item = patcher.model.memory_required([1, *shape[1:]])
        rows = math.ceil(shape[-2] * (1 + self.origin.memory() / (per_item * items)))
        return executor(patcher, torch.Size([items, *shape[1:-2], rows, shape[-1]]), *rest, **named)

    def sample(
        self,
        executor: Any,
        guider: Any,
        sigmas: Tensor,
        extra_args: dict[str, Any],
        callback: Any,
        noise: Tensor,
        latent: Tensor,
        mask: Tensor | None,
        *rest: Any,
    ) -> Tensor:
        schedule = Schedule.of(self.setup, sigmas, noise, latent)
        bank = self.origin.bank(schedule, latent) if schedule.steps and schedule.reached else None
        if bank is None:
            logging.warning("Styleloom: none of this sampler's steps lies between `start` and `end`.")
        else:
            calibration = Calibration(self.setup, schedule, bank.colour_shift, mask, self.origin.first_alone)
            guider.model_options = with_wrapper(guider.model_options, WrappersMP.PREDICT_NOISE, KEY, calibration)
            max_denoise = comfy.samplers.Sampler().max_denoise(guider, sigmas)
            noise = self._starting_noise(bank, noise, latent, sigmas[0], max_denoise)
        evaluate = partial(self.evaluate, guider, schedule, bank, Witness())
        options = with_wrapper(extra_args["model_options"], WrappersMP.CALC_COND_BATCH, KEY, evaluate)
        return executor(guider, sigmas, extra_args | {"model_options": options}, callback, noise, latent, mask, *rest)

    def _starting_noise(self, bank: Bank, noise: Tensor, latent: Tensor, sigma: Tensor, max_denoise: bool) -> Tensor:
        """The noise that the sampler will mix with `latent` into the bank's start."""
        mixed = partial(self.setup.sampling.noise_scaling, sigma, max_denoise=max_denoise)
        if (start := bank.start(mixed(noise, latent), float(sigma))) is None:
            return noise
        nothing = torch.zeros_like(latent)
        return (start - mixed(nothing, latent)) / mixed(torch.ones_like(latent), nothing)

    def evaluate(
        self,
        guider: Any,
        schedule: Schedule,
        bank: Bank | None,
        witness: Witness,
        executor: Any,
        model: Any,
        conds: list[Any],
        x: Tensor,
        sigmas: Tensor,
        options: dict[str, Any],
    ) -> list[Tensor]:
        sigma = float(sigmas[0])
        taps = bank.at(_step(sigma, conds, guider)) if bank and schedule.acts(sigma) else None
        apply_model = partial(self.apply_model, options["transformer_options"].get(ROWS, range(len(x))), taps, witness)
        return executor(model, conds, x, sigmas, with_wrapper(options, WrappersMP.APPLY_MODEL, KEY, apply_model))

    def apply_model(
        self, rows: Sequence[int], taps: Taps | None, witness: Witness, executor: Any, *arguments: Any, **extras: Any
    ) -> Tensor:
        adapter = self.setup.adapter

        def send(call: Call, items: list[int]) -> Tensor:
            with witness.watching(taps(call, items) if taps else None) as tap:
                if tap is None:
                    return call.send(executor, call.options)
                with adapter.tapped(executor.class_obj.diffusion_model, tap, call) as options:
                    return call.send(executor, options)

        call = Call.of(arguments, extras)
        return run_in_passes(call, rows, self.limit, self.origin.first_alone, send)


def _step(sigma: float, conds: list[Any], guider: Any) -> Step:
    # A place in `conds` says nothing: DualCFG puts its negative first, and PAG sends the positive alone.
    negatives = [cond for name, cond in guider.conds.items() if "negative" in name]
    areas = {entry_of(entry["uuid"]): entry["area"] for cond in conds for entry in cond or () if entry.get("area")}
    return Step(
        sigma,
        [any(cond is negative for negative in negatives) for cond in conds],
        {uuid: (area[-2], area[-1]) for uuid, area in areas.items()},
    )
