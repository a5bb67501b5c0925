"""Each step of a large set as several passes, so that a style has one step to record for all of them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import comfy.samplers
import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ..options import with_options, with_wrapper
from .carrier import KEY
from .conditions import Conds, Patches, release_sketches
from .passes import ROWS, check_splittable


@dataclass(frozen=True)
class Pass:
    rows: list[int]
    conds: Conds
    patches: Patches


def in_passes(model_options: dict[str, Any], passes: list[Pass]) -> dict[str, Any]:
    """Options under which a guider that holds the first pass's conditionings and patches runs them all."""
    reserve = partial(_reserve, max(len(one.rows) for one in passes))
    options = with_wrapper(model_options, WrappersMP.PREPARE_SAMPLING, KEY, reserve)
    return with_wrapper(options, WrappersMP.SAMPLER_SAMPLE, KEY, partial(_sample, passes))


def _reserve(items: int, executor: Any, patcher: Any, shape: torch.Size, *rest: Any, **named: Any) -> Any:
    return executor(patcher, torch.Size([items, *shape[1:]]), *rest, **named)


def _sample(
    passes: list[Pass],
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
    """With the model loaded, the host can prepare each pass's conditionings as it would a job's."""

    def processed(one: Pass) -> Pass:
        own = (latent[one.rows], None if mask is None else mask[one.rows], extra_args["seed"])
        conds = comfy.samplers.process_conds(guider.inner_model, noise[one.rows], dict(one.conds), noise.device, *own)
        return replace(one, conds=conds)

    evaluate = partial(_evaluate, guider, list(map(processed, passes)))
    options = with_wrapper(extra_args["model_options"], WrappersMP.CALC_COND_BATCH, KEY, evaluate)
    return executor(guider, sigmas, extra_args | {"model_options": options}, callback, noise, latent, mask, *rest)


def _swapped(options: dict[str, Any], first: Pass, one: Pass) -> Patches:
    """The options' patches, with this pass's own in place of the first's. Other wrappers may have added some."""
    pairs = (zip(first.patches[kind], own, strict=True) for kind, own in one.patches.items())
    twins = {id(held): own for kind in pairs for held, own in kind}
    patches = options["transformer_options"].get("patches", {})
    return {kind: [twins.get(id(patch), patch) for patch in own] for kind, own in patches.items()}


def _evaluate(
    guider: Any,
    passes: list[Pass],
    executor: Any,
    model: Any,
    conds: list[Any],
    x: Tensor,
    sigmas: Tensor,
    options: dict[str, Any],
) -> list[Tensor]:
    """ControlNets run within this too, so they also take the memory of one pass."""
    check_splittable(options["transformer_options"])
    whole = guider.conds
    names = {entries[0]["uuid"]: name for name, entries in whole.items() if entries}
    results = [torch.empty_like(x) for _ in conds]
    try:
        for one in passes:
            guider.conds = one.conds  # by which other wrappers tell a negative
            own = [one.conds[names[cond[0]["uuid"]]] if cond and cond[0]["uuid"] in names else cond for cond in conds]
            told = with_options(options, **{ROWS: one.rows}, patches=_swapped(options, passes[0], one))
            for result, part in zip(results, executor(model, own, x[one.rows], sigmas[one.rows], told), strict=True):
                result[one.rows] = part
            release_sketches(one.conds)
    finally:
        guider.conds = whole
    return results
