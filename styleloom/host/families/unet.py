"""The adapter for SD 1.x, SD 2.x and SDXL."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import comfy.ldm.modules.attention as host_attention
from torch import Tensor

from ...style.settings import Settings
from ..sampling.taps import Site, Tap, group_norms
from ..sets.passes import Call

Layer = tuple[str, int, int]


class UNet:
    batch_preset = "paper"
    joint_text = False
    latent_scale = 8
    legible_from = 0.0
    matches_references = False
    rows_per_recording = 4

    def __init__(self, network: Any, settings: Settings, side: int) -> None:
        self.side, self.roles = side, settings.roles(auto="qk")
        self.group_norm = settings.group_norm
        widths = _self_attention_widths(network)
        decoder = [layer for layer in widths if layer[0] == "output"]
        # Late is the decoder after its deepest stage with attention: the last 6 of SDXL's 70 layers.
        late = [layer for layer in decoder if widths[layer] < max(widths.values())]
        self.layers: list[Hashable] = list(
            {"all": widths, "decoder": decoder, "late": late or decoder}[settings.layers]
        )
        # Keys and values of one reference. The grid halves each time the width doubles.
        cells = {layer: (network.model_channels / width / self.latent_scale) ** 2 for layer, width in widths.items()}
        self.numbers_per_token = sum(2 * widths[layer] for layer in widths if layer in self.layers)
        self.numbers_per_pixel = sum(2 * widths[layer] * cells[layer] for layer in widths if layer in self.layers)

    def check(self, options: dict[str, Any]) -> None:
        if taken := [layer for layer in self.layers if _owned(layer, options)]:
            raise ValueError(
                f"Another node already replaces self-attention in block {taken[0]}, which Styleloom shares too. "
                "Remove that node, or share fewer layers (preset `balanced`, or `layers` in Styleloom Settings)."
            )

    @contextmanager
    def tapped(self, network: Any, tap: Tap, call: Call) -> Iterator[dict[str, Any]]:
        """The transformer options under which one call of `network` runs through `tap`."""

        def replacement(q: Tensor, k: Tensor, v: Tensor, extra: dict[str, Any]) -> Tensor:
            heads = extra["n_heads"]

            def attend(*qkv: Tensor) -> Tensor:
                flat = (part.flatten(2) for part in qkv)
                result = host_attention.optimized_attention(
                    *flat, heads, attn_precision=extra["attn_precision"], transformer_options=extra
                )
                return result.unflatten(2, (heads, -1))

            site = Site((*extra["block"], extra["block_index"]), tuple(extra["activations_shape"][2:]))
            # HyperTile folds tiles into the batch of the queries alone.
            qkv = [part.reshape(len(q), -1, heads, extra["dim_head"]) for part in (q, k, v)]
            return tap.attention(site, qkv, attend).flatten(2)

        options = call.options
        # PAG takes a block for its own extra pass only, and keeps it for that pass.
        ours = {layer: replacement for layer in self.layers if not _owned(layer, options)}
        replaced = options.get("patches_replace", {})
        with group_norms(network, tap) if self.group_norm else nullcontext():
            yield options | {"patches_replace": replaced | {"attn1": replaced.get("attn1", {}) | ours}}


def _owned(layer: Any, options: dict[str, Any]) -> bool:
    owners = options.get("patches_replace", {}).get("attn1", {})
    return layer in owners or layer[:2] in owners


def _self_attention_widths(network: Any) -> dict[Layer, int]:
    """Every self-attention layer in running order, by the host's block key."""
    stages = {"input": network.input_blocks, "middle": [network.middle_block or ()], "output": network.output_blocks}
    return {
        (stage, number, index): block.n_heads * block.d_head
        for stage, blocks in stages.items()
        for number, modules in enumerate(blocks)
        for module in modules
        if isinstance(module, host_attention.SpatialTransformer)
        for index, block in enumerate(module.transformer_blocks)
        if not block.disable_self_attn
    }
