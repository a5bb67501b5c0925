"""`dev.py package`: the archive that users install."""

import shutil
import tempfile
from pathlib import Path

from harness.bootstrap import SHIPPED, WORK, copy_entries


def build(target: Path) -> Path:
    """`target` has no suffix; the archive's path is returned."""
    with tempfile.TemporaryDirectory() as folder:
        copy_entries(SHIPPED, Path(folder))
        return Path(shutil.make_archive(str(target), "zip", folder))


if __name__ == "__main__":
    print(build(WORK / "styleloom"))
