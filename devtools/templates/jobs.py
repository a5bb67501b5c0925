"""A template for each job that the pack does."""

from harness.graph import Graph
from pack.styleloom.host.queueing import PLACEHOLDERS

from .parts import (
    FLUX_ENCODERS,
    FLUX_SAMPLER,
    FLUX_VAE,
    add_apply,
    add_loader,
    add_one_prompt,
    add_picture,
    add_prompts,
    add_references,
    add_sampler,
    add_score,
    start,
)

CANNY = "stabilityai/control-lora/resolve/main/control-LoRAs-rank256/control-lora-canny-rank256.safetensors"
KONTEXT = "Comfy-Org/flux1-kontext-dev_ComfyUI/resolve/main/split_files/diffusion_models/flux1-dev-kontext_fp8_scaled.safetensors"  # noqa: E501
ICONS = """name, prompt
home, a house
search, a magnifying glass
mail, an envelope
settings, a gear
photo, a camera
cart, a shopping cart"""


def one_reference() -> Graph:
    graph, model = start(
        "## One reference\n\n1. Choose your picture under **Reference 1**.\n2. Write a prompt on each line of the "
        "Prompt Set. A few words in `style` help.\n3. Run.\n\nIf the pictures take too much of the reference's "
        "brightness, lower `colour` on Apply."
    )
    add_sampler(graph, model, add_apply(graph, model, add_references(graph, [1.0])), add_prompts(graph, model)[1])
    return graph


def several_references() -> Graph:
    graph, model = start(
        "## Several weighted references\n\nChoose two pictures. Weights are proportions, and each node shows its "
        "share. For more, chain a Styleloom Moodboard.\n\nThe score tells how much of each style "
        "arrived, and whether a picture merely copied a reference."
    )
    references = add_references(graph, [0.7, 0.3])
    styled, (prompts, inputs) = add_apply(graph, model, references), add_prompts(graph, model)
    add_score(graph, add_sampler(graph, model, styled, inputs), references, prompts)
    return graph


def poster_pipeline() -> Graph:
    graph, model = start(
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
    blend = graph.add("Weights", "StyleloomBlend", references=add_references(graph, [0.5, 0.5]), vae=model[2])[0]
    for number, reference in enumerate(graph.of_kind("StyleloomReference"), 1):  # `paper` inverts under a caption
        caption = graph.add(
            "Reference pictures", "StyleloomCaption", f"Caption {number}", image=reference.inputs["image"]
        )
        reference.inputs["caption"] = caption[0]
    styled, (prompts, inputs) = add_apply(graph, model, blend, preset="paper"), add_prompts(graph, model, prompt[0])
    poster = {"steps": 50, "cfg": 10.0, "sampler_name": "ddim", "scheduler": "ddim_uniform"}
    add_score(graph, add_sampler(graph, model, styled, inputs | poster), blend, prompts)
    return graph


def align_batch() -> Graph:
    graph, model = start(
        "## One style with no reference\n\nEvery picture takes the style of the first. Describe the style in `style`, "
        "and re-roll prompt 1 until you like it.\n\nWith `only`, keep prompt 1 in the list."
    )
    aligned = graph.add("Style and prompts", "StyleloomAlignBatch", model=model[0])[0]
    add_sampler(graph, model, aligned, add_prompts(graph, model, style="macro photo, 3D game asset")[1])
    return graph


def weight_sweep() -> Graph:
    graph, model = start(
        "## Weight sweep\n\nChoose two pictures and run once. The sheet shows five weights for separate, linear and "
        "SLERP mixing, all from one seed, with the presence of each style.\n\nKeep the sampler's seed fixed."
    )
    sweep = graph.add("Weights", "StyleloomWeightSweep", references=add_references(graph, [1.0, 1.0]))
    styled, (_, inputs) = add_apply(graph, model, sweep[0]), add_prompts(graph, model, "a lighthouse on a cliff")
    pictures = add_sampler(graph, model, styled, inputs, save=False)
    score = graph.add("Sample", "StyleloomScore", images=pictures, references=sweep[0])
    sheet = graph.add("Sheet", "StyleloomSweepSheet", images=pictures, sweep=sweep[1], reports=score[1])
    graph.add("Sheet", "SaveImage", "Sheet", images=sheet[0], filename_prefix="styleloom/sweep")
    return graph


def compare() -> Graph:
    graph, model = start(
        "## Find the best settings\n\nChoose your reference, write two or three of your own prompts, and run once. "
        "The sheet has a column with no style and one for each preset.\n\nSet `vary` to `strength` or any other "
        "setting, and list its `values`. Connect `settings` to Apply or Save Style to use the best."
    )
    references = add_references(graph, [1.0])
    prompts, inputs = add_prompts(graph, model, "a lighthouse on a cliff\na hot-air balloon")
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
        references=add_references(graph, [1.0, 1.0, 1.0]),
        name="icons",
        words="icon, plain background",
    )
    return graph


