"""Runs the batch command from a clone, with ComfyUI's Python. `--help` lists its options."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from client.command import main

    sys.exit(main())
