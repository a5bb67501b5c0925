"""A loopback server that answers as Open-Meteo's documentation says, or as a test tells it to."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

PLACES: list[dict[str, Any]] = [
    {"name": "Paris", "admin1": "Île-de-France", "country": "France", "latitude": 48.85, "longitude": 2.35},
    {"name": "Paris", "admin1": "Texas", "country": "United States", "latitude": 33.66, "longitude": -95.56},
    {"name": "São Paulo", "admin1": "São Paulo", "country": "Brazil", "latitude": -23.55, "longitude": -46.64},
    {"name": "Rome", "admin1": "Lazio", "country": "Italy", "latitude": 41.89, "longitude": 12.51},
]


def _documented(route: str, query: dict[str, str]) -> dict[str, Any]:
    if route == "/v1/search":
        name, _, region = (part.strip() for part in query["name"].partition(","))
        named = [place for place in PLACES if place["name"] == name][: int(query.get("count", 10))]
        results = [place for place in named if region in ("", place["admin1"], place["country"])]
        return {"generationtime_ms": 0.5} | ({"results": results} if results else {})
    if "current" in query:
        return {
            "current": {
                "time": "2026-05-17T14:15",
                "interval": 900,
                "weather_code": 63,
                "is_day": 1,
                "wind_speed_10m": 31.0,
            }
        }
    hours = range(24)
    return {
        "hourly": {
            "time": [f"{query['start_date']}T{hour:02}:00" for hour in hours],
            "weather_code": [75 if hour == 22 else None if hour == 3 else 0 for hour in hours],
            "is_day": [int(6 < hour < 20) for hour in hours],
            "wind_speed_10m": [None] * 24,
        }
    }


class OpenMeteo:
    """`script` holds (status, body) replies to give first; a status of None never answers."""

    def __init__(self) -> None:
        self.script: list[tuple[int | None, str]] = []
        self.requests: list[tuple[str, dict[str, str]]] = []
        self._closing = threading.Event()
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                address = urlsplit(self.path)
                service.requests.append(request := (address.path, dict(parse_qsl(address.query))))
                status, body = service.script.pop(0) if service.script else (200, json.dumps(_documented(*request)))
                if status is None:
                    service._closing.wait(5)
                    return
                with suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("Content-Type", "application/json")
                    self.end_headers()
                    self.wfile.write(body.encode())

            def log_message(self, *_: Any) -> None:
                """Quiet."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def reset(self) -> None:
        self.script.clear()
        self.requests.clear()

    def __enter__(self) -> "OpenMeteo":
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
