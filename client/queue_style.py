"""Styles a set of prompts through ComfyUI's HTTP API, and saves the pictures and their scores.

    python queue_style.py linocut.png gouache.png --weights 70 30 --prompt "a fox" --prompt "a barn"

It needs only aiohttp, which ComfyUI's Python has.
"""

import argparse
import asyncio
import json
import uuid
from pathlib import Path
from typing import Any

import aiohttp

WORKFLOW = Path(__file__).parents[1] / "workflows" / "api" / "several-references.json"


def nodes(graph: dict[str, Any], kind: str) -> dict[str, dict[str, Any]]:
    """The inputs of each node of this kind, by node id."""
    return {number: node["inputs"] for number, node in graph.items() if node["class_type"] == kind}


async def upload(http: aiohttp.ClientSession, file: Path) -> str:
    form = aiohttp.FormData(quote_fields=False)
    form.add_field("image", file.read_bytes(), filename=file.name)
    async with http.post("/upload/image", data=form, raise_for_status=True) as reply:
        return (await reply.json())["name"]


async def run(http: aiohttp.ClientSession, graph: dict[str, Any]) -> dict[str, Any]:
    """Queues the graph, prints its progress, and returns its outputs by node id."""
    client = uuid.uuid4().hex
    async with http.ws_connect("/ws", params={"clientId": client}) as socket:
        queued = await (await http.post("/prompt", json={"prompt": graph, "client_id": client})).json()
        if "error" in queued or queued["node_errors"]:  # the status is 200 when only some outputs are valid
            raise SystemExit(f"The server refused the job: {queued}")
        async for message in socket:
            event = message.json() if message.type == aiohttp.WSMsgType.TEXT else {"data": {}}
            if event["data"].get("prompt_id") != queued["prompt_id"]:
                continue
            if event["type"] == "progress":
                print(f"step {event['data']['value']} of {event['data']['max']}", flush=True)
            elif event["type"] in ("execution_error", "execution_interrupted"):
                raise SystemExit(event["data"].get("exception_message", "The job was cancelled."))
            elif event["type"] == "executing" and event["data"]["node"] is None:  # sent once /history has the job
                history = await (await http.get(f"/history/{queued['prompt_id']}")).json()
                return history[queued["prompt_id"]]["outputs"]
    raise SystemExit("The server closed the connection.")


async def main(options: argparse.Namespace) -> None:
    graph = json.loads(options.workflow.read_bytes())
    async with aiohttp.ClientSession(options.server) as http:
        for inputs, file, weight in zip(
            nodes(graph, "StyleloomReference").values(), options.pictures, options.weights, strict=True
        ):
            inputs["weight"] = weight
            graph[inputs["image"][0]]["inputs"]["image"] = await upload(http, file)
        for inputs in nodes(graph, "StyleloomPromptSet").values():
            inputs["prompts"] = "\n".join(options.prompt)
        outputs = await run(http, graph)
        (saved,), (scored,) = nodes(graph, "SaveImage"), nodes(graph, "StyleloomScore")
        options.out.mkdir(parents=True, exist_ok=True)
        for entry, score in zip(outputs[saved]["images"], outputs[scored]["scores"][0]["pictures"], strict=True):
            file = options.out / Path(entry["filename"]).name
            file.write_bytes(await (await http.get("/view", params=entry, raise_for_status=True)).read())
            file.with_suffix(".json").write_text(json.dumps(score, indent=1))
            print(f"{file}: WMS {score['wms']:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pictures", type=Path, nargs=2)
    parser.add_argument("--weights", type=float, nargs=2, default=[1.0, 1.0])
    parser.add_argument("--prompt", action="append", required=True)
    parser.add_argument("--server", default="http://127.0.0.1:8188")
    parser.add_argument("--workflow", type=Path, default=WORKFLOW)
    parser.add_argument("--out", type=Path, default=Path("pictures"))
    asyncio.run(main(parser.parse_args()))