def icon_set() -> Graph:
    graph, model = start(
        "## Icon set from a saved style\n\nRun the save-style template first. Then list your icons under "
        "`name` and `prompt`, or drop a CSV file on the Prompt Set. Each becomes a transparent PNG in "
        "`output/styleloom/icons`."
        "\n\nKeep the seed: a row always gives the same icon, so next month's additions match. To redo one, "
        "press its \u21bb and run; put its name in `only` to spare the rest."
    )
    style = graph.add("Model", "StyleloomLoadStyle", name="icons.safetensors")
    styled = add_apply(graph, model, style[0], settings=style[1])
    prompts, inputs = add_prompts(graph, model, ICONS, style=style[2])
    pictures = add_sampler(graph, model, styled, inputs, save=False)
    mask = graph.add("Save", "StyleloomCutOut", images=pictures)[0]
    graph.add("Save", "StyleloomSaveSet", images=pictures, set=prompts[3], mask=mask, folder="styleloom/icons")
    return graph


def storybook() -> Graph:
    graph, model = start(
        "## Storybook through ControlNet\n\nPut a sketch for each page in the folder `input/sketches`, and write a "
        "line for each in the Prompt Set. They pair in order, or by name if you give a table.\n\nTo redo page 2 alone, "
        "press its \u21bb and set `only` to 2.\n\nThe style is shared; a character's face is not."
    )
    control = add_loader(graph, "ControlNetLoader", "controlnet", control_net_name=CANNY)
    styled = add_apply(graph, model, add_references(graph, [1.0]))
    pages = "a fox leaves her den at dawn\na fox crosses a river"
    prompts, inputs = add_prompts(graph, model, pages, style="watercolour", width=1216, height=832)
    edges = graph.add("Layout", "Canny", image=graph.add("Layout", "StyleloomLoadSet", set=prompts[3])[0])
    guided = graph.add(
        "Layout",
        "ControlNetApplyAdvanced",
        positive=inputs["positive"],
        negative=inputs["negative"],
        control_net=control[0],
        image=edges[0],
        strength=0.7,
    )
    pictures = add_sampler(graph, model, styled, inputs | {"positive": guided[0], "negative": guided[1]}, save=False)
    graph.add("Sample", "StyleloomSaveSet", images=pictures, set=prompts[3], folder="styleloom/storybook")
    return graph


def restyle() -> Graph:
    graph, model = start(
        "## Restyle a picture\n\nChoose the style under **Reference 1** and yours under **Picture**. Its shapes stay. "
        "Leave `denoise` at 1.\n\nRaise `keep_structure` if details are lost, and `keep_colours` to take only the "
        "brushwork.\n\nFor SD 1.x, SD 2.x and SDXL. For Flux, open restyle-edit."
    )
    references, picture = add_references(graph, [1.0]), add_picture(graph, 1024)
    restyled = graph.add(
        "Style and prompts", "StyleloomRestyle", model=add_apply(graph, model, references), vae=model[2], images=picture
    )
    add_sampler(graph, model, restyled[0], add_one_prompt(graph, model, "") | {"latent_image": restyled[1]})
    return graph


