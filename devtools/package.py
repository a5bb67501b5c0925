"""`dev.py package`: the Registry's archive, checked and packed by comfy-cli itself from the files that git tracks."""

import os
import subprocess
import sys
from pathlib import Path

from harness.bootstrap import ROOT, WORK, prepare_tool

COMFY_CLI = "comfy-cli==1.23.0"  # in an environment of its own, since it pins packages that the host has too


def build(target: Path) -> Path:
    if not (ROOT / ".git").exists():
        sys.exit("This is no git clone, and comfy-cli would pack every file in it.")
    command = [prepare_tool(COMFY_CLI), "-m", "comfy_cli", "--skip-prompt", "node"]
    (home := WORK / "comfy-cli-home").mkdir(exist_ok=True)
    private = dict.fromkeys(("HOME", "USERPROFILE"), str(home)) | {"DO_NOT_TRACK": "1", "PYTHONPATH": ""}
    for task in ("validate", "pack"):
        subprocess.run([*command, task], cwd=ROOT, env=os.environ | private, check=True)
    target.write_bytes((packed := ROOT / "node.zip").read_bytes())
    packed.unlink()
    return target


if __name__ == "__main__":
    print(build(WORK / "styleloom.zip"))
