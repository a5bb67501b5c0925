"""A real ComfyUI to work against: in this process, as a server, and in a browser. Importing starts nothing.

A module that imports `comfy` or `pack` needs `session.start()` first; `python -m harness MODULE` does that.
"""
