"""Recovers what ComfyUI's loaders lose of a file: its alpha, its colour profile, its depth and its orientation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from comfy_execution.utils import get_executing_context
from torch import Tensor

from ...graph import Graph, is_link, upstream
from ...style import picture_file
from ...style.pictures import fitted
from . import origins, painted

REMEDY = "Connect Load Image straight to this node, or through scaling only, or use Styleloom Moodboard for many files."


@dataclass(frozen=True)
class Restored:
    """Each of `pictures` is [height, width, channels], with alpha where it has any.

    `painted` is what the mask editor marked. With `mask_is_own`, the node's `mask` is only its file's MASK: either
    what was painted, or the pixels that cannot be seen.
    """

    pictures: list[Tensor]
    painted: Tensor | None = None
    mask_is_own: bool = False


def restore(hidden: Any, name: str, batch: Tensor, index: int | None = None) -> Restored:
    """`batch` came to the input `name` of the node that has these `hidden` inputs, as item `index` of its list."""
    graph: Graph = (hidden and hidden.prompt) or {}
    inputs = graph.get(hidden.unique_id, {}).get("inputs", {}) if graph else {}
    if index is None:
        index = getattr(get_executing_context(), "list_index", None) or 0
    if not is_link(inputs.get(name)):
        return Restored(list(batch))
    if route := origins.route_to(graph, inputs[name]):
        return _from_file(graph, route, batch, index, origins.is_mask_of(graph, inputs.get("mask"), route.loader))
    return _through_other_nodes(graph, inputs, name, batch, index)


def _from_file(graph: Graph, route: origins.Route, batch: Tensor, index: int, mask_is_own: bool) -> Restored:
    path = origins.file_of(graph[route.loader], index)
    if path is None or (traits := _traits(path)) is None:
        return Restored(list(batch))
    if traits.plain and not painted.is_painted(path):
        return Restored(list(batch), mask_is_own=mask_is_own)
    first, marked = painted.read(path)
    sized = batch[0] if route.scaled or route.alpha else first  # a loader may not have turned it upright
    size = (sized.shape[0], sized.shape[1])
    frames = [first, *(picture_file.read(path, frame) for frame in range(1, _frames(path, len(batch))))]
    pictures = [fitted(frame, size, route.cropped) for frame in frames]
    joins_own = origins.is_mask_of(graph, route.alpha, route.loader)
    if joins_own and marked is not None and not mask_is_own:
        raise ValueError(
            f"Join Image with Alpha hides the part that was painted on {path.name}, so it is unclear which part is "
            "meant. For the painted part, bypass that node. For the rest, bypass it and wire MASK through "
            "Invert Mask to `mask`."
        )
    if route.alpha and not joins_own:
        joined = batch[..., 3:].cpu()
        return Restored([_with_alpha(pictures[n % len(pictures)], x) for n, x in enumerate(joined)], None, mask_is_own)
    if marked is not None:
        marked = fitted(marked[..., None].float(), size, route.cropped)[..., 0]
    return Restored(pictures, marked, mask_is_own)


def _through_other_nodes(graph: Graph, inputs: dict[str, Any], name: str, batch: Tensor, index: int) -> Restored:
    """What they did to the picture cannot be done again. Its colours can still be converted; the rest is refused."""
    before = {node for link in (inputs[name], inputs.get("mask")) for node in upstream(graph, link, lambda *_: True)}
    before -= {node for node in before if graph[node]["class_type"] == origins.JOIN}  # its alpha may be dropped again
    profiles, mask_is_own = set(), False
    for loader in origins.loaders_before(graph, inputs[name]):
        if (path := origins.file_of(graph[loader], index)) is None or (traits := _traits(path)) is None:
            continue
        is_painted = painted.is_painted(path)
        mask_is_own |= not is_painted and origins.is_mask_of(graph, inputs.get("mask"), loader)
        users = graph if is_painted else before - ({inputs["mask"][0]} if mask_is_own else set())
        handled = batch.shape[-1] == 4 or any(origins.uses_mask_of(graph, node, loader) for node in users)
        lost = "painted mask" if is_painted else "transparency"
        if traits.transparent and not handled:
            raise ValueError(f"`{name}` comes from {path.name}, whose {lost} is lost on the way here. {REMEDY}")
        profiles.add(traits.profile)
        if len(profiles) > 1 or (traits.profile and not traits.rgb):
            raise ValueError(f"`{name}` comes from {path.name}, and a colour profile is lost on the way here. {REMEDY}")
    profile = next(iter(profiles), None)
    return Restored([picture_file.in_srgb(one, profile) if profile else one for one in batch], None, mask_is_own)


def _traits(path: Path) -> picture_file.Traits | None:
    """None for what only the host can read, such as a video."""
    try:
        return picture_file.traits_of(path)
    except picture_file.UNREADABLE:
        return None


def _frames(path: Path, loaded: int) -> int:
    with picture_file.opened(path) as file:
        return 1 if file.format == "MPO" else min(loaded, getattr(file, "n_frames", 1))  # an MPO's others are previews


def _with_alpha(picture: Tensor, alpha: Tensor) -> Tensor:
    if picture.shape[-1] == 4:
        return torch.cat((picture[..., :3], picture[..., 3:] * alpha), -1)
    return torch.cat((picture, alpha), -1)
