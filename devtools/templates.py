"""`dev.py templates`: writes workflows/ from the graphs described here. Edit these, not the JSON."""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from harness.bootstrap import ROOT, WORK
from harness.graph import Graph, Node, Wire
from pack.styleloom.host.queueing import PLACEHOLDERS

FOLDER = ROOT / "workflows"
SDXL = "stabilityai/stable-diffusion-xl-base-1.0/resolve/main/sd_xl_base_1.0.safetensors"
FLUX = "Comfy-Org/flux1-dev/resolve/main/flux1-dev-fp8.safetensors"
CANNY = "stabilityai/control-lora/resolve/main/control-LoRAs-rank256/control-lora-canny-rank256.safetensors"
KONTEXT = "Comfy-Org/flux1-kontext-dev_ComfyUI/resolve/main/split_files/diffusion_models/flux1-dev-kontext_fp8_scaled.safetensors"  # noqa: E501
FLUX_ENCODERS = "comfyanonymous/flux_text_encoders/resolve/main/"
FLUX_VAE = "Comfy-Org/Lumina_Image_2.0_Repackaged/resolve/main/split_files/vae/ae.safetensors"
SUBJECTS = "a lighthouse on a cliff\na hot-air balloon\na castle\na scarecrow in a field"
ICONS = """name, prompt
home, a house
search, a magnifying glass
mail, an envelope
settings, a gear
photo, a camera
cart, a shopping cart"""
FLUX_SAMPLER = {"steps": 20, "cfg": 1.0, "scheduler": "simple"}

Model = tuple[Wire, Wire, Wire]  # MODEL, CLIP and VAE


def _loader(graph: Graph, kind: str, directory: str, **addresses: str) -> Node:
    names = {widget: address.rpartition("/")[2] for widget, address in addresses.items()}
    node = graph.add("Model", kind, **names)
    node.downloads = [
        {"name": names[widget], "url": f"https://huggingface.co/{address}", "directory": directory}
        for widget, address in addresses.items()
    ]
    return node


def _start(note: str, checkpoint: str = SDXL) -> tuple[Graph, Model]:
    graph = Graph(note)
    loader = _loader(graph, "CheckpointLoaderSimple", "checkpoints", ckpt_name=checkpoint)
    return graph, (loader[0], loader[1], loader[2])


def _references(graph: Graph, weights: Sequence[float], **first: Any) -> Wire:
    """`first` are further inputs of the first reference."""
    chain = first
    for number, weight in enumerate(weights, 1):
        picture = graph.add("Reference pictures", "LoadImage", f"Reference {number}", image="example.png")
        chain = {"references": graph.add("Weights", "StyleloomReference", image=picture[0], weight=weight, **chain)[0]}
    return chain["references"]


def _apply(graph: Graph, model: Model, references: Wire, **controls: Any) -> Wire:
    inputs = {"model": model[0], "clip": model[1], "vae": model[2], "references": references}
    return graph.add("Style and prompts", "StyleloomApply", **inputs, **controls)[0]


def _prompts(graph: Graph, model: Model, prompts: Any = SUBJECTS, **options: Any) -> tuple[Node, dict[str, Wire]]:
    """The Prompt Set, and the sampler's inputs."""
    positive = graph.add("Style and prompts", "StyleloomPromptSet", clip=model[1], prompts=prompts, **options)
    negative = graph.add("Style and prompts", "CLIPTextEncode", "Negative", clip=model[1], text="")
    return positive, {"positive": positive[0], "negative": negative[0], "latent_image": positive[1]}


def _sample(graph: Graph, model: Model, styled: Wire, inputs: dict[str, Any], save: bool = True) -> Wire:
    usual = {"seed": 10, "steps": 25, "cfg": 7.0, "sampler_name": "euler", "scheduler": "normal"}
    latent = graph.add("Sample", "KSampler", model=styled, **usual | inputs)
    pictures = graph.add("Sample", "VAEDecode", samples=latent[0], vae=model[2])[0]
    if save:
        graph.add("Sample", "SaveImage", "Pictures", images=pictures, filename_prefix="styleloom/picture")
    return pictures


