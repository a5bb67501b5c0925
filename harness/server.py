"""A real ComfyUI server on loopback, with the pack and the toys installed in a folder of its own."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import requests
import torch
from PIL import Image

from .bootstrap import MODELS, SHIPPED, TOY, copy_entries, environment, find_host

START_SECONDS = 300


class JobError(RuntimeError):
    """The server refused a job, or a node failed."""


@dataclass(frozen=True)
class Server:
    url: str
    base: Path
    process: subprocess.Popen[bytes]

    def call(self, method: str, route: str, **options: Any) -> requests.Response:
        with requests.Session() as http:
            http.trust_env = False  # no proxy for loopback
            return http.request(method, self.url + route, timeout=120, **options)

    def upload(self, name: str, content: Image.Image | bytes) -> str:
        if isinstance(content, Image.Image):
            content.save(buffer := BytesIO(), "PNG")
            content = buffer.getvalue()
        reply = self.call("POST", "/upload/image", files={"image": (name, content)}, data={"overwrite": "true"})
        return reply.json()["name"]

    def queue(self, graph: dict[str, Any]) -> str:
        reply = self.call("POST", "/prompt", json={"prompt": graph})
        if not reply.ok or reply.json()["node_errors"]:  # 200 also comes when only some outputs validate
            raise JobError(reply.text)
        return reply.json()["prompt_id"]

    def wait(self, job: str) -> dict[str, Any]:
        """The job's outputs by node id."""
        while not (history := self.call("GET", f"/history/{job}").json()):
            time.sleep(0.02)
        for event, details in history[job]["status"]["messages"]:
            if event in ("execution_error", "execution_interrupted"):
                raise JobError(details.get("exception_message", "interrupted"))
        return history[job]["outputs"]

    def cached(self, job: str) -> list[str]:
        """The nodes that a finished job did not have to run."""
        return dict(self.call("GET", f"/history/{job}").json()[job]["status"]["messages"])["execution_cached"]["nodes"]

    def run(self, graph: dict[str, Any]) -> dict[str, Any]:
        return self.wait(self.queue(graph))

    def pictures(self, output: dict[str, Any]) -> list[Image.Image]:
        return [Image.open(BytesIO(self.call("GET", "/view", params=entry).content)) for entry in output["images"]]


@contextmanager
def serve(
    base: Path, checkpoints: Path = TOY, options: Sequence[str] = (), variables: dict[str, str] | None = None
) -> Iterator[Server]:
    """Runs a server that writes only under `base`. A pack already in `base/custom_nodes` is used as it is."""
    if not (base / "custom_nodes").exists():
        copy_entries(SHIPPED, base / "custom_nodes" / "styleloom")
    shutil.copy(TOY / "architectures.py", base / "custom_nodes" / "toy_architectures.py")
    (base / "user").mkdir(exist_ok=True)
    paths = base / "model_paths.yaml"
    folders = {"checkpoints": checkpoints, "diffusion_models": TOY, "styleloom": MODELS}
    paths.write_text(json.dumps({"dev": {kind: str(folder) for kind, folder in folders.items()}}))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    host = find_host()
    accelerated = torch.cuda.is_available() or torch.backends.mps.is_available()
    command = [
        *(sys.executable, str(host / "main.py"), "--listen", "127.0.0.1", "--port", str(port), "--disable-api-nodes"),
        *("--base-directory", str(base), "--extra-model-paths-config", str(paths)),
        *("--database-url", f"sqlite:///{(base / 'user' / 'db.sqlite').as_posix()}"),
        *(() if accelerated and not os.environ.get("STYLELOOM_CPU") else ("--cpu", "--use-pytorch-cross-attention")),
        *(("--front-end-root", root) if (root := os.environ.get("STYLELOOM_FRONTEND")) else ()),
        *options,
    ]
    variables = environment(host) | {"PYTHONPATH": ""} | (variables or {})
    with (base / "server.log").open("wb") as log:
        process = subprocess.Popen(command, cwd=base, env=variables, stdout=log, stderr=subprocess.STDOUT)
    try:
        server = Server(f"http://127.0.0.1:{port}", base, process)
        _await_start(server)
        yield server
    finally:
        process.kill()
        process.wait()


def _await_start(server: Server) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.process.poll() is None and time.monotonic() < deadline:
        try:
            server.call("GET", "/system_stats")
            return
        except requests.ConnectionError:
            time.sleep(0.2)
    raise RuntimeError("ComfyUI did not start:\n" + (server.base / "server.log").read_text(errors="replace")[-4000:])
