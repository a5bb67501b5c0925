"""Queues the shipped workflow on a real ComfyUI server, with and without the style."""

import argparse
import json
import shutil
from pathlib import Path

from PIL import Image, ImageOps

from harness.bootstrap import TOY, WORK
from harness.graph import Graph
from harness.rehearsal import on_toy, stock_examples
from harness.server import serve
from harness.studio import as_pixels
from pack.styleloom.pixels import as_image
from pack.styleloom.score import drawing, sheet
from toy.world import scenes

from .templates.jobs import several_references


def _graph(checkpoint: Path | None, names: list[str]) -> Graph:
    graph = several_references() if checkpoint else on_toy(several_references())
    graph.nodes = [node for node in graph.nodes if node.group != "Score"]  # it would download two models
    if checkpoint:
        graph.of_kind("CheckpointLoaderSimple")[0].inputs["ckpt_name"] = checkpoint.name
    for index, node in enumerate(graph.of_kind("LoadImage")):
        node.inputs["image"] = names[index % len(names)]
    return graph


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py demo", description=__doc__)
    parser.add_argument("--ui", action="store_true", help="leave the server running")
    parser.add_argument("--checkpoint", type=Path, help="a real checkpoint in place of the toy")
    parser.add_argument("--reference", type=Path, action="append", default=[], help="your own picture; once or twice")
    options = parser.parse_args()
    for file in (*filter(None, [options.checkpoint]), *options.reference):
        if not file.is_file():
            parser.error(f"{file} is not a file")
    if len(options.reference) > 2:
        parser.error("the demo takes at most two references")
    base, folder = WORK / "demo", options.checkpoint.absolute().parent if options.checkpoint else TOY
    shutil.rmtree(base / "custom_nodes", ignore_errors=True)  # a fresh copy of the pack; pictures made earlier stay
    pictures: list[Image.Image] = [Image.open(file) for file in options.reference] or list(
        map(as_image, scenes(2, seed=12)[1])
    )
    with serve(base, folder) as server:
        names = [
            server.upload(f"reference-{n}.png", ImageOps.exif_transpose(p).convert("RGBA"))
            for n, p in enumerate(pictures, 1)
        ]
        stock_examples(server)
        graph = _graph(options.checkpoint, names)
        (apply,), (prompts,), (saved,) = map(graph.of_kind, ("StyleloomApply", "StyleloomPromptSet", "SaveImage"))
        weights = [node.inputs["weight"] for node in graph.of_kind("StyleloomReference")] if len(names) > 1 else [1.0]
        sections = [sheet.reference_section(list(map(as_pixels, pictures)), [f"weight {w:g}" for w in weights])]
        for title, strength in (("Unstyled", 0.0), ("Styled", 1.0)):
            apply.inputs["strength"] = strength
            results = zip(
                server.pictures(server.run(graph.api())[str(saved.number)]),
                prompts.inputs["prompts"].splitlines(),
                strict=True,
            )
            sections.append(drawing.Section([title], [drawing.Cell(as_pixels(one), [line]) for one, line in results]))
        as_image(drawing.draw(sections, 4)[0]).save(base / "demo.png")
        print(base / "demo.png", flush=True)
        if options.ui:
            server.call("POST", "/userdata/workflows%2Fdemo.json", data=json.dumps(graph.workflow()))
            print(f"ComfyUI is at {server.url}, with 'demo' under Workflows. Ctrl+C stops it.", flush=True)
            try:
                server.process.wait()
            except KeyboardInterrupt:
                return


if __name__ == "__main__":
    main()