def _score(graph: Graph, pictures: Wire, references: Wire, prompts: Node) -> None:
    score = graph.add("Score", "StyleloomScore", images=pictures, references=references, prompts=prompts[2])
    graph.add("Score", "PreviewImage", "Sheet", images=score[2])


def one_reference() -> Graph:
    graph, model = _start(
        "## One reference\n\n1. Choose your picture under **Reference 1**.\n2. Write a prompt on each line of the "
        "Prompt Set. A few words in `style` help.\n3. Run.\n\nIf the pictures take too much of the reference's "
        "brightness, lower `colour` on Apply."
    )
    _sample(graph, model, _apply(graph, model, _references(graph, [1.0])), _prompts(graph, model)[1])
    return graph


def several_references() -> Graph:
    graph, model = _start(
        "## Several weighted references\n\nChoose two pictures. Weights are proportions, and each node shows its "
        "share. For more, chain a Styleloom Moodboard.\n\nThe score tells how much of each style "
        "arrived, and whether a picture merely copied a reference."
    )
    references = _references(graph, [0.7, 0.3])
    styled, (prompts, inputs) = _apply(graph, model, references), _prompts(graph, model)
    _score(graph, _sample(graph, model, styled, inputs), references, prompts)
    return graph


def poster_pipeline() -> Graph:
    graph, model = _start(
        "## The poster's pipeline\n\nA photo, a voice memo, a track and the weather become one prompt. Two references "
        "are blended by SLERP and shared with the `paper` preset, and WMS-DINO scores the result.\n\nChoose the five "
        "files and a place. Bypass any source you lack; a recording that you do not choose is left out. The helper "
        "models download on first use.\n\n"
        "Weather data by [Open-Meteo.com](https://open-meteo.com/)."
    )
    photo = graph.add("Sources", "LoadImage", "Photo", image="example.png")
    memo = graph.add("Sources", "LoadAudio", "Voice memo", audio=PLACEHOLDERS[0])
    track = graph.add("Sources", "LoadAudio", "Track", audio=PLACEHOLDERS[1])
    words = {
        "weather": graph.add("Sources", "StyleloomWeather")[0],
        "caption": graph.add("Words", "StyleloomCaption", image=photo[0])[0],
        "speech": graph.add("Words", "StyleloomTranscribe", audio=memo[0])[0],
        "tone": graph.add("Words", "StyleloomVoiceTone", audio=memo[0])[0],
        "music": graph.add("Words", "StyleloomMusicTags", audio=track[0])[0],
    }
    prompt = graph.add("Prompt", "StyleloomComposePrompt", style="medieval painting and cubism painting", **words)
    blend = graph.add("Weights", "StyleloomBlend", references=_references(graph, [0.5, 0.5]), vae=model[2])[0]
    for number, reference in enumerate(graph.of_kind("StyleloomReference"), 1):  # `paper` inverts under a caption
        caption = graph.add(
            "Reference pictures", "StyleloomCaption", f"Caption {number}", image=reference.inputs["image"]
        )
        reference.inputs["caption"] = caption[0]
    styled, (prompts, inputs) = _apply(graph, model, blend, preset="paper"), _prompts(graph, model, prompt[0])
    poster = {"steps": 50, "cfg": 10.0, "sampler_name": "ddim", "scheduler": "ddim_uniform"}
    _score(graph, _sample(graph, model, styled, inputs | poster), blend, prompts)
    return graph


def align_batch() -> Graph:
    graph, model = _start(
        "## One style with no reference\n\nEvery picture takes the style of the first. Describe the style in `style`, "
        "and re-roll prompt 1 until you like it.\n\nWith `only`, keep prompt 1 in the list."
    )
    aligned = graph.add("Style and prompts", "StyleloomAlignBatch", model=model[0])[0]
    _sample(graph, model, aligned, _prompts(graph, model, style="macro photo, 3D game asset")[1])
    return graph


