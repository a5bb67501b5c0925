import runpy
import sys

NAMES = ("quality", "controls", "colour", "placing", "speed", "repeat", "poster", "timings", "score", "memos")

if len(sys.argv) < 2 or sys.argv[1] not in NAMES:
    sys.exit(f"Usage: python dev.py bench {{{','.join(NAMES)}}} [--help]")
runpy.run_module(f"benchmarks.{sys.argv.pop(1)}", run_name="__main__")
