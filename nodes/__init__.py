"""Node schemas. Each converts its inputs, calls the library and returns."""

from comfy_api.latest import ComfyExtension, io

from .apply import StyleloomAlignBatch, StyleloomApply
from .blend import StyleloomBlend
from .caption import StyleloomCaption
from .compare import StyleloomCompare
from .compose import StyleloomComposePrompt
from .cut_out import StyleloomCutOut
from .load_set import StyleloomLoadSet
from .moodboard import StyleloomMoodboard
from .palette import StyleloomPalette
from .prompt_set import StyleloomPromptSet
from .reference import StyleloomReference
from .restyle import StyleloomRestyle
from .save_set import StyleloomSaveSet
from .score import StyleloomScore
from .settings import StyleloomAdjust, StyleloomSettings
from .sound import StyleloomMusicTags, StyleloomTranscribe, StyleloomVoiceTone
from .style_file import StyleloomLoadStyle, StyleloomSaveStyle
from .sweep import StyleloomSweepSheet, StyleloomWeightSweep
from .weather import StyleloomWeather


class Styleloom(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            StyleloomReference,
            StyleloomMoodboard,
            StyleloomPalette,
            StyleloomBlend,
            StyleloomApply,
            StyleloomRestyle,
            StyleloomAlignBatch,
            StyleloomAdjust,
            StyleloomSettings,
            StyleloomPromptSet,
            StyleloomLoadSet,
            StyleloomCutOut,
            StyleloomSaveSet,
            StyleloomCaption,
            StyleloomTranscribe,
            StyleloomMusicTags,
            StyleloomVoiceTone,
            StyleloomWeather,
            StyleloomComposePrompt,
            StyleloomScore,
            StyleloomWeightSweep,
            StyleloomSweepSheet,
            StyleloomCompare,
            StyleloomSaveStyle,
            StyleloomLoadStyle,
        ]