def weight_sweep() -> Graph:
    graph, model = _start(
        "## Weight sweep\n\nChoose two pictures and run once. The sheet shows five weights for separate, linear and "
        "SLERP mixing, all from one seed, with the presence of each style.\n\nKeep the sampler's seed fixed."
    )
    sweep = graph.add("Weights", "StyleloomWeightSweep", references=_references(graph, [1.0, 1.0]))
    styled, (_, inputs) = _apply(graph, model, sweep[0]), _prompts(graph, model, "a lighthouse on a cliff")
    pictures = _sample(graph, model, styled, inputs, save=False)
    score = graph.add("Sample", "StyleloomScore", images=pictures, references=sweep[0])
    sheet = graph.add("Sheet", "StyleloomSweepSheet", images=pictures, sweep=sweep[1], reports=score[1])
    graph.add("Sheet", "SaveImage", "Sheet", images=sheet[0], filename_prefix="styleloom/sweep")
    return graph


def compare() -> Graph:
    graph, model = _start(
        "## Find the best settings\n\nChoose your reference, write two or three of your own prompts, and run once. "
        "The sheet has a column with no style and one for each preset.\n\nSet `vary` to `strength` or any other "
        "setting, and list its `values`. Connect `settings` to Apply or Save Style to use the best."
    )
    references = _references(graph, [1.0])
    prompts, inputs = _prompts(graph, model, "a lighthouse on a cliff\na hot-air balloon")
    given = {"model": model[0], "clip": model[1], "vae": model[2], "references": references, "prompts": prompts[2]}
    compared = graph.add("Compare", "StyleloomCompare", **given, **inputs)
    graph.add("Sheet", "SaveImage", "Sheet", images=compared[1], filename_prefix="styleloom/compare")
    return graph


def moodboard() -> Graph:
    graph = Graph(
        "## A moodboard as a saved style\n\nDrop your pictures on the Moodboard, or name a `folder` in ComfyUI's input "
        "folder. Each has a weight and a switch.\n\nName the style, and run. Load Style then gives it to any "
        "workflow, with its words and your note. The Moodboard can also go straight to Apply."
    )
    board = graph.add("Pictures", "StyleloomMoodboard")
    graph.add("Save", "StyleloomSaveStyle", references=board[0], name="moodboards/my style")
    return graph


def save_style() -> Graph:
    graph = Graph(
        "## Save a style\n\nChoose three pictures and run. Transparent PNGs need no extra wire.\n\nThe style goes to "
        "`models/styleloom_styles` and works with any checkpoint. Press **R**, then open icon-set."
    )
    graph.add(
        "Save",
        "StyleloomSaveStyle",
        references=_references(graph, [1.0, 1.0, 1.0]),
        name="icons",
        words="icon, plain background",
    )
    return graph


def icon_set() -> Graph:
    graph, model = _start(
        "## Icon set from a saved style\n\nRun the save-style template first. Then list your icons under "
        "`name` and `prompt`, or drop a CSV file on the Prompt Set. Each becomes a transparent PNG in "
        "`output/styleloom/icons`."
        "\n\nKeep the seed: a row always gives the same icon, so next month's additions match. To redo one, "
        "press its \u21bb and run; put its name in `only` to spare the rest."
    )
    style = graph.add("Model", "StyleloomLoadStyle", name="icons.safetensors")
    styled = _apply(graph, model, style[0], settings=style[1])
    prompts, inputs = _prompts(graph, model, ICONS, style=style[2])
    pictures = _sample(graph, model, styled, inputs, save=False)
    mask = graph.add("Save", "StyleloomCutOut", images=pictures)[0]
    graph.add("Save", "StyleloomSaveSet", images=pictures, set=prompts[3], mask=mask, folder="styleloom/icons")
    return graph


