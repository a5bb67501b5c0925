"""Sets up a private Python and a ComfyUI under .dev/, then runs one development task in them.

python dev.py demo [--ui] [--checkpoint FILE] [--reference PICTURE ...]
python dev.py prove --checkpoint FILE --reference PICTURE ... [options]
python dev.py test [pytest arguments]
python dev.py bench NAME [options]
python dev.py templates [--thumbnails]
python dev.py package
python dev.py release
"""

import subprocess
import sys

from harness.bootstrap import ROOT, environment, find_host, prepare_python

TASKS = {
    "demo": ["harness", "devtools.demo"],
    "prove": ["harness", "devtools.prove"],
    "test": ["devtools.checks"],
    "bench": ["harness", "benchmarks"],
    "templates": ["harness", "devtools.templates"],
    "package": ["devtools.package"],
    "release": ["harness", "devtools.release"],
}


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        print(__doc__)
        return 2
    host = find_host()
    command = [str(prepare_python(host)), "-m", *TASKS[sys.argv[1]], *sys.argv[2:]]
    try:
        return subprocess.call(command, env=environment(host) | {"PYTHONPATH": str(ROOT)})
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
