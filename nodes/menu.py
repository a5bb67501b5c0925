"""Where each node stands in ComfyUI's menu, and the words that find it."""

from typing import Any

from comfy_api.latest import io

_TRANSFER = ("style transfer", "style aligned", "reference")
GROUPS = {
    "references": {
        "Reference": (*_TRANSFER, "moodboard", "style image"),
        "Moodboard": ("moodboard", "reference", "style transfer"),
        "Palette": ("color palette", "brand colors"),
        "Blend": ("slerp", "mix styles"),
        "SaveStyle": ("style library", "moodboard"),
        "LoadStyle": ("style library", "moodboard"),
    },
    "style": {
        "Apply": (*_TRANSFER, "shared attention", "ipadapter"),
        "Restyle": ("style transfer", "img2img", "styleid"),
        "AlignBatch": ("style aligned", "consistent style"),
        "Adjust": ("style settings",),
        "Settings": ("style settings",),
    },
    "sets": {
        "PromptSet": ("prompt list", "csv", "spreadsheet", "batch prompts"),
        "LoadSet": ("sketches", "load folder"),
        "CutOut": ("remove background", "transparent"),
        "SaveSet": ("named files", "export assets"),
    },
    "words": {
        "Caption": ("blip", "image to text"),
        "Transcribe": ("whisper", "speech to text"),
        "MusicTags": ("clap", "music to text"),
        "VoiceTone": ("emotion",),
        "Weather": ("open-meteo",),
        "ComposePrompt": ("join prompts",),
    },
    "judging": {
        "Score": ("dino", "style similarity"),
        "Compare": ("xy plot", "best settings"),
        "WeightSweep": ("xy plot",),
        "SweepSheet": ("contact sheet",),
    },
}


def entry(name: str) -> dict[str, Any]:
    """The first arguments of a node's schema. `name` is its id after "Styleloom". Older hosts have no aliases."""
    ((group, aliases),) = ((group, nodes[name]) for group, nodes in GROUPS.items() if name in nodes)
    title = "".join(f" {letter}" if letter.isupper() else letter for letter in name)
    found = {"search_aliases": list(aliases)} if "search_aliases" in io.Schema.__dataclass_fields__ else {}
    return {
        "node_id": f"Styleloom{name}",
        "display_name": f"Styleloom{title}",
        "category": f"Styleloom/{group}",
    } | found
