"""Styleloom: one style for a set of pictures, from several weighted references."""

from .nodes import Styleloom

WEB_DIRECTORY = "js"


async def comfy_entrypoint() -> Styleloom:
    return Styleloom()
