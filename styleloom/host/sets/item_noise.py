"""Step noise that belongs to an item, so that ancestral and SDE samplers also leave its neighbours alone."""

import copy
import inspect
from typing import Any

import comfy.k_diffusion.sampling as host_sampling
import torch
from torch import Tensor

SEEDS = "styleloom_seeds"  # in a conditioning from the Prompt Set node: a number for each row


def with_item_noise(sampler: Any, conds: dict[str, list[dict[str, Any]]], items: int) -> Any:
    """`sampler`, or a copy that draws each row's noise from that item's own seed."""
    seeds = next((entry[SEEDS] for entries in conds.values() for entry in entries if SEEDS in entry), ())
    function = getattr(sampler, "sampler_function", None)
    if len(seeds) != items or function is None or "noise_sampler" not in inspect.signature(function).parameters:
        return sampler

    def sample(model: Any, x: Tensor, sigmas: Tensor, extra_args: dict[str, Any], **options: Any) -> Tensor:
        own = [((extra_args.get("seed") or 0) * 1_000_003 + seed) % 2**63 for seed in seeds]
        if "dpmpp" in function.__name__ and "sde" in function.__name__:  # the ones built on a Brownian path
            low, high, on_cpu = sigmas[sigmas > 0].min(), sigmas.max(), "gpu" not in function.__name__
            draw = host_sampling.BrownianTreeNoiseSampler(x, low, high, seed=own, cpu=on_cpu)
        else:
            rows = [host_sampling.default_noise_sampler(x[:1], seed) for seed in own]

            def draw(*interval: Any) -> Tensor:
                return torch.cat([row(*interval) for row in rows])

        return function(model, x, sigmas, extra_args=extra_args, **{"noise_sampler": draw} | options)

    changed = copy.copy(sampler)
    changed.sampler_function = sample
    return changed
