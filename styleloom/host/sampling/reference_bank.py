"""The references' recordings and colours, as one job reads them."""

import torch
from torch import Tensor

from ...align import colour
from ...align.layer import Tap
from ...align.mix import grouped
from ...align.styling import Styling
from ...style.references import COLOURS, MARKS, References
from ..sets.passes import Call
from .reference_pass import ReferencePass
from .run import Bank, Schedule, Setup, Step, Taps
from .supply import Supply

ROUNDING = 1e-5  # by which covers that fill the picture may fall short of 1
FULL_CONTRAST = 0.5  # of the references': an enlarged picture is softer than they are, and still needs all the style


class ReferenceBank(Bank):
    """`covers` is [items or 1, references, h, w]."""

    def __init__(
        self,
        setup: Setup,
        schedule: Schedule,
        references: References,
        covers: Tensor,
        passes: list[ReferencePass],
        latent: Tensor,
    ) -> None:
        device = setup.patcher.load_device
        self.setup, self.schedule, self.references = setup, schedule, references
        self.groups = grouped(references, setup.recipe)
        self.passes = {member: passes[member] for group in self.groups for member in group.members}
        self.covers, self.group_covers = covers.to(device), None
        if self.groups and any(reference.region for reference in references):
            self.group_covers = torch.stack([self.covers[:, list(group.members)].sum(1) for group in self.groups], 1)
        self.covers_all = self.group_covers is not None and bool(self.group_covers.sum(1).min() > 1 - ROUNDING)
        latents, masks = [one.latent for one in passes], [one.encoded.mask for one in passes]
        self.palettes = colour.Palettes.of(latents, masks).to(device)
        self.gives_colour = torch.tensor([r.take != MARKS for r in references], device=device)
        self.item_strengths = self._item_strengths(latent) if schedule.refining else None
        self.supply = Supply(setup, schedule, self.groups, self.passes)

    def at(self, step: Step) -> Taps:
        mixes, progress = self.supply.mixes(step.sigma), self.schedule.progress(step.sigma)
        recipe, strength = self.setup.recipe, self.setup.strength
        apart = any(len(one.prompts) > 1 for one in self.passes.values())

        def tap(call: Call, items: list[int]) -> Tap | None:
            if not mixes:
                return None
            rows = tuple(int(not step.negatives[chunk]) for chunk in call.chunks) if apart else (0,)
            covers = self._covers_of(step, call, items)
            own = None if self.item_strengths is None else self.item_strengths[items].repeat(len(call.chunks))
            return Styling(
                mixes, rows, recipe, progress, strength, self.schedule.refining, covers, own, self.covers_all
            )

        return tap

    def colour_shift(self, denoised: Tensor, drawn: Tensor, undecided: bool) -> Tensor:
        offsets = colour.offsets(denoised, self.palettes, self.covers * drawn, undecided) * self.gives_colour[:, None]
        shift = (offsets.mT @ self.covers.flatten(2)).view_as(denoised)
        # With no attention to bring in a palette's colours, each part of the picture is drawn to its nearest.
        for index, reference in enumerate(self.references):
            if reference.take == COLOURS:
                cover = self.covers[:, index].view(-1, *[1] * (denoised.ndim - 3), *denoised.shape[-2:])
                shift = shift + cover * colour.to_nearest(denoised + shift, self.palettes, index)
        return shift

    def with_statistics(self, noisy: Tensor, sigma: float) -> Tensor:
        """A noisy latent, [items, channels, h, w], after AdaIN to that of each reference which gives its colours."""
        std, mean = torch.std_mean(noisy, (2, 3), keepdim=True)
        moved = noisy.clone()
        for index, one in self.passes.items():
            if self.references[index].take != MARKS:
                wanted_std, wanted_mean = torch.std_mean(one.noisy(sigma).to(noisy), (2, 3), keepdim=True)
                change = (noisy - mean) / std * wanted_std + wanted_mean - noisy
                moved += change * self.covers[:, index, None] * min(self.setup.strength, 1.0)
        return moved

    def _item_strengths(self, latent: Tensor) -> Tensor | None:
        """Less for a nearly flat tile, whose queries are all noise and would fill it with the reference's shapes."""
        contrast = colour.spread(colour.pooled(latent)) / colour.spread(self.palettes.colours).min().clamp_min(1e-6)
        lacking = (1 - contrast / FULL_CONTRAST).clamp_min(0)
        return 1 - self.schedule.refining * lacking if lacking.any() else None

    def _covers_of(self, step: Step, call: Call, items: list[int]) -> Tensor | None:
        """The groups' covers for each row of one pass, which may show only an area of the picture."""
        if (covers := self.group_covers) is None:
            return None
        height, width = call.x.shape[-2:]
        if len(covers) > 1:
            covers = covers[items]
        areas = []
        for entry in call.entries:
            if entry not in step.corners and covers.shape[-2:] != (height, width):
                raise ValueError(
                    "Another node shows the model parts of the picture, as Tiled Diffusion does, so a `region` cannot "
                    "be placed. Remove that node, or disconnect `region`."
                )
            top, left = step.corners.get(entry, (0, 0))
            areas.append(covers[..., top : top + height, left : left + width].expand(len(items), -1, -1, -1))
        return torch.cat(areas)
