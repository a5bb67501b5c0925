"""Adding a wrapper of the host's to the options of one run."""

from collections.abc import Callable
from typing import Any


def with_wrapper(model_options: dict[str, Any], kind: str, key: str, wrapper: Callable[..., Any]) -> dict[str, Any]:
    """A copy of the options in which `wrapper` is the one of its kind under `key`, inside all others."""
    options = model_options.get("transformer_options", {})
    wrappers = options.get("wrappers", {})
    ours = {kind: wrappers.get(kind, {}) | {key: [wrapper]}}
    return model_options | {"transformer_options": options | {"wrappers": wrappers | ours}}
