"""Step noise that belongs to an item, so that ancestral and SDE samplers also leave its neighbours alone."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import comfy.k_diffusion.sampling as host_sampling
import comfy.samplers
import torch
from torch import Tensor

STOCK_MODULES = ("comfy.k_diffusion.sampling", "comfy.extra_samplers.uni_pc")
# Options under which a stock sampler draws noise of its own, or measures it over the whole batch.
MIXING_OPTIONS = ("s_churn", "noise_sampler", "noise_clip_std")


def keeps_rows_apart(sampler: Any, masked: bool) -> bool:
    """Whether `with_item_noise` makes each row of a batch what it would be alone. Of other packs' we cannot know."""
    return (
        type(sampler) is comfy.samplers.KSAMPLER
        and getattr(sampler.sampler_function, "__module__", None) in STOCK_MODULES
        and not any(sampler.extra_options.get(name) for name in MIXING_OPTIONS)
        and not (masked and sampler.inpaint_options.get("random"))
    )


def with_item_noise(sampler: Any, seeds: Sequence[int]) -> Any:
    """A stock `sampler` that gives each row the noise that it would draw for that row alone, from the row's seed."""
    function = sampler.sampler_function
    if "noise_sampler" not in inspect.signature(function).parameters:
        return sampler

    def sample(model: Any, x: Tensor, sigmas: Tensor, **options: Any) -> Tensor:
        if "dpmpp" in function.__name__ and "sde" in function.__name__:  # the ones built on a Brownian path
            low, high, on_cpu = sigmas[sigmas > 0].min(), sigmas.max(), "gpu" not in function.__name__
            draw = host_sampling.BrownianTreeNoiseSampler(x, low, high, seed=list(seeds), cpu=on_cpu)
        else:
            rows = [host_sampling.default_noise_sampler(x[:1], seed) for seed in seeds]

            def draw(*interval: Any) -> Tensor:
                return torch.cat([row(*interval) for row in rows])

        return function(model, x, sigmas, noise_sampler=draw, **options)

    changed = copy.copy(sampler)
    changed.sampler_function = sample
    return changed
