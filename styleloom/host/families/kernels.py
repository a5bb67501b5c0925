"""Choosing among the host's attention backends."""

from typing import Any

import comfy.ldm.modules.attention as host_attention


def for_widened_heads(backend: Any) -> Any:
    """Sage refuses heads of over 128 channels, with an error in the log at each call, and pads others to 128.

    The 8-bit kernels pad to 256, and have too few bits for a bias beside the keys. PyTorch's take any multiple of 8.
    """
    is_quantised = any(word in getattr(backend, "__name__", "") for word in ("sage", "int8"))
    return host_attention.attention_pytorch if is_quantised else backend
