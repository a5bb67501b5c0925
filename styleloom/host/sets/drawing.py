"""The wrapper that draws a set, with or without a style: each item on its own latent, noise and conditioning."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import comfy.sample
import comfy.samplers
import torch
from torch import Tensor

from ..options import with_options
from .carrier import KEY, EncodedSet, without_hook
from .conditions import Conditions, Conds
from .pairing import Pairing, pair
from .passes import items_per_pass
from .progress import Progress
from .step_noise import keeps_rows_apart, with_item_noise
from .stepping import Pass, in_passes

BATCH = "styleloom_batch"  # the model option that tells inner wrappers which items the batch has
LED = "styleloom_led"  # a model option: every picture follows the set's first, which so belongs in every batch


@dataclass(frozen=True)
class Batch:
    """The rows of one run of the sampler, by their places in the pairing."""

    pairing: Pairing
    places: list[int]

    def picks(self, source: str, count: int) -> list[int]:
        picks = self.pairing.picks(source, count)
        return [picks[place] for place in self.places]


def draw_set(
    executor: Any,
    noise: Tensor,
    latent: Tensor,
    sampler: Any,
    sigmas: Tensor,
    mask: Tensor | None = None,
    callback: Any = None,
    disable_pbar: bool = False,
    seed: int | None = None,
    **named: Any,
) -> Tensor:
    """Wraps the whole of a guider's run."""
    guider = executor.class_obj
    guider.conds = without_hook(guider.conds)
    if (owner := _owner(guider.conds)) is None:
        return executor(noise, latent, sampler, sigmas, mask, callback, disable_pbar, seed, **named)
    pairing, options = pair(owner.prompts, noise, latent, seed), guider.model_options
    scale = getattr(guider.model_patcher.model.latent_format, "spacial_downscale_ratio", owner.latent_scale)
    limit = items_per_pass(latent.shape[2:].numel() * scale**2)
    drawing = Drawing(Conditions(guider.conds, owner, pairing), limit, guider.model_patcher.load_device)
    stock = keeps_rows_apart(sampler, mask is not None)
    runs = drawing.runs(options, stock)
    together = runs == [list(range(len(pairing.rows)))]
    progress, results = Progress(None if together else callback, len(runs)), []
    for run, places in enumerate(runs):
        seeds = [pairing.seed(place, seed or 0) for place in places]
        sources = [pairing.rows[place].source for place in places]
        own_latent, own_mask = latent[sources], _mask_of(mask, sources)
        # This also seeds torch itself, from which some packs' samplers draw.
        own_noise = torch.cat([comfy.sample.prepare_noise(noise[:1], one) for one in seeds])
        own_sampler = with_item_noise(sampler, seeds) if stock else sampler
        shapes = {"latent_shapes": [own_latent.shape]} if len(named.get("latent_shapes") or ()) == 1 else {}
        guider.conds, guider.model_options = drawing.prepared(places, options)
        report = callback if together else progress.of_run(run)
        arguments = (own_latent, own_sampler, sigmas, own_mask, report, disable_pbar, seeds[0])
        result = executor(own_noise if pairing.own_noise else noise[sources], *arguments, **named | shapes)
        results.append(result if together else result[-1:])
    progress.finish()
    return torch.cat(results)


def _owner(conds: Conds) -> EncodedSet | None:
    """The largest set, so that a set of one prompt can serve another as its negative."""
    owners = [entry[KEY].owner for entries in conds.values() for entry in entries if KEY in entry]
    return max(owners, key=lambda owner: owner.prompts.total, default=None)


def _mask_of(mask: Tensor | None, sources: Sequence[int]) -> Tensor | None:
    return mask if mask is None or mask.ndim < 3 or len(mask) == 1 else mask[[row % len(mask) for row in sources]]


@dataclass(frozen=True)
class Drawing:
    """`limit` is the most items in one pass through the model."""

    conditions: Conditions
    limit: int
    device: torch.device

    def runs(self, options: dict[str, Any], rows_stay_apart: bool) -> list[list[int]]:
        """All rows in one run of the sampler if that is safe, or else a run for each, of which it is the last row."""
        pairing = self.conditions.pairing
        places = list(range(len(pairing.rows)))
        if options.get(LED) and (first := pairing.prompts.items[pairing.rows[0].item].number) != 1:
            raise ValueError(
                f"Align Batch takes the style from prompt 1, and this batch begins with {first}. Add 1 to `only`."
            )
        # SAG keeps the attention of the model's last call, and takes it for that of the whole batch.
        keeps_attention = options["transformer_options"].get("patches_replace", {}).get("attn1")
        if rows_stay_apart and not (keeps_attention and len(self._passes(places)) > 1):
            return [places]
        return [[0, place] if options.get(LED) else [place] for place in places]

    def prepared(self, places: list[int], options: dict[str, Any]) -> tuple[Conds, dict[str, Any]]:
        """The guider's conditionings and options for one run. The host prepares for its first pass."""
        patches, passes = options["transformer_options"].get("patches", {}), []
        for tag, rows in enumerate(self._passes(places)):
            own = [places[row] for row in rows]
            passes.append(
                Pass(rows, self.conditions.of(own, tag), self.conditions.patches_of(patches, own, self.device))
            )
        options = with_options(options, patches=passes[0].patches) | {BATCH: Batch(self.conditions.pairing, places)}
        if len(passes) > 1:
            options = in_passes(options, passes)
        return {name: list(entries) for name, entries in passes[0].conds.items()}, options

    def _passes(self, places: Sequence[int]) -> list[list[int]]:
        """Rows of the run that has these places, the first row first."""
        alike: dict[Hashable, list[int]] = {}
        for row, place in enumerate(places):
            alike.setdefault(self.conditions.kinds[place], []).append(row)
        return [own[at : at + self.limit] for own in alike.values() for at in range(0, len(own), self.limit)]
