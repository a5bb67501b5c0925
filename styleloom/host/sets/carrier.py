"""How a set travels in a conditioning: each entry says which items its rows are, and a hook wraps the sampler."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

import comfy.hooks
import comfy.sampler_helpers
from comfy.patcher_extension import WrappersMP

from ...sets.items import PromptSet
from . import text

KEY = "styleloom_set"  # of a `ItemRows` in an entry's extras, and of the set's wrappers among the host's
Entry = dict[str, Any]  # of a conditioning, as a guider holds it


@dataclass(frozen=True, eq=False)
class EncodedSet:
    """Items are counted by their place in `prompts.items`. `latent_scale` is the pixels in a latent cell's side."""

    prompts: PromptSet
    negatives: Mapping[int, text.Conditioning]
    latent_scale: int


@dataclass(frozen=True)
class ItemRows:
    """The item of each row of an entry."""

    owner: EncodedSet
    items: tuple[int, ...]


class SetHook(comfy.hooks.TransformerOptionsHook):
    """The one way from a conditioning to the sampler, so that a set needs no wire to the model."""

    def add_hook_patches(self, model: Any, model_options: dict[str, Any], target: Any, registered: Any) -> bool:
        """Outside all other wrappers, which so see one row for each item."""
        wrappers = model_options["transformer_options"]["wrappers"]
        kind = WrappersMP.OUTER_SAMPLE
        wrappers[kind] = self.transformers_dict["wrappers"][kind] | wrappers.get(kind, {})
        registered.add(self)
        return True


def conditioning(clip: Any, prompts: PromptSet, wrapper: Callable[..., Any]) -> text.Conditioning:
    """An entry for each kind of prompt, since only those of one kind can be rows of one tensor."""
    negatives = {place: text.encode(clip, item.negative) for place, item in enumerate(prompts.items) if item.negative}
    owner = EncodedSet(prompts, negatives, text.latent_scale(clip))
    (ours := comfy.hooks.HookGroup()).add(SetHook({"wrappers": {WrappersMP.OUTER_SAMPLE: {KEY: [wrapper]}}}))
    kinds: dict[Hashable, dict[int, text.Conditioning]] = {}
    for place, item in enumerate(prompts.items):
        encoded = text.encode(clip, item.prompt)
        kinds.setdefault(text.kind(encoded), {})[place] = encoded
    return [
        [embedding, extras | {KEY: ItemRows(owner, tuple(rows)), "hooks": ours.clone_and_combine(extras.get("hooks"))}]
        for rows in kinds.values()
        for embedding, extras in text.stack(list(rows.values()))
    ]


def without_hook(conds: Mapping[str, Sequence[Entry]]) -> dict[str, list[Entry]]:
    """The host batches only entries that have the same group of hooks, so equal groups become one."""
    groups: dict[frozenset[Any], Any] = {}

    def cleared(entry: Entry) -> Entry:
        rest = {name: value for name, value in entry.items() if name != "hooks"}
        if not (others := _other_hooks(entry)):
            return rest
        if (key := frozenset(others)) not in groups:
            groups[key] = comfy.hooks.HookGroup()
            for hook in others:
                groups[key].add(hook)
        return rest | {"hooks": groups[key]}

    return {name: [cleared(entry) for entry in entries] for name, entries in conds.items()}


def keep_dynamic_loading() -> None:
    """Newer hosts load a model afresh, without dynamic VRAM, for any hook at all, because hooks may change weights.

    Ours changes none, so that test is not shown it. Every other conditioning gets the answer that it got before.
    """
    if (has_hooks := getattr(comfy.sampler_helpers, "cond_has_hooks", None)) is None:
        return

    def shown(extras: Entry) -> Entry:
        return without_hook({KEY: [extras]})[KEY][0] if KEY in extras else extras

    @wraps(has_hooks)
    def has_other_hooks(cond: text.Conditioning) -> bool:
        return has_hooks([[embedding, shown(extras)] for embedding, extras in cond])

    comfy.sampler_helpers.cond_has_hooks = has_other_hooks


def _other_hooks(entry: Entry) -> list[Any]:
    return [hook for hook in getattr(entry.get("hooks"), "hooks", ()) if not isinstance(hook, SetHook)]
