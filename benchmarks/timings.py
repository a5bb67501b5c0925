"""Every node at a usual size and at ten times that: called alone, and as a job in a real server's queue."""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy.io import wavfile

from harness import rehearsal, small_models
from harness.awkward_files import saved as saved_as
from harness.bootstrap import ROOT
from harness.graph import Graph, Node, Wire
from harness.open_meteo import OpenMeteo
from harness.server import Server, serve
from harness.session import BASE, NODES, run, start

from .bare import BARE, DINO, WHISPER
from .memos import OTHER_SOURCES, memos
from .report import Table

Add = Callable[..., Node]


def pictures(add: Add, count: int, take: int) -> Wire:
    plain = add("EmptyImage", width=256, height=256, batch_size=count, color=0x808080)
    return add("ImageAddNoise", image=plain[0], seed=take, strength=0.2)[0]


def large(add: Add, count: int, take: int) -> Wire:
    return add("ImageScaleBy", image=pictures(add, count, take), upscale_method="bilinear", scale_by=4.0)[0]


def chain(add: Add, count: int, take: int) -> Wire:
    return add("StyleloomReference", image=pictures(add, count, take))[0]


def checkpoint(add: Add) -> Node:
    return add("CheckpointLoaderSimple", ckpt_name="toy.safetensors")


def prompts(add: Add, count: int, take: int) -> Node:
    lines = "\n".join(f"a star {take} {number}" for number in range(count))
    return add("StyleloomPromptSet", clip=checkpoint(add)[1], prompts=lines, width=128, height=128)


def sample(add: Add, model: Wire, count: int, take: int) -> Node:
    rows, negative = prompts(add, count, take), add("CLIPTextEncode", clip=checkpoint(add)[1], text="")
    return add("KSampler", model=model, positive=rows[0], negative=negative[0], latent_image=rows[1], steps=4, cfg=3.0)


def apply_node(add: Add, references: Wire, flux: bool = False) -> Node:
    toy = checkpoint(add)
    model = add("UNETLoader", unet_name="toy-flux.safetensors") if flux else toy
    return add("StyleloomApply", model=model[0], clip=toy[1], vae=toy[2], references=references)


def applied(add: Add, count: int, take: int, flux: bool = False) -> Wire:
    return apply_node(add, chain(add, count, take), flux)[0]


def in_regions(add: Add) -> Wire:
    region = add("FeatherMask", mask=add("SolidMask")[0], right=512)[0]
    return apply_node(
        add, add("StyleloomReference", image=pictures(add, 1, 1), region=region, references=chain(add, 1, 0))[0]
    )[0]


def recoloured(add: Add, scale: int, take: int) -> Node:
    photos = large(add, scale, take)
    return apply_node(
        add, add("StyleloomPalette", references=add("StyleloomReference", image=photos, take="marks")[0])[0]
    )


def restyled(add: Add, scale: int, take: int) -> Node:
    small = add("ImageScaleBy", image=pictures(add, scale, take + 7), scale_by=0.5)[0]
    restyle = add("StyleloomRestyle", model=applied(add, 1, 0), vae=checkpoint(add)[2], images=small)
    node = sample(add, restyle[0], 1, take)
    node.inputs["latent_image"] = restyle[1]
    return node


def listen(node: str, model: Callable[[], str], add: Add, scale: int, take: int) -> Node:
    # Trailing spaces change nothing, but keep the server from answering out of its cache.
    return add(node, audio=add("LoadAudio", audio=f"speech-{scale}.wav")[0], model=model() + " " * take)


def sweep_sheet(add: Add, scale: int, take: int) -> Node:
    sweep = add("StyleloomWeightSweep", references=chain(add, 2, take), steps=2 * scale)
    cells = add("RebatchImages", images=pictures(add, 6 * scale, take), batch_size=1)
    return add("StyleloomSweepSheet", images=cells[0], sweep=sweep[1])


