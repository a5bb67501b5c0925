"""A guider's conditionings for some of a set's items: their own prompts, negatives, sketches and masks."""

import copy
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from . import text
from .carrier import KEY, EncodedSet, Entry, ItemRows
from .pairing import Pairing

Conds = dict[str, list[Entry]]
Patches = dict[str, list[Any]]  # a model's, by kind

# Extras that hold pictures, alone or in a list, and what the user connected to put them there.
PICTURES = {
    "mask": "The conditioning's mask",
    "concat_latent_image": "The conditioning's picture",
    "concat_mask": "The conditioning's mask",
    "reference_latents": "ReferenceLatent's `latent`",
}
PATCH_PICTURES = {"image", "inpaint_image", "mask", "encoded_image"}
TEXT = ("cross_attn", "pooled_output", "attention_mask", "t5xxl_ids", "t5xxl_weights")


@dataclass(frozen=True)
class Conditions:
    """`owner` is the set that decides the batch. Another, such as a second region's, pairs with it as pictures do.

    Places are those of the pairing's rows.
    """

    conds: Mapping[str, Sequence[Entry]]
    owner: EncodedSet
    pairing: Pairing

    @cached_property
    def kinds(self) -> list[Hashable]:
        """For each place. Those of one kind can share a pass."""
        served: list[list[Hashable]] = [[] for _ in self.pairing.rows]
        for entry, rows in self._rows.items():
            for place in rows:
                served[place].append(entry)
        negatives = map(self._negative, range(len(served)))
        return [(*entries, one and text.kind(one)) for entries, one in zip(served, negatives, strict=True)]

    def of(self, places: Sequence[int], tag: int) -> Conds:
        """For places of one kind. Caches file their results by uuid, so each pass has a `tag` in its own."""
        controls: dict[int, Any] = {}
        conds = {}
        for name, entries in self.conds.items():
            own = [self._cut(entry, places, controls) for entry in entries if places[0] in self._rows[id(entry)]]
            if name == "negative" and (negatives := list(filter(None, map(self._negative, places)))):
                own = [_with_text(entry, negatives) for entry in own]
            conds[name] = [entry | {"uuid": (f"{name} {number}", tag)} for number, entry in enumerate(own)]
        return conds

    def patches_of(self, patches: Patches, places: Sequence[int], device: torch.device) -> Patches:
        """The host's ControlNets for Z-Image and Qwen-Image are patches on the model, and hold their sketches."""
        twins = {}
        for patch in {
            id(one): one for own in patches.values() for one in own if hasattr(one, "encoded_image")
        }.values():
            twins[id(patch)] = twin = copy.copy(patch)
            for name in PATCH_PICTURES & vars(patch).keys():
                setattr(twin, name, self._pictures("ControlNet's `image`", getattr(patch, name), places))
            twin.to(device)
        return {kind: [twins.get(id(one), one) for one in own] for kind, own in patches.items()}

    def _negative(self, place: int) -> text.Conditioning | None:
        return self.owner.negatives.get(self.pairing.rows[place].item)

    @cached_property
    def _rows(self) -> dict[int, Mapping[int, int]]:
        """By the id of each entry, its row for each place that it serves."""
        return {id(entry): self._rows_of(entry) for entries in self.conds.values() for entry in entries}

    def _rows_of(self, entry: Entry) -> Mapping[int, int]:
        label: ItemRows | None = entry.get(KEY)
        if label is None:
            return dict(enumerate(self.pairing.picks("Another conditioning", _count(entry))))
        rows = {item: row for row, item in enumerate(label.items)}
        picks = self.pairing.picks("Another Prompt Set", len(label.owner.prompts.items))
        return {place: rows[item] for place, item in enumerate(picks) if item in rows}

    def _cut(self, entry: Entry, places: Sequence[int], controls: dict[int, Any]) -> Entry:
        rows, cut = [self._rows[id(entry)][place] for place in places], {}
        for name, value in entry.items():
            if name in PICTURES:
                cut[name] = self._pictures(PICTURES[name], value, places)
            elif name == "control":
                cut[name] = self._control(value, places, controls)
            elif isinstance(value, Tensor) and value.ndim > 1 and len(value) == _count(entry) > 1:
                cut[name] = _taken(value, rows)
            elif name != KEY:
                cut[name] = value
        return cut

    def _pictures(self, source: str, value: Any, places: Sequence[int]) -> Any:
        if isinstance(value, list):
            return [self._pictures(source, one, places) for one in value]
        if not isinstance(value, Tensor) or value.ndim < 3 or len(value) == 1:
            return value
        picks = self.pairing.picks(source, len(value))
        return _taken(value, [picks[place] for place in places])

    def _control(self, control: Any, places: Sequence[int], made: dict[int, Any]) -> Any:
        """A twin with these places' sketches. The positive and the negative share it, or they could not be batched."""
        if not any(len(one) > 1 for link in chain(control) for one in _hints(link)):
            return control
        if id(control) not in made:
            made[id(control)] = twin = control.copy()
            twin.cond_hint_original = self._pictures("ControlNet's `image`", control.cond_hint_original, places)
            twin.extra_concat_orig = self._pictures("ControlNet's `mask`", control.extra_concat_orig, places)
            twin.set_previous_controlnet(self._control(control.previous_controlnet, places, made))
        return made[id(control)]


def _count(entry: Entry) -> int:
    return 1 if entry.get("cross_attn") is None else len(entry["cross_attn"])


def _taken(x: Tensor, rows: list[int]) -> Tensor:
    """A view, where it can be."""
    return x[rows[0] : rows[-1] + 1] if rows == list(range(rows[0], rows[0] + len(rows))) else x[rows]


def _with_text(entry: Entry, prompts: Sequence[text.Conditioning]) -> Entry:
    """These prompts in place of the entry's own. Its ControlNet, area and the like stay."""
    ((embedding, extras),) = text.stack([prompt[:1] for prompt in prompts])
    own = {name: value for name, value in extras.items() if isinstance(value, Tensor)}
    return {name: value for name, value in entry.items() if name not in TEXT} | own | {"cross_attn": embedding}


def chain(control: Any) -> Iterator[Any]:
    while control is not None:
        yield control
        control = control.previous_controlnet


def release_sketches(conds: Conds) -> None:
    """A ControlNet keeps its sketches on the device. They are quick to scale again, unless a VAE encoded them."""
    for link in (link for entries in conds.values() for entry in entries for link in chain(entry.get("control"))):
        if link.vae is None and any(len(hint) > 1 for hint in _hints(link)):
            link.cond_hint = link.control_input = None


def _hints(control: Any) -> list[Tensor]:
    return [one for one in (control.cond_hint_original, *control.extra_concat_orig) if isinstance(one, Tensor)]
