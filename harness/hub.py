"""A loopback server that gives out models as Hugging Face does, or fails as a test tells it to."""

import hashlib
import json
from collections.abc import Callable
from urllib.parse import urlsplit

from .loopback import Loopback, Request

COMMIT = "1" * 40


class Hub(Loopback):
    """`faults` are by file name, or "api" for the listings.

    A fault is a status, "cut" for half of the file, "page" for a web page of its length, or something to call first.
    """

    def __init__(self, repositories: dict[str, dict[str, bytes]]) -> None:
        super().__init__()
        self.repositories = repositories
        self.faults: dict[str, int | str | Callable[[], None]] = {}

    def answer(self, request: Request) -> None:
        path = urlsplit(request.path).path
        owner, name, route, *rest = path.removeprefix("/api/models").strip("/").split("/")
        files = self.repositories[f"{owner}/{name}"]
        fault = self.faults.get(rest[-1] if route == "resolve" else "api")
        if isinstance(fault, int):
            request.reply(fault, b"<html>No</html>")
        elif route == "resolve":
            _send(request, files[rest[-1]], fault)
        elif route == "tree":
            tree = [{"type": "file", "path": file, "size": len(x), "oid": _tag(x)} for file, x in files.items()]
            request.reply(200, json.dumps(tree).encode())
        else:
            about = {"id": f"{owner}/{name}", "sha": COMMIT, "siblings": [{"rfilename": file} for file in files]}
            request.reply(200, json.dumps(about).encode())


def _send(request: Request, content: bytes, fault: str | Callable[[], None] | None) -> None:
    headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{_tag(content)}"', "Content-Length": str(len(content))}
    if fault == "cut":
        content = content[: len(content) // 2]
    elif fault == "page":
        content = b"<!DOCTYPE html>".ljust(len(content))
    elif callable(fault) and request.command == "GET":
        fault()
    request.reply(200, content, headers)


def _tag(content: bytes) -> str:
    return hashlib.sha1(content).hexdigest()
