"""torch.compile for a styled job: block by block, with the style's own attention left to Python.

The host compiles the whole network with no guards on transformer options, so its graph could silently skip the style.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import torch
from comfy.cli_args import args as host_arguments
from comfy.patcher_extension import WrappersMP

from ..families.override import OVERRIDE, STAND_IN
from ..options import with_options
from .run import Setup

HOST_KEY, HOST_SETTINGS = "torch.compile", "torch_compile_kwargs"
MAX_GRAPHS = 64  # for one kind of block. SDXL's have a dozen shapes, and the references another batch size


def without_host_graph(model_options: dict[str, Any]) -> dict[str, Any]:
    wrappers = model_options["transformer_options"]["wrappers"]
    others = {key: own for key, own in wrappers.get(WrappersMP.APPLY_MODEL, {}).items() if key != HOST_KEY}
    return with_options(model_options, wrappers=wrappers | {WrappersMP.APPLY_MODEL: others})


@contextmanager
def compiled_blocks(setup: Setup) -> Iterator[None]:
    """If the host was asked to compile. The modules are shared, so nothing outlives the job."""
    patcher = setup.patcher
    network = patcher.get_model_object("diffusion_model")
    with ExitStack() as restore:
        if hasattr(network, "_orig_mod"):  # another pack has put a compiled network in its place
            restore.enter_context(torch.compiler.set_stance("force_eager"))
        elif patcher.get_wrappers(WrappersMP.APPLY_MODEL, HOST_KEY):
            settings = patcher.model_options.get(HOST_SETTINGS, {})
            restore.enter_context(torch._dynamo.config.patch(cache_size_limit=MAX_GRAPHS))
            for block in setup.adapter.blocks(network):
                if "forward" not in vars(block):  # else another node has replaced it
                    graph = _compiled(
                        block.__class__.forward, settings.get("backend", "inductor"), settings.get("dynamic")
                    )
                    block.forward = partial(_forward, block, list(block.modules())[1:], graph)
                    restore.callback(vars(block).pop, "forward", None)
        # Hosts after 0.26.0 replay each block's allocations, which tensors kept from inside a block upset.
        if not getattr(host_arguments, "disable_comfy_compiler", True):
            host_arguments.disable_comfy_compiler = True
            restore.callback(setattr, host_arguments, "disable_comfy_compiler", False)
        yield


@cache
def _compiled(forward: Callable[..., Any], backend: str, dynamic: bool | None) -> Callable[..., Any]:
    """One graph serves all blocks of a kind. Under a backend of our own, it is never taken for one of the host's."""

    def own_backend(graph: Any, inputs: list[Any]) -> Any:
        return torch._dynamo.lookup_backend(backend)(graph, inputs)

    return torch.compile(forward, backend=own_backend, dynamic=dynamic)


def _forward(block: Any, parts: list[Any], graph: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A graph is told nothing that differs between blocks or steps. A block that needs to know runs in Python."""
    options = kwargs.get("transformer_options")
    if any(part._forward_pre_hooks or part._forward_hooks for part in parts) or (options and _is_patched(options)):
        return type(block).forward(block, *args, **kwargs)
    if options is not None:
        kwargs["transformer_options"] = {name: options[name] for name in (OVERRIDE, STAND_IN) if name in options}
    return graph(block, *args, **kwargs)


def _is_patched(options: dict[str, Any]) -> bool:
    place = options.get("block", ())  # a UNet's
    keys = {place, (*place, options.get("block_index"))}
    replaced = (one for name, one in options.get("patches_replace", {}).items() if name != "dit")
    return any(options.get("patches", {}).values()) or any(keys & one.keys() for one in replaced)
