"""Node schemas. Each converts its inputs, calls the library and returns."""

from comfy_api.latest import ComfyExtension, io

from .apply import StyleloomAlignBatch, StyleloomApply
from .blend import StyleloomBlend
from .prompt_set import StyleloomPromptSet
from .reference import StyleloomReference
from .settings import StyleloomSettings


class Styleloom(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            StyleloomReference,
            StyleloomBlend,
            StyleloomApply,
            StyleloomAlignBatch,
            StyleloomSettings,
            StyleloomPromptSet,
        ]
