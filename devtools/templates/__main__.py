"""`dev.py templates [--thumbnails]`: writes each workflow and its API twin."""

import json
import sys

from PIL import Image

from harness.bootstrap import WORK

from . import FOLDER, TEMPLATES, paths

CANVAS = (60, 180, 2200, 1180)  # the part of a browser test's screenshot that the graph is fitted to
THUMBNAIL, QUALITY = (640, 299), 72  # all of them take a fifth of the package

for name, build in TEMPLATES.items():
    if "--thumbnails" in sys.argv:
        canvas = Image.open(WORK / "screenshots" / f"{name}.png").convert("RGB").crop(CANVAS)
        canvas.resize(THUMBNAIL, Image.Resampling.LANCZOS).save(FOLDER / f"{name}.jpg", quality=QUALITY, optimize=True)
    for path, content in zip(paths(name), (build().workflow(), build().api()), strict=True):
        path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8", newline="\n")