def compared(add: Add, scale: int, take: int) -> Node:
    toy, rows = checkpoint(add), prompts(add, scale, take)
    model = {"model": toy[0], "clip": toy[1], "vae": toy[2], "references": chain(add, 1, 0)}
    sampling = {"positive": rows[0], "negative": rows[0], "latent_image": rows[1], "steps": 4}
    return add("StyleloomCompare", **model, **sampling, values="auto, balanced", score_model=DINO, text_model="")


def photographs(server: Server) -> None:
    """Folders of 12-megapixel JPEGs, for each take its own, since the Moodboard keeps what it has read."""
    photo = saved_as(Image.effect_noise((500, 375), 60).convert("RGB").resize((4000, 3000)), "JPEG", quality=90)
    for base, (take, count) in itertools.product((BASE, server.base), enumerate((4, 4, 40))):
        (folder := base / "input" / f"photographs-{take}").mkdir(exist_ok=True)
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes(photo)


def saved(add: Add, scale: int, take: int) -> Node:
    return add("StyleloomSaveStyle", references=chain(add, 2 * scale, take), name=f"timing-{scale}", overwrite=True)


# Each builds a graph from the scale (1 or 10) and the number of the take, and returns the node to time.
CASES: dict[str, Callable[[Add, int, int], Node]] = {
    "Reference, 5 megapixels": lambda add, s, t: add(
        "StyleloomReference",
        image=add("EmptyImage", width=round(2736 * s**0.5), height=round(1824 * s**0.5))[0],
        weight=1.0 + t,
    ),
    "Moodboard, 4 photos of 12 megapixels": lambda add, s, t: add("StyleloomMoodboard", folder=f"photographs-{t}"),
    "Blend, 2 references": lambda add, s, t: add(
        "StyleloomBlend", references=chain(add, 2 * s, t), vae=checkpoint(add)[2]
    ),
    "Apply and KSampler, 1 new reference": lambda add, s, t: sample(add, applied(add, s, t), 1, t),
    "Apply and KSampler, 2 prompts": lambda add, s, t: sample(add, applied(add, 1, 0), 2 * s, t),
    "Flux: Apply and KSampler, 2 new references": lambda add, s, t: sample(add, applied(add, 2 * s, t, True), 1, t),
    "Flux: Apply and KSampler, 2 prompts": lambda add, s, t: sample(add, applied(add, 2, 0, True), 2 * s, t),
    "Restyle and KSampler, 1 picture": restyled,
    "Two regions and KSampler, 2 prompts": lambda add, s, t: sample(add, in_regions(add), 2 * s, t),
    "Apply with marks and a Palette, 1 reference": recoloured,
    "Align Batch and KSampler, 2 prompts": lambda add, s, t: sample(
        add, add("StyleloomAlignBatch", model=checkpoint(add)[0])[0], 2 * s, t
    ),
    "Settings": lambda add, s, t: add("StyleloomSettings", shift=s / 10 + t),
    "Adjust": lambda add, s, t: add("StyleloomAdjust", value=str(s / 10 + t / 10)),
    "Prompt Set, 4 prompts": lambda add, s, t: prompts(add, 4 * s, t + 10 * s),
    "Cut Out, 4 pictures of 1 megapixel": lambda add, s, t: add("StyleloomCutOut", images=large(add, 4 * s, t)),
    "Save Set, 4 pictures of 1 megapixel": lambda add, s, t: add(
        "StyleloomSaveSet", images=large(add, 4 * s, t), set=prompts(add, 4 * s, t)[3]
    ),
    "Caption, 1 picture": lambda add, s, t: add("StyleloomCaption", image=pictures(add, s, t)),
    "Transcribe, 30 s": partial(listen, "StyleloomTranscribe", lambda: WHISPER),
    "Music Tags, 30 s": partial(listen, "StyleloomMusicTags", small_models.clap),
    "Voice Tone, 30 s": partial(listen, "StyleloomVoiceTone", partial(small_models.tone, full_size=True)),
    "Weather, loopback": lambda add, s, t: add("StyleloomWeather", refresh_minutes=s + t),
    "Compose Prompt, 500 words": lambda add, s, t: add(
        "StyleloomComposePrompt", speech=" ".join(one.memo for one in memos("aside")[t : t + 12 * s]), **OTHER_SOURCES
    ),
    "Score, 8 pictures": lambda add, s, t: add(
        "StyleloomScore", images=pictures(add, 8 * s, t + 5), references=chain(add, 2, 0), model=DINO
    ),
    "Weight Sweep, 2 steps": lambda add, s, t: add("StyleloomWeightSweep", references=chain(add, 2, t), steps=2 * s),
    "Sweep Sheet, 6 cells": sweep_sheet,
    "Compare, 1 prompt at 2 presets": compared,
    "Save Style, 2 references": saved,
    "Load Style, 2 references": lambda add, s, t: add("StyleloomLoadStyle", name=f"timing-{s}", weight=1.0 + t),
}


