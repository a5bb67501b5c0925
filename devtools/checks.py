"""`dev.py test`: lint, layering, types and tests. With arguments, only pytest runs, on those."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness.bootstrap import ROOT, WORK, copy_entries

TYPED = ("__init__.py", "dev.py", "nodes", "styleloom", "harness", "devtools", "benchmarks", "client")
PARALLEL = ["--numprocesses", "2", "--dist", "loadgroup"]  # the toys are too small to keep several threads busy


def main(arguments: list[str]) -> int:
    # mypy needs a package name that is an identifier, and a clone's folder may have any name.
    typed = WORK / "typed" / "pack"
    if not arguments:
        shutil.rmtree(typed, ignore_errors=True)
        copy_entries(TYPED, typed)
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // 2)))
    mypy = ["--config-file", str(ROOT / "pyproject.toml"), "--cache-dir", str(WORK / "cache" / "mypy")]
    steps = [
        (ROOT, ["ruff", "check", "."]),
        (ROOT, ["ruff", "format", "--check", "."]),
        (ROOT, ["lint-imports", "--no-cache"]),
        (typed.parent, ["mypy", *mypy, "pack"]),
        (ROOT, ["pytest", *(arguments or PARALLEL)]),
    ]
    for folder, (tool, *options) in steps[-1:] if arguments else steps:
        print(f"== {tool}", flush=True)
        if status := subprocess.call([Path(sys.executable).with_name(tool), *options], cwd=folder):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
