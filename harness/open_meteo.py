"""A loopback server that answers as Open-Meteo's documentation and source say, or as a test tells it to."""

import json
from datetime import datetime, timedelta, timezone
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

from .loopback import Loopback, Request

FIELDS = ("name", "admin1", "country", "latitude", "longitude", "timezone")
PLACES: list[dict[str, Any]] = [
    dict(zip(FIELDS, place, strict=True))
    for place in (
        ("Paris", "Île-de-France", "France", 48.85, 2.35, "Europe/Paris"),
        ("Paris", "Texas", "United States", 33.66, -95.56, "America/Chicago"),
        ("São Paulo", "São Paulo", "Brazil", -23.55, -46.64, "America/Sao_Paulo"),
        ("Rome", "Lazio", "Italy", 41.89, 12.51, "Europe/Rome"),
        ("Sydney", "New South Wales", "Australia", -33.87, 151.21, "Australia/Sydney"),
    )
]
NOW = {"time": "2026-05-17T14:15", "interval": 900, "weather_code": 63, "is_day": 1, "wind_speed_10m": 31.0}
CODES = {22: 75, 3: None}  # by the hour on the place's clocks; all other hours are clear


def _search(query: dict[str, str]) -> dict[str, Any]:
    name, _, region = (part.strip() for part in query["name"].partition(","))
    named = [place for place in PLACES if place["name"] == name][: int(query.get("count", 10))]
    results = [place for place in named if region in ("", place["admin1"], place["country"])]
    return {"generationtime_ms": 0.5} | ({"results": results} if results else {})


def _weather(query: dict[str, str]) -> tuple[int, dict[str, Any]]:
    """Like the real one, it labels every date's hours with today's offset, and counts the days ahead in UTC."""
    zone = ZoneInfo(min(PLACES, key=lambda place: abs(place["longitude"] - float(query["longitude"])))["timezone"])
    now = datetime.now(zone if query.get("timezone") == "auto" else timezone.utc)
    offset = now.utcoffset() or timedelta()
    about = {"timezone": str(now.tzinfo), "utc_offset_seconds": int(offset.total_seconds())}
    if "current" in query:
        return 200, about | {"current": NOW}
    midnight = datetime.fromisoformat(query["start_date"]).replace(tzinfo=timezone(offset))
    if midnight.year < 1940 or (midnight.date() - now.astimezone(timezone.utc).date()).days > 15:
        return 400, {"error": True, "reason": "Parameter 'start_date' is out of allowed range"}
    times = [midnight + timedelta(hours=hour) for hour in range(24)]
    hours = [time.astimezone(zone).hour for time in times]
    hourly = {
        "time": [f"{time:%Y-%m-%dT%H:%M}" for time in times],
        "weather_code": [CODES.get(hour, 0) for hour in hours],
        "is_day": [int(6 < hour < 20) for hour in hours],
        "wind_speed_10m": [None] * 24,
    }
    return 200, about | {"hourly": hourly}


class OpenMeteo(Loopback):
    """`script` holds (status, body) replies to give first; a status of None never answers."""

    def __init__(self) -> None:
        super().__init__()
        self.script: list[tuple[int | None, str]] = []
        self.requests: list[tuple[str, dict[str, str]]] = []

    def answer(self, request: Request) -> None:
        address = urlsplit(request.path)
        self.requests.append((address.path, query := dict(parse_qsl(address.query))))
        if self.script:
            status, body = self.script.pop(0)
        else:
            status, content = (200, _search(query)) if address.path == "/v1/search" else _weather(query)
            body = json.dumps(content)
        if status is None:
            self.closing.wait(5)
        else:
            request.reply(status, body.encode(), {"Content-Type": "application/json"})

    def reset(self) -> None:
        self.script.clear()
        self.requests.clear()
