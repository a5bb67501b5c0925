"""The batch command: a set of prompts, drawn in chunks by any number of ComfyUI servers."""
