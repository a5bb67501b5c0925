"""`python -m harness MODULE [ARGUMENTS]` starts ComfyUI in this process, and then runs that module."""

import runpy
import sys

from . import session

session.start()
runpy.run_module(sys.argv.pop(1), run_name="__main__")
