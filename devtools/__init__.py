"""Set-up, demo and test plumbing. Users' ComfyUI never imports it."""
