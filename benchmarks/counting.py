"""Counts the work of a job without doing it: the weights are meta tensors, which stand for the GPU's."""

import weakref
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.flop_counter import flop_registry, sdpa_flop_count

aten = torch.ops.aten
NO_KERNEL = {aten.empty, aten.empty_like, aten.new_empty, aten.empty_strided, aten._unsafe_view}
_RESULTS: dict[Any, Any] = {}


class Counter(TorchDispatchMode):
    """`kernels` counts operators that write on the device; each is at least one launch.

    `peak` is the most bytes of device tensors alive at once, weights aside. `traffic` is the bytes that operators
    read and write. Latents and sigmas stay real, on the CPU, so that the sampler's own control flow runs.
    """

    def __init__(self) -> None:
        super().__init__()
        self.flops = self.kernels = self.traffic = self.peak = self._alive = 0
        self._storages: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, packet = kwargs or {}, operator.overloadpacket
        inputs = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        if not any(x.is_meta for x in inputs) and kwargs.get("device") != torch.device("meta"):
            return operator(*args, **kwargs)
        if packet in (aten.item, aten._local_scalar_dense, aten.is_nonzero):  # a peer asks whether all is finite
            return True if args[0].dtype == torch.bool else 1.0
        if packet is aten.scaled_dot_product_attention:
            q, k, v = args[:3]
            self.flops += sdpa_flop_count(q.shape, k.shape, v.shape)
            result = torch.empty_like(q.transpose(1, 2), memory_format=torch.contiguous_format).transpose(1, 2)
        elif packet is aten.rms_norm:  # one kernel on a GPU
            result = torch.empty_like(args[0], device="meta")
        elif packet in (aten.to, aten._to_copy) and _leaves_device(args, kwargs):
            result = torch.zeros((), dtype=args[0].dtype).expand(args[0].shape)
        elif operator._schema.is_mutable and isinstance(args[0], Tensor) and not args[0].is_meta:
            return args[0]
        else:
            with self:
                parts = operator.decompose(*args, **kwargs)
            if parts is not NotImplemented:
                return parts
            args, kwargs = tree_map_only(Tensor, lambda x: x.to("meta"), (args, kwargs))
            result = _on_meta(operator, args, kwargs)
            if packet in flop_registry:
                self.flops += flop_registry[packet](*args, **kwargs, out_val=result)
        if not operator.is_view or packet is aten.to:
            read = [x for x in inputs if x is not kwargs.get("out")]
            self._count(packet, read, [x for x in tree_leaves(result) if isinstance(x, Tensor)])
        return result

    def _count(self, packet: Any, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        if packet not in NO_KERNEL:
            self.kernels += 1
            self.traffic += sum(x.nbytes for x in inputs + outputs)
        for storage in (x.untyped_storage() for x in outputs if x.is_meta):
            if storage not in self._storages:
                self._storages.add(storage)
                self._change(storage.nbytes())
                weakref.finalize(storage, self._change, -storage.nbytes())

    def _change(self, size: int) -> None:
        self._alive += size
        self.peak = max(self.peak, self._alive)


def _on_meta(operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Most meta kernels are slow Python, and every step asks them the same."""
    if operator.is_view or operator.overloadpacket is aten._unsafe_view:
        return operator(*args, **kwargs)
    leaves = tree_leaves((args, kwargs))
    key = (operator, *((x.shape, x.stride(), x.dtype) if isinstance(x, Tensor) else (type(x), x) for x in leaves))
    if key not in _RESULTS:
        _RESULTS[key] = tree_map_only(Tensor, _Layout, operator(*args, **kwargs))
    if operator._schema.is_mutable:
        return kwargs.get("out", args[0])
    return tree_map_only(_Layout, _Layout.tensor, _RESULTS[key])


class _Layout:
    def __init__(self, x: Tensor) -> None:
        self.shape, self.stride, self.dtype = x.shape, x.stride(), x.dtype

    def tensor(self) -> Tensor:
        return torch.empty_strided(self.shape, self.stride, dtype=self.dtype, device="meta")


def _leaves_device(args: Any, kwargs: dict[str, Any]) -> bool:
    return torch.device("cpu") in (kwargs.get("device"), *(x for x in args if isinstance(x, torch.device)))
