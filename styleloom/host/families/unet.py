"""The adapter for SD 1.x, SD 2.x and SDXL."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import comfy.ldm.modules.attention as host_attention
import torch
from comfy.ldm.modules.diffusionmodules.openaimodel import ResBlock, UNetModel
from torch import Tensor

from ...align.layer import Layer, Tap
from ..sets.passes import Call
from .kernels import for_widened_heads

Block = tuple[str, int, int]


class UNetGeometry:
    def adapter(self, network: Any, layers: str, latent_scale: int) -> "UNet | None":
        adapter = UNet(network, layers, latent_scale) if isinstance(network, UNetModel) else None
        return adapter if adapter and adapter.layers else None


class UNet:
    rows_per_recording = 4

    def __init__(self, network: Any, layers: str, latent_scale: int) -> None:
        widths = _self_attention_widths(network)
        decoder = [block for block in widths if block[0] == "output"]
        # Late is the decoder after its deepest stage with attention: the last 6 of SDXL's 70 layers.
        late = [block for block in decoder if widths[block] < max(widths.values())] or decoder
        most = list(widths)[len(widths) // 4 :]
        shared = {"all": list(widths), "most": most, "decoder": decoder, "late": late}[layers]
        self.layers: Sequence[Hashable] = shared
        # The grid halves each time the width doubles.
        cells = {block: (network.model_channels / widths[block] / latent_scale) ** 2 for block in shared}
        self.numbers_per_token = sum(2 * widths[block] for block in shared)
        self.numbers_per_pixel = sum(2 * widths[block] * cells[block] for block in shared)

    def check(self, options: dict[str, Any]) -> None:
        if taken := [layer for layer in self.layers if _owned(layer, options)]:
            raise ValueError(
                f"Another node already replaces self-attention in block {taken[0]}, which Styleloom shares too. "
                "Remove that node, or share fewer layers (preset `auto`, or `layers` in Styleloom Adjust)."
            )

    @contextmanager
    def tapped(self, network: Any, tap: Tap, call: Call) -> Iterator[dict[str, Any]]:
        options = call.options
        # PAG takes a block for its own extra pass only, and keeps it for that pass.
        ours = {layer: partial(_attention, tap) for layer in self.layers if not _owned(layer, options)}
        replaced = options.get("patches_replace", {})
        with _group_norms(network, tap) if tap.takes_norms else nullcontext():
            yield options | {"patches_replace": replaced | {"attn1": replaced.get("attn1", {}) | ours}}

    def blocks(self, network: Any) -> list[Any]:
        return [one for one in network.modules() if isinstance(one, ResBlock | host_attention.BasicTransformerBlock)]


def _attention(tap: Tap, q: Tensor, k: Tensor, v: Tensor, extra: dict[str, Any]) -> Tensor:
    heads, (batch, _, *grid) = extra["n_heads"], extra["activations_shape"]
    if not q.shape[:2].numel() == k.shape[:2].numel() == batch * math.prod(grid):
        raise ValueError(
            "Another node changes the tokens of self-attention, which Styleloom shares too. ToMe and "
            "Advanced-ControlNet's reference modes do that. Remove that node."
        )
    # HyperTile folds tiles into the batch of the queries alone, and the host cuts keys and values into equal runs.
    tiles = len(q) // batch

    def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
        flat = (x.flatten(2) for x in (q, k, v))
        precision = extra.get("attn_precision")
        backend = host_attention.optimized_attention
        backend = backend if q.shape[-1] == extra["dim_head"] else for_widened_heads(backend)
        result = backend(*flat, heads, attn_precision=precision, transformer_options=extra)
        return result.unflatten(2, (heads, -1))

    qkv = {role: x.reshape(len(q), -1, heads, extra["dim_head"]) for role, x in zip("qkv", (q, k, v), strict=True)}
    key = (*extra["block"], extra["block_index"])
    layer = Layer(key, qkv, tuple(grid) if tiles == 1 else (q.shape[1],), slice(0, q.shape[1]), attend)
    return tap.attention(layer).flatten(2)


@contextmanager
def _group_norms(network: torch.nn.Module, tap: Tap) -> Iterator[None]:
    """Routes every GroupNorm through `tap` for one call. The modules are shared, so the hooks never outlive it."""
    finishers: list[Callable[[Tensor], Tensor]] = []

    def before(number: int, module: Any, inputs: tuple[Tensor]) -> Tensor:
        seen, finish = tap.norm(number, inputs[0], module.num_groups)
        finishers.append(finish)
        return seen

    def after(module: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return finishers.pop()(output)

    with ExitStack() as hooks:
        for number, module in enumerate(m for m in network.modules() if isinstance(m, torch.nn.GroupNorm)):
            hooks.enter_context(module.register_forward_pre_hook(partial(before, number)))
            hooks.enter_context(module.register_forward_hook(after))
        yield


def _owned(layer: Any, options: dict[str, Any]) -> bool:
    owners = options.get("patches_replace", {}).get("attn1", {})
    return layer in owners or layer[:2] in owners


def _self_attention_widths(network: Any) -> dict[Block, int]:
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
