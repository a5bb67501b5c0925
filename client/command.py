"""Draws a set of prompts in one style on any number of ComfyUI servers, and saves a named file and a record for each.

    python client/queue_style.py linocut.png gouache.png --weights 70 30 --prompt "a fox" --prompt "a barn"
    python client/queue_style.py --style icons.safetensors --prompts icons.csv --server gpu1:8188 --server gpu2:8188

Run it again to make only what is missing.
"""

import argparse
import asyncio
import math
import re
import sys
from pathlib import Path

import filelock

from styleloom.sets import items, takes

from . import batch
from .results import Results
from .workflow import DEFAULT, Workflow

SERVER = "http://127.0.0.1:8188"
INTERRUPTED = 130  # a shell's status after Ctrl-C


def main() -> int:
    options = _options()
    try:
        rows = (
            items.read_file(options.prompts, "--prompts") if options.prompts else items.read("\n".join(options.prompt))
        )
        prompts = items.prompt_set(rows, only=options.only)
        workflow = Workflow(options, rows)
        with takes.locked(options.out, seconds=0):
            results = Results(options.out, workflow.digest)
            problems = asyncio.run(batch.run(options.server, workflow, prompts.items, results, options.chunk))
    except filelock.Timeout:
        problems = [f"Another run is writing to {options.out}. Wait for it, or give another --out."]
    except (OSError, ValueError) as error:
        problems = [str(error)]
    except KeyboardInterrupt:
        print("Stopped. The same command makes the rest.", file=sys.stderr)
        return INTERRUPTED
    for problem in problems:
        print(problem, file=sys.stderr)
    return int(bool(problems))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add, source = parser.add_argument, parser.add_mutually_exclusive_group(required=True).add_argument
    add("pictures", type=Path, nargs="*", help="the references")
    add("--weights", type=float, nargs="+", help="one for each reference (default: equal)")
    add("--style", type=Path, help="a saved style's file, alone or beside the references")
    source("--prompt", action="append", help="one prompt; may be given several times")
    source("--prompts", type=Path, help="a .txt list, or a .csv table of name, prompt, negative and reroll")
    add("--only", default="", help="just these items, such as '1-100, fox'")
    add("--words", help="added to every prompt (default: the saved style's)")
    add("--checkpoint", help="its name on the servers")
    add("--seed", type=int)
    add("--size", type=_size, help="such as 1024 or 1216x832")
    add("--no-score", action="store_true", help="leave out Styleloom Score")
    add("--server", type=_address, action="append", help=f"may be given several times (default: {SERVER})")
    add("--workflow", type=Path, default=DEFAULT, help="in API format; it gives all that is not set here")
    add("--chunk", type=int, default=16, help="pictures in each job (default: %(default)s)")
    add("--out", type=Path, default=Path("pictures"), help="(default: %(default)s)")
    options = parser.parse_intermixed_args()
    options.server = list(dict.fromkeys(options.server or [SERVER]))
    options.weights = options.weights or [1.0] * len(options.pictures)
    if len(options.weights) != len(options.pictures):
        parser.error(f"--weights has {len(options.weights)} numbers for {len(options.pictures)} references")
    if options.weights and not (all(0 <= one < math.inf for one in options.weights) and any(options.weights)):
        parser.error("--weights must be 0 or more, and not all 0")
    if not 0 < options.chunk < items.MAX_DRAWN:
        parser.error(f"--chunk must be from 1 to {items.MAX_DRAWN - 1}")
    return options


def _size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)(?: ?[x\u00d7*,] ?(\d+))?", text.strip(), re.I)):
        raise argparse.ArgumentTypeError(f"{text!r} is no size. Write 1024, or 1216x832")
    return int(found[1]), int(found[2] or found[1])


def _address(text: str) -> str:
    address = text.strip().partition("#")[0].rstrip("/")  # a browser's address bar has the workflow after a #
    return address if "://" in address else f"http://{address}"
