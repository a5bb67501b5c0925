"""A workflow with the command's settings put in, and from it a self-contained job for each chunk."""

import argparse
import copy
import hashlib
import json
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from styleloom.graph import Graph, is_link, upstream
from styleloom.sets import table
from styleloom.sets.items import Item
from styleloom.sets.lines import Row

DEFAULT = Path(__file__).parents[1] / "workflows" / "api" / "several-references.json"
UPLOADS = "styleloom"  # a folder in each server's input folder
SAVING = "styleloom-save"  # the id of the node that saves a chunk
SOURCES = ("StyleloomReference", "StyleloomMoodboard", "StyleloomLoadStyle")
SAVERS = ("SaveImage", "StyleloomSaveSet")
# These give a picture for each line, or several for one, and a chunk has only some of the lines.
UNCHUNKABLE = ("ImageBatch", "BatchImagesNode", "LatentBatch", "RepeatLatentBatch", "StyleloomWeightSweep")


class Workflow:
    """`uploads` are the files that a server needs, named by their content. `digest` stands for all but the prompts."""

    def __init__(self, options: argparse.Namespace, rows: Sequence[Row]) -> None:
        self._name, self._graph, self._rows = options.workflow.name, _read(options.workflow), rows
        self.uploads: dict[str, bytes] = {}
        if found := self._of(*UNCHUNKABLE):
            kind = self._graph[next(iter(found))]["class_type"]
            raise ValueError(f"{self._name} has a {kind} node, so it cannot be drawn in chunks. Queue it in ComfyUI.")
        (self._set, _), (_, saver) = self._one("StyleloomPromptSet"), self._one(*SAVERS)
        self._put_style(options)
        self._put_settings(options)
        pictures = {name: saver[name] for name in ("images", "mask") if name in saver}
        self._graph[SAVING] = {"class_type": "StyleloomSaveSet", "inputs": pictures | {"set": [self._set, 3]}}
        self.digest = hashlib.sha256(
            json.dumps(_leading_to(self._graph, [SAVING]), sort_keys=True).encode()
        ).hexdigest()
        self.score = None if options.no_score else next(iter(self._of("StyleloomScore")), None)
        self._graph = _leading_to(self._graph, [SAVING, *filter(None, [self.score])])
        self._is_led = bool(self._of("StyleloomAlignBatch"))
        self._twins: dict[tuple[str, str], list[int]] = {}
        for number, row in enumerate(rows, 1):
            self._twins.setdefault((row.name, row.text), []).append(number)

    def job(self, chunk: Sequence[Item]) -> tuple[Graph, list[int]]:
        """The graph, and where each item of the chunk is among its pictures."""
        drawn = sorted({item.number for item in chunk} | ({1} if self._is_led else set()))
        # Equal lines take their noise from how many stand before them, so those come along, undrawn.
        kinds = {(self._rows[number - 1].name, self._rows[number - 1].text) for number in drawn}
        listed = sorted(number for kind in kinds for number in self._twins[kind] if number <= drawn[-1])
        graph = copy.deepcopy(self._graph)
        graph[self._set]["inputs"] |= {
            "prompts": table.written(self._rows[number - 1] for number in listed),
            "only": ", ".join(f"#{listed.index(number) + 1}" for number in drawn),
        }
        graph[SAVING]["inputs"]["folder"] = f"styleloom/jobs/{uuid.uuid4().hex}"
        return graph, [drawn.index(item.number) for item in chunk]

    def _put_settings(self, options: argparse.Namespace) -> None:
        prompt_set = self._graph[self._set]["inputs"]
        prompt_set |= {"prompts": "", "only": "", "reroll": "", "file": ""}
        if options.size:
            prompt_set["width"], prompt_set["height"] = options.size
        if options.words is not None:
            prompt_set["style"] = options.words
        if options.checkpoint:
            loader = "UNETLoader" if self._of("UNETLoader") else "CheckpointLoaderSimple"
            self._one(loader)[1]["unet_name" if loader == "UNETLoader" else "ckpt_name"] = options.checkpoint
        if options.seed is not None:
            for node in self._graph.values():
                node["inputs"] |= dict.fromkeys({"seed", "noise_seed"} & set(node["inputs"]), options.seed)

    def _put_style(self, options: argparse.Namespace) -> None:
        """Into the workflow's own references if it has as many, so that their regions and captions stay."""
        own, given = (
            list(self._of("StyleloomReference").values()),
            list(zip(options.pictures, options.weights, strict=True)),
        )
        if not given and not options.style:
            if options.workflow == DEFAULT:
                raise ValueError("Name one or more reference pictures, or a saved style with --style.")
            return
        if not (sources := self._of(*SOURCES)):
            raise ValueError(f"{self._name} takes no references. Give none, or another --workflow.")
        if not options.style and len(given) == len(own) == len(sources):
            loaders = [self._graph[inputs["image"][0]] for inputs in own]
            if all(loader["class_type"] == "LoadImage" for loader in loaders):
                for inputs, loader, (file, weight) in zip(own, loaders, given, strict=True):
                    inputs["weight"], loader["inputs"]["image"] = weight, self._upload(file)
                return
        self._replace_style(sources, options.style, given)

    def _replace_style(self, old: Graph, style: Path | None, given: Sequence[tuple[Path, float]]) -> None:
        chain: dict[str, Any] = {}
        if style:
            saved = self._add("StyleloomLoadStyle", name=f"{self._upload(style)} [input]", weight=1.0)
            chain = {"references": [saved, 0]}
        for file, weight in given:
            picture = [self._add("LoadImage", image=self._upload(file)), 0]
            usual = {"caption": "", "famous": False}
            chain = {"references": [self._add("StyleloomReference", image=picture, weight=weight, **usual | chain), 0]}
        for inputs in (node["inputs"] for node in self._graph.values()):
            for name in [name for name, wire in inputs.items() if is_link(wire) and wire[0] in old]:
                if inputs.pop(name)[1] == 0:  # the other outputs are a saved style's settings and words
                    inputs[name] = chain["references"]
        prompt_set = self._graph[self._set]["inputs"]
        prompt_set["style"] = prompt_set.get("style") or ([saved, 2] if style else "")
        if style:
            for inputs in self._of("StyleloomApply").values():
                inputs.setdefault("settings", [saved, 1])

    def _upload(self, file: Path) -> str:
        content = file.read_bytes()
        name = hashlib.sha256(content).hexdigest()[:32] + file.suffix.lower()
        self.uploads[name] = content
        return f"{UPLOADS}/{name}"

    def _add(self, kind: str, **inputs: Any) -> str:
        self._graph[node := f"styleloom-{len(self._graph)}"] = {"class_type": kind, "inputs": inputs}
        return node

    def _of(self, *kinds: str) -> Graph:
        """The inputs of each node of these kinds."""
        return {node: entry["inputs"] for node, entry in self._graph.items() if entry["class_type"] in kinds}

    def _one(self, *kinds: str) -> tuple[str, dict[str, Any]]:
        if len(found := self._of(*kinds)) != 1:
            raise ValueError(f"{self._name} has {len(found)} {' or '.join(kinds)} nodes, and this command needs one.")
        return next(iter(found.items()))


def _read(path: Path) -> Graph:
    try:
        graph = json.loads(path.read_bytes())
        return {node: {"class_type": one["class_type"], "inputs": dict(one["inputs"])} for node, one in graph.items()}
    except (ValueError, TypeError, KeyError, AttributeError):
        raise ValueError(
            f"{path.name} is not a workflow in API format. Take one from workflows/api, or use Export (API) in ComfyUI."
        ) from None


def _leading_to(graph: Graph, ends: list[str]) -> Graph:
    return {node: graph[node] for end in ends for node in upstream(graph, [end, 0], lambda *_: True) if node in graph}