def seconds(work: Callable[[], Any]) -> float:
    began = time.perf_counter()
    with torch.inference_mode():
        work()
    return time.perf_counter() - began


def inputs_of(node: Node, known: dict[str, Any]) -> dict[str, Any]:
    """Runs the nodes before this one, each distinct one once, as the host's cache does."""

    def signature(given: Any) -> Any:
        return (
            (given.node.kind, given.slot, [signature(x) for x in given.node.inputs.values()])
            if isinstance(given, Wire)
            else given
        )

    def value(given: Any) -> Any:
        if not isinstance(given, Wire):
            return given
        if (key := repr(signature(given.node[0]))) not in known:
            known[key] = run(given.node.kind, **inputs_of(given.node, known))
        return known[key][given.slot]

    return {name: value(given) for name, given in node.inputs.items()}


def measure(
    server: Server, build: Callable[[Add, int, int], Node], scale: int, take: int, known: dict[str, Any]
) -> dict[str, float]:
    graph = Graph("")
    node = build(partial(graph.add, ""), scale, take)
    if NODES[node.kind].RETURN_TYPES:
        graph.add("", "PreviewAny", source=node[0])
    inputs = inputs_of(node, known)
    found = {"alone": seconds(partial(run, node.kind, **inputs)), "queue": seconds(partial(server.run, graph.api()))}
    return found | ({"bare": seconds(BARE[node.kind](inputs))} if node.kind in BARE else {})


def stock_speech(server: Server) -> None:
    (BASE / "input" / "line.flac").write_bytes((ROOT / "tests" / "data" / "lighthouse.flac").read_bytes())
    (line,) = run("LoadAudio", audio="line.flac")
    for scale in (1, 10):
        samples = np.resize(
            np.pad(line["waveform"][0, 0].numpy(), (0, 3 * line["sample_rate"])), 30 * scale * line["sample_rate"]
        )
        wavfile.write(content := BytesIO(), line["sample_rate"], samples)
        (BASE / "input" / server.upload(f"speech-{scale}.wav", content.getvalue())).write_bytes(content.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the cases that start with one of these")
    names = tuple(parser.parse_args().names or [""])
    print(f"Importing the pack took {start():.3f} s.")
    table = Table("Seconds, with models loaded")
    with tempfile.TemporaryDirectory() as folder, OpenMeteo() as weather:
        os.environ["STYLELOOM_WEATHER_URL"] = weather.url
        with serve(Path(folder)) as server:
            rehearsal.stock(server)
            stock_speech(server)
            photographs(server)
            for name, build in CASES.items():
                if not name.startswith(names):
                    continue
                known: dict[str, Any] = {}
                _, usual, tenfold = (measure(server, build, *size, known) for size in ((1, 0), (1, 1), (10, 2)))
                times = {
                    f"{way}{size}": found[way]
                    for way in ("alone", "queue")
                    for size, found in (("", usual), (" x10", tenfold))
                }
                gaps = " / ".join(
                    f"{found['alone'] / found['bare']:.2f}" for found in (usual, tenfold) if "bare" in found
                )
                table.add({"node, usual size": name} | times | {"alone over bare library": gaps})


if __name__ == "__main__":
    main()