def storybook() -> Graph:
    graph, model = _start(
        "## Storybook through ControlNet\n\nThe reference may be portrait and the pages landscape. Each page has a "
        "sketch and a line in the Prompt Set, in the same order.\n\nTo redo page 2 alone, press its \u21bb and set "
        "`only` to 2. It keeps its sketch.\n\nThe style is shared; a character's face is not."
    )
    control = _loader(graph, "ControlNetLoader", "controlnet", control_net_name=CANNY)
    styled = _apply(graph, model, _references(graph, [1.0]))
    pages = "a fox leaves her den at dawn\na fox crosses a river"
    prompts, inputs = _prompts(graph, model, pages, style="watercolour", width=1216, height=832)
    first, second = (graph.add("Layout", "LoadImage", f"Sketch {page}", image="example.png")[0] for page in (1, 2))
    edges = graph.add("Layout", "Canny", image=graph.add("Layout", "ImageBatch", image1=first, image2=second)[0])
    guided = graph.add(
        "Layout",
        "ControlNetApplyAdvanced",
        positive=inputs["positive"],
        negative=inputs["negative"],
        control_net=control[0],
        image=edges[0],
        strength=0.7,
    )
    pictures = _sample(graph, model, styled, inputs | {"positive": guided[0], "negative": guided[1]}, save=False)
    graph.add("Sample", "StyleloomSaveSet", images=pictures, set=prompts[3], folder="styleloom/storybook")
    return graph


def flux() -> Graph:
    graph, model = _start(
        "## Flux\n\nThe same nodes as for SDXL; only the checkpoint and the sampler's settings differ. "
        "References may have any size.\n\nIf the style overwhelms the prompt, lower `strength`.",
        FLUX,
    )
    styled = _apply(graph, model, _references(graph, [0.7, 0.3]))
    _sample(graph, model, styled, _prompts(graph, model)[1] | FLUX_SAMPLER)
    return graph


def _picture(graph: Graph, largest: int | None = None) -> Wire:
    picture = graph.add("Your picture", "LoadImage", "Picture", image="example.png")[0]
    if largest is None:
        return picture
    return graph.add(
        "Your picture", "ImageScaleToMaxDimension", image=picture, upscale_method="lanczos", largest_size=largest
    )[0]


def _one_prompt(graph: Graph, model: Model, text: str) -> dict[str, Wire]:
    return {
        name: graph.add("Style and prompts", "CLIPTextEncode", name.capitalize(), clip=model[1], text=words)[0]
        for name, words in (("positive", text), ("negative", ""))
    }


def restyle() -> Graph:
    graph, model = _start(
        "## Restyle a picture\n\nChoose the style under **Reference 1** and yours under **Picture**. Its shapes stay. "
        "Leave `denoise` at 1.\n\nRaise `keep_structure` if details are lost, and `keep_colours` to take only the "
        "brushwork.\n\nFor SD 1.x, SD 2.x and SDXL. For Flux, open restyle-edit."
    )
    references, picture = _references(graph, [1.0]), _picture(graph, 1024)
    restyled = graph.add(
        "Style and prompts", "StyleloomRestyle", model=_apply(graph, model, references), vae=model[2], images=picture
    )
    _sample(graph, model, restyled[0], _one_prompt(graph, model, "") | {"latent_image": restyled[1]})
    return graph


def restyle_edit() -> Graph:
    graph = Graph(
        "## Restyle with an edit model\n\nThe edit model keeps what **Picture** shows, through ReferenceLatent. "
        "Styleloom gives it the style of **Reference 1**.\n\nSay in the prompt what kind of picture it should become. "
        "Flux.2 and Qwen-Image-Edit are wired the same way, with their own loaders."
    )
    network = _loader(graph, "UNETLoader", "diffusion_models", unet_name=KONTEXT)
    encoders = {"clip_name1": "clip_l.safetensors", "clip_name2": "t5xxl_fp8_e4m3fn_scaled.safetensors"}
    clip = _loader(graph, "DualCLIPLoader", "text_encoders", **{k: FLUX_ENCODERS + v for k, v in encoders.items()})
    clip.inputs["type"] = "flux"
    model = (network[0], clip[0], _loader(graph, "VAELoader", "vae", vae_name=FLUX_VAE)[0])
    references = _references(graph, [1.0])
    latent = graph.add("Your picture", "VAEEncode", pixels=_picture(graph, 1024), vae=model[2])[0]
    styled, inputs = _apply(graph, model, references), _one_prompt(graph, model, "Turn this picture into a painting.")
    kept = graph.add("Style and prompts", "ReferenceLatent", conditioning=inputs["positive"], latent=latent)[0]
    _sample(graph, model, styled, inputs | {"positive": kept, "latent_image": latent} | FLUX_SAMPLER)
    return graph


