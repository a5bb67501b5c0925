"""The pieces that templates are put together from. Each adds its nodes to a group, which is a column."""

from collections.abc import Sequence
from typing import Any

from harness.graph import Graph, Node, Wire

SDXL = "stabilityai/stable-diffusion-xl-base-1.0/resolve/main/sd_xl_base_1.0.safetensors"
FLUX = "Comfy-Org/flux1-dev/resolve/main/flux1-dev-fp8.safetensors"
FLUX_ENCODERS = "comfyanonymous/flux_text_encoders/resolve/main/"
FLUX_VAE = "Comfy-Org/Lumina_Image_2.0_Repackaged/resolve/main/split_files/vae/ae.safetensors"
SUBJECTS = "a lighthouse on a cliff\na hot-air balloon\na castle\na scarecrow in a field"
FLUX_SAMPLER = {"steps": 20, "cfg": 1.0, "scheduler": "simple"}

Model = tuple[Wire, Wire, Wire]  # MODEL, CLIP and VAE


def add_loader(graph: Graph, kind: str, directory: str, **addresses: str) -> Node:
    names = {widget: address.rpartition("/")[2] for widget, address in addresses.items()}
    node = graph.add("Model", kind, **names)
    node.downloads = [
        {"name": names[widget], "url": f"https://huggingface.co/{address}", "directory": directory}
        for widget, address in addresses.items()
    ]
    return node


def start(note: str, checkpoint: str = SDXL) -> tuple[Graph, Model]:
    graph = Graph(note)
    loader = add_loader(graph, "CheckpointLoaderSimple", "checkpoints", ckpt_name=checkpoint)
    return graph, (loader[0], loader[1], loader[2])


def add_references(graph: Graph, weights: Sequence[float], **first: Any) -> Wire:
    """`first` are further inputs of the first reference."""
    chain = first
    for number, weight in enumerate(weights, 1):
        picture = graph.add("Reference pictures", "LoadImage", f"Reference {number}", image="example.png")
        chain = {"references": graph.add("Weights", "StyleloomReference", image=picture[0], weight=weight, **chain)[0]}
    return chain["references"]


def add_apply(graph: Graph, model: Model, references: Wire, **controls: Any) -> Wire:
    inputs = {"model": model[0], "clip": model[1], "vae": model[2], "references": references}
    return graph.add("Style and prompts", "StyleloomApply", **inputs, **controls)[0]


def add_prompts(graph: Graph, model: Model, prompts: Any = SUBJECTS, **options: Any) -> tuple[Node, dict[str, Wire]]:
    """The Prompt Set, and the sampler's inputs."""
    positive = graph.add("Style and prompts", "StyleloomPromptSet", clip=model[1], prompts=prompts, **options)
    negative = graph.add("Style and prompts", "CLIPTextEncode", "Negative", clip=model[1], text="")
    return positive, {"positive": positive[0], "negative": negative[0], "latent_image": positive[1]}


def add_sampler(graph: Graph, model: Model, styled: Wire, inputs: dict[str, Any], save: bool = True) -> Wire:
    usual = {"seed": 10, "steps": 25, "cfg": 7.0, "sampler_name": "euler", "scheduler": "normal"}
    latent = graph.add("Sample", "KSampler", model=styled, **usual | inputs)
    pictures = graph.add("Sample", "VAEDecode", samples=latent[0], vae=model[2])[0]
    if save:
        graph.add("Sample", "SaveImage", "Pictures", images=pictures, filename_prefix="styleloom/picture")
    return pictures


def add_score(graph: Graph, pictures: Wire, references: Wire, prompts: Node) -> None:
    score = graph.add("Score", "StyleloomScore", images=pictures, references=references, prompts=prompts[2])
    graph.add("Score", "PreviewImage", "Sheet", images=score[2])


def add_picture(graph: Graph, largest: int | None = None) -> Wire:
    picture = graph.add("Your picture", "LoadImage", "Picture", image="example.png")[0]
    if largest is None:
        return picture
    return graph.add(
        "Your picture", "ImageScaleToMaxDimension", image=picture, upscale_method="lanczos", largest_size=largest
    )[0]


def add_one_prompt(graph: Graph, model: Model, text: str) -> dict[str, Wire]:
    return {
        name: graph.add("Style and prompts", "CLIPTextEncode", name.capitalize(), clip=model[1], text=words)[0]
        for name, words in (("positive", text), ("negative", ""))
    }
