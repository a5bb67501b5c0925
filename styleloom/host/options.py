"""Changed copies of the options of one run."""

from collections.abc import Callable
from typing import Any


def with_wrapper(model_options: dict[str, Any], kind: str, key: str, wrapper: Callable[..., Any]) -> dict[str, Any]:
    """A copy of the options in which `wrapper` is the one of its kind under `key`, inside all others."""
    wrappers = model_options.get("transformer_options", {}).get("wrappers", {})
    return with_options(model_options, wrappers=wrappers | {kind: wrappers.get(kind, {}) | {key: [wrapper]}})


def with_options(model_options: dict[str, Any], **changes: Any) -> dict[str, Any]:
    """A copy with these transformer options."""
    return model_options | {"transformer_options": model_options.get("transformer_options", {}) | changes}