def two_regions() -> Graph:
    graph, model = _start(
        "## Two styles in one picture\n\n**Reference 1** acts where its `region` is white: here the left half, with a "
        "soft edge. **Reference 2** has no region, and fills the rest.\n\nAny mask of any size will do, such as one "
        "painted around the subject. It is stretched over the picture."
    )
    half = graph.add("Region", "SolidMask", "Left half", value=1.0, width=544, height=1024)
    soft = graph.add("Region", "FeatherMask", mask=half[0], right=64)
    canvas = graph.add("Region", "SolidMask", "Whole picture", value=0.0, width=1024, height=1024)
    region = graph.add("Region", "MaskComposite", destination=canvas[0], source=soft[0], operation="add")
    styled = _apply(graph, model, _references(graph, [1.0, 1.0], region=region[0]))
    _sample(graph, model, styled, _prompts(graph, model, "a lighthouse on a cliff\na hot-air balloon")[1])
    return graph


def upscale() -> Graph:
    graph, model = _start(
        "## Upscale in the style\n\nChoose the reference, and under **Picture** a result that you like. Say in the "
        "prompt what it shows.\n\nUp to `denoise` 0.55 the pass keeps the picture's colours and adds only the style's "
        "marks. The same MODEL serves tiled upscalers and detailers."
    )
    references = _references(graph, [1.0])
    larger = graph.add("Your picture", "ImageScaleBy", image=_picture(graph), upscale_method="lanczos", scale_by=1.5)
    latent = graph.add("Your picture", "VAEEncode", pixels=larger[0], vae=model[2])[0]
    styled, inputs = _apply(graph, model, references), _one_prompt(graph, model, "a lighthouse on a cliff")
    _sample(graph, model, styled, inputs | {"latent_image": latent, "denoise": 0.35})
    return graph


def marks_and_colours() -> Graph:
    graph, model = _start(
        "## Brushwork and palette apart\n\n**Reference 1** gives only its marks, and the Palette gives the colours."
        "\n\nFor another picture's colours, chain a Reference with `take` set to colours in the Palette's place. "
        "Bypass the Palette to leave colour to the prompt."
    )
    palette = graph.add("Weights", "StyleloomPalette", references=_references(graph, [1.0], take="marks"))
    _sample(graph, model, _apply(graph, model, palette[0]), _prompts(graph, model)[1])
    return graph


TEMPLATES: dict[str, Callable[[], Graph]] = {
    build.__name__.replace("_", "-"): build
    for build in (
        one_reference,
        several_references,
        poster_pipeline,
        align_batch,
        weight_sweep,
        compare,
        moodboard,
        save_style,
        icon_set,
        storybook,
        flux,
        restyle,
        restyle_edit,
        two_regions,
        upscale,
        marks_and_colours,
    )
}


def paths(name: str) -> tuple[Path, Path]:
    """The workflow and its API twin."""
    return FOLDER / f"{name}.json", FOLDER / "api" / f"{name}.json"


if __name__ == "__main__":
    for name, build in TEMPLATES.items():
        if "--thumbnails" in sys.argv:  # from the screenshots that the browser tests leave
            canvas = Image.open(WORK / "screenshots" / f"{name}.png").convert("RGB").crop((60, 180, 2200, 1180))
            canvas.resize((768, 359), Image.Resampling.LANCZOS).save(FOLDER / f"{name}.jpg", quality=85)
        for path, content in zip(paths(name), (build().workflow(), build().api()), strict=True):
            path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8", newline="\n")
