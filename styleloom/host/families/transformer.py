"""The adapter for transformers with rotary positions: Flux and its relatives."""

import math
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor

from ...align.rope import Turns, attend_without_positions
from ...style.settings import Settings
from ..sampling.taps import Site, Tap
from ..sets.passes import Call

LAST_SHARE_OF_DEPTH = {"late": 0.25, "decoder": 1 / 3, "all": 1.0}


@dataclass(frozen=True)
class Layout:
    """Where a family keeps its blocks, and under which argument a block gets its rotary table."""

    stacks: tuple[str, ...]
    table: str | int
    latent_scale: int = 8
    image_last: bool = False


class Transformer:
    batch_preset = "balanced"  # StyleAligned shares every block, which here wrecks the shapes
    joint_text = True
    group_norm = False
    matches_references = True
    # Earlier in a flow schedule a noised reference is almost all noise, and would teach that noise's colours.
    legible_from = 0.5
    rows_per_recording = 1
    side = 1024

    def __init__(self, network: Any, settings: Settings, layout: Layout) -> None:
        self.layout, self.latent_scale = layout, layout.latent_scale
        self.roles = settings.roles(auto="q")
        depth = len(self._blocks(network))
        self.layers: list[Hashable] = list(range(depth)[-max(1, round(depth * LAST_SHARE_OF_DEPTH[settings.layers])) :])
        width = next(getattr(network, name) for name in ("hidden_size", "inner_dim", "dim") if hasattr(network, name))
        self.numbers_per_token = 2 * width * len(self.layers)
        self.numbers_per_pixel = self.numbers_per_token / (self.latent_scale * network.patch_size) ** 2

    def check(self, options: dict[str, Any]) -> None:
        """Another owner of the attention override is called in turn, so there is nothing to refuse."""

    @contextmanager
    def tapped(self, network: Any, tap: Tap, call: Call) -> Iterator[dict[str, Any]]:
        """The transformer options under which one call of `network` runs through `tap`.

        The override is the one hook that every supported host has here. It is told neither the rotary table nor,
        in some families, the block, so hooks that last for this call note both.
        """
        grid = tuple(math.ceil(length / network.patch_size) for length in call.x.shape[-2:])
        earlier = call.options.get("optimized_attention_override")
        entered: list[tuple[int, Tensor]] = []
        known: dict[Tensor, Turns] = {}  # a call's blocks share their table

        def enter(index: int, block: Any, args: Any, kwargs: dict[str, Any]) -> None:
            name = self.layout.table
            entered[:] = [(index, args[name] if isinstance(name, int) else kwargs[name])]

        def override(backend: Any, q: Tensor, k: Tensor, v: Tensor, heads: int, mask: Any = None, **rest: Any) -> Any:
            backend = backend if earlier is None else partial(earlier, backend)
            if not entered:
                return backend(q, k, v, heads, mask=mask, **rest)
            index, table = entered.pop()

            def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
                result = backend(*(x.transpose(1, 2) for x in (q, k, v)), heads, mask=mask, **rest)
                return result.unflatten(2, (heads, -1))

            image = self._image(network, call, q.shape[2], math.prod(grid))
            if table not in known:
                known[table] = Turns.of(table.flatten(1, 2)[:, image])
            turns, share = known[table], partial(tap.attention, Site(index, grid))
            qkv = [x.transpose(1, 2) for x in (q, k, v)]
            return attend_without_positions(qkv, mask, image, turns, share, attend, tap.roles).flatten(2)

        with ExitStack() as hooks:
            for index, block in enumerate(self._blocks(network)):
                if index in self.layers:
                    hooks.enter_context(block.register_forward_pre_hook(partial(enter, index), with_kwargs=True))
            yield call.options | {"optimized_attention_override": override}

    def _blocks(self, network: Any) -> list[Any]:
        return [block for stack in self.layout.stacks for block in getattr(network, stack)]

    def _image(self, network: Any, call: Call, total: int, cells: int) -> slice:
        """The picture's own tokens: not the text before them, nor Kontext references or padding after them."""
        start = call.text.shape[1]
        if self.layout.image_last:
            start = total - cells - (-cells % (network.pad_tokens_multiple or 1))
        return slice(start, start + cells)
