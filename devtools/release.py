"""`dev.py release`: keeps what this version ships as fixtures, which every later version must load."""

import json
import re
import shutil
from typing import Any

import torch

from harness import studio
from harness.bootstrap import ROOT
from harness.session import NODES, run
from pack.styleloom.style import style_file
from pack.styleloom.style.settings import Settings
from toy.world import scenes

RELEASED = ROOT / "tests" / "data" / "released"


def interface() -> dict[str, Any]:
    """What saved workflows rely on: for each node its inputs in order, their types or choices, and its outputs."""
    nodes: dict[str, Any] = {}
    for name, node in NODES.items():
        if name.startswith("Styleloom"):
            declared = node.INPUT_TYPES()
            inputs = declared.get("required", {}) | declared.get("optional", {})
            listed = {key: [kind, options.get("options", [])] for key, (kind, options) in inputs.items()}
            nodes[name] = {
                "inputs": listed,
                "required": list(declared.get("required", {})),
                "outputs": list(node.RETURN_TYPES),
            }
    nodes["StyleloomLoadStyle"]["inputs"]["name"][1] = []  # the user's files
    return nodes


if __name__ == "__main__":
    (version,) = re.findall(r'^version = "(.+)"', (ROOT / "pyproject.toml").read_text(encoding="utf-8"), re.M)
    shutil.copytree(ROOT / "workflows", RELEASED / version / "workflows", ignore=shutil.ignore_patterns("*.jpg"))
    (RELEASED / version / "interface.json").write_text(json.dumps(interface()) + "\n")
    pictures = scenes(3, seed=12)[1][:, ::8, ::8]
    pair = studio.references(pictures[:2], [3, 1], caption="a boat")
    blend = run("StyleloomBlend", references=pair, vae=studio.toy("unet").vae)[0]
    (chain,) = run(
        "StyleloomReference", image=pictures[2:], mask=torch.ones(1, 32, 32).tril(), famous=True, references=blend
    )
    style_file.write(RELEASED / version / "style.safetensors", style_file.Style(chain, Settings("subtle")), False)
