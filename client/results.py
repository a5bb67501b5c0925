"""The folder of results. A picture is written after its record, and counts as made when both are there."""

import hashlib
import json
from pathlib import Path
from typing import Any

from styleloom.sets import takes
from styleloom.sets.items import Item


class Results:
    """`digest` stands for the style and all other settings. Use it within `takes.locked`."""

    def __init__(self, folder: Path, digest: str) -> None:
        self._folder, self._digest = folder, digest
        paths = (*folder.glob(f"{takes.EARLIER}/*.json"), *folder.glob("*.json"))
        self._records = {_key_in(path): path for path in paths if path.with_suffix(".png").exists()}

    def has(self, item: Item) -> bool:
        """An earlier take that is wanted again comes back."""
        path = self._records.get(key := self._key(item))
        if path is None or _key_in(path) != key:
            return False
        if path.parent != self._folder:
            self.keep(item, path.with_suffix(".png").read_bytes(), json.loads(path.read_bytes()))
            path.unlink()
            path.with_suffix(".png").unlink()
        return True

    def keep(self, item: Item, picture: bytes, record: dict[str, Any]) -> None:
        paths = picture_path, record_path = [self._folder / (item.stem + suffix) for suffix in (".png", ".json")]
        if picture_path.exists():
            takes.set_aside(paths)
        whole = record | {"file": picture_path.name, "item": item.number, "key": self._key(item)}
        takes.write(record_path, json.dumps(whole, indent=1).encode())
        takes.write(picture_path, picture)

    def _key(self, item: Item) -> str:
        return hashlib.sha256(json.dumps([self._digest, item.seed, item.row.negative]).encode()).hexdigest()[:32]


def _key_in(path: Path) -> str | None:
    try:
        return str(json.loads(path.read_bytes())["key"])
    except (OSError, ValueError, KeyError, TypeError):  # another program's file
        return None