def restyle_edit() -> Graph:
    graph = Graph(
        "## Restyle with an edit model\n\nThe edit model keeps what **Picture** shows, through ReferenceLatent. "
        "Styleloom gives it the style of **Reference 1**.\n\nSay in the prompt what kind of picture it should become. "
        "Flux.2 and Qwen-Image-Edit are wired the same way, with their own loaders."
    )
    network = add_loader(graph, "UNETLoader", "diffusion_models", unet_name=KONTEXT)
    encoders = {"clip_name1": "clip_l.safetensors", "clip_name2": "t5xxl_fp8_e4m3fn_scaled.safetensors"}
    clip = add_loader(graph, "DualCLIPLoader", "text_encoders", **{k: FLUX_ENCODERS + v for k, v in encoders.items()})
    clip.inputs["type"] = "flux"
    model = (network[0], clip[0], add_loader(graph, "VAELoader", "vae", vae_name=FLUX_VAE)[0])
    references = add_references(graph, [1.0])
    latent = graph.add("Your picture", "VAEEncode", pixels=add_picture(graph, 1024), vae=model[2])[0]
    styled, inputs = (
        add_apply(graph, model, references),
        add_one_prompt(graph, model, "Turn this picture into a painting."),
    )
    kept = graph.add("Style and prompts", "ReferenceLatent", conditioning=inputs["positive"], latent=latent)[0]
    add_sampler(graph, model, styled, inputs | {"positive": kept, "latent_image": latent} | FLUX_SAMPLER)
    return graph


def two_regions() -> Graph:
    graph, model = start(
        "## Two styles in one picture\n\n**Reference 1** acts where its `region` is white: here the left half, with a "
        "soft edge. **Reference 2** has no region, and fills the rest.\n\nAny mask of any size will do, such as one "
        "painted around the subject. It is stretched over the picture."
    )
    half = graph.add("Region", "SolidMask", "Left half", value=1.0, width=544, height=1024)
    soft = graph.add("Region", "FeatherMask", mask=half[0], right=64)
    canvas = graph.add("Region", "SolidMask", "Whole picture", value=0.0, width=1024, height=1024)
    region = graph.add("Region", "MaskComposite", destination=canvas[0], source=soft[0], operation="add")
    styled = add_apply(graph, model, add_references(graph, [1.0, 1.0], region=region[0]))
    add_sampler(graph, model, styled, add_prompts(graph, model, "a lighthouse on a cliff\na hot-air balloon")[1])
    return graph


def upscale() -> Graph:
    graph, model = start(
        "## Upscale in the style\n\nChoose the reference, and under **Picture** a result that you like. Say in the "
        "prompt what it shows.\n\nUp to `denoise` 0.55 the pass keeps the picture's colours and adds only the style's "
        "marks. The same MODEL serves tiled upscalers and detailers."
    )
    references = add_references(graph, [1.0])
    larger = graph.add("Your picture", "ImageScaleBy", image=add_picture(graph), upscale_method="lanczos", scale_by=1.5)
    latent = graph.add("Your picture", "VAEEncode", pixels=larger[0], vae=model[2])[0]
    styled, inputs = add_apply(graph, model, references), add_one_prompt(graph, model, "a lighthouse on a cliff")
    add_sampler(graph, model, styled, inputs | {"latent_image": latent, "denoise": 0.35})
    return graph


def marks_and_colours() -> Graph:
    graph, model = start(
        "## Brushwork and palette apart\n\n**Reference 1** gives only its marks, and the Palette gives the colours."
        "\n\nFor another picture's colours, chain a Reference with `take` set to colours in the Palette's place. "
        "Bypass the Palette to leave colour to the prompt."
    )
    palette = graph.add("Weights", "StyleloomPalette", references=add_references(graph, [1.0], take="marks"))
    add_sampler(graph, model, add_apply(graph, model, palette[0]), add_prompts(graph, model)[1])
    return graph


def fine_tuning() -> Graph:
    graph, model = start(
        "## Fine controls\n\n**Settings** is the fast preset, balanced, with its controls laid out. Each **Adjust** "
        "changes one more, and Apply lists the changes after a run.\n\nBypass Settings to adjust Apply's own preset. "
        "The compare template tries several values at once."
    )
    references = add_references(graph, [1.0])
    settings = graph.add("Controls", "StyleloomAdjust", settings=graph.add("Controls", "StyleloomSettings")[0])[0]
    add_sampler(graph, model, add_apply(graph, model, references, settings=settings), add_prompts(graph, model)[1])
    return graph
