"""Restyling, after StyleID: the sampler's own latent is inverted, and its queries keep its shapes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...align import colour
from ...align.layer import Tap
from ...align.shapes import KeepingShapes, QueryRecorder, query_shares
from ...style.pictures import Picture
from ...style.settings import Restyle
from ...style.takes import in_colours_of
from ..pictures.latents import Encoded
from ..sets import text
from ..sets.passes import Call
from .from_references import Applied, FromReferences
from .job import StyleWrapper
from .reference_bank import ReferenceBank
from .reference_pass import ReferencePass
from .run import KEY, Bank, Schedule, Setup, Step, Taps


def restyling(model: Any, restyle: Restyle) -> tuple[Any, Setup]:
    """A clone of a styled `model` that keeps the shapes of whichever latent it is given, and its setup."""
    wrapper = next(iter(model.get_wrappers(WrappersMP.OUTER_SAMPLE, KEY)), None)
    if wrapper is None or not isinstance(wrapper.origin, Applied):
        raise ValueError(
            "`model` has no references to restyle with. Connect the MODEL of Styleloom Apply, with a `strength` "
            "above 0 and no other Restyle between."
        )
    effect = replace(wrapper.effect, restyle=restyle)
    clone = model.clone()
    clone.remove_wrappers_with_key(WrappersMP.OUTER_SAMPLE, KEY)
    restyled = StyleWrapper(effect, partial(Restyled, wrapper.origin, restyle))
    clone.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, KEY, restyled)
    return clone, Setup.of(clone, effect)


class Restyled:
    first_alone = False
    most_items = 1  # each picture has a pass of its own for its queries, and perhaps references in its own colours

    def __init__(self, style: Applied, restyle: Restyle, setup: Setup, latent: Tensor) -> None:
        if not latent.any():
            raise ValueError("`latent_image` is empty, so there is nothing to restyle. Connect Restyle's LATENT.")
        self.setup, self.restyle, self.pictures = setup, restyle, latent.float().cpu().split(1)
        self.unprompted = text.encode(style.clip, "")
        if restyle.keep_colours:
            pixels = (Picture(style.vae.decode(one)[0].cpu()) for one in self.pictures)
            references = (in_colours_of(style.references, one, restyle.keep_colours) for one in pixels)
            self.origins = [FromReferences(replace(style, references=own), setup, latent) for own in references]
        else:
            self.origins = [FromReferences(style, setup, latent)]

    def memory(self) -> float:
        return sum(origin.memory() for origin in self.origins)

    def bank(self, schedule: Schedule, latent: Tensor) -> "RestyleBank":
        inverting = replace(self.setup, recipe=replace(self.setup.recipe, source="inversion"))
        return RestyleBank(
            [origin.bank(schedule, latent) for origin in self.origins],
            [ReferencePass(inverting, schedule, Encoded(one, None), (self.unprompted,)) for one in self.pictures],
            latent,
            query_shares(latent, self.restyle.keep_structure),
            self.restyle.keep_colours,
        )


@dataclass(frozen=True)
class RestyleBank(Bank):
    """`styles` has one bank for all pictures, or one for each."""

    styles: list[ReferenceBank]
    pictures: list[ReferencePass]
    latent: Tensor
    query_shares: Tensor
    keep_colours: float

    def start(self, usual: Tensor, sigma: float) -> Tensor:
        """An inverted latent also holds the picture's own patterns, so away from the shapes it gives way to noise."""
        inverted = torch.cat([picture.noisy(sigma) for picture in self.pictures]).to(usual)
        kept = (self.query_shares / Restyle.keep_structure).clamp_max(1)
        noisy = kept.sqrt() * inverted + (1 - kept).sqrt() * usual
        return self._own_rows([style.with_statistics(noisy, sigma) for style in self.styles])

    def at(self, step: Step) -> Taps:
        styled = [style.at(step) for style in self.styles]

        def tap(call: Call, items: list[int]) -> Tap:
            (item,), recorder = items, QueryRecorder()
            self.pictures[item].run(recorder, step.sigma)
            style = styled[item % len(styled)](call, items) or Tap()
            return KeepingShapes(style, recorder.queries, self.query_shares[item, None])

        return tap

    def colour_shift(self, denoised: Tensor, drawn: Tensor, undecided: bool) -> Tensor:
        """References in a picture's colours bring those, but do not say where each belongs. The first steps do."""
        to_style = self._own_rows([style.colour_shift(denoised, drawn, undecided) for style in self.styles])
        return torch.lerp(to_style, colour.broad(self.latent - denoised), self.keep_colours if undecided else 0.0)

    def _own_rows(self, by_style: list[Tensor]) -> Tensor:
        return by_style[0] if len(by_style) == 1 else torch.stack([x[item] for item, x in enumerate(by_style)])
