"""What a figure was measured on."""

import os
import platform

import comfyui_version
import torch


def machine() -> str:
    device = (
        torch.cuda.get_device_name() if torch.cuda.is_available() else f"{os.cpu_count()} {platform.machine()} cores"
    )
    return f"ComfyUI {comfyui_version.__version__}, torch {torch.__version__}, {device}"
