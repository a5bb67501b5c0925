"""Open-Meteo. The endpoint and the key come from the environment, so that no workflow can set or leak them."""

import asyncio
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, time, timezone
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import aiohttp

from .weather_query import Place, check_known, parse_date, parse_place, utc_today
from .weather_words import describe

URL_VARIABLE, KEY_VARIABLE = "STYLELOOM_WEATHER_URL", "OPEN_METEO_API_KEY"
ATTRIBUTION = "Weather data by Open-Meteo.com (https://open-meteo.com/, CC BY 4.0). Places from GeoNames."
HOSTS = {"search": "geocoding-api", "forecast": "api", "archive": "archive-api"}
VARIABLES = ("weather_code", "is_day", "wind_speed_10m")
ARCHIVE_AFTER_DAYS = 60  # the forecast service keeps 92 days and, unlike the archive, knows thunderstorms
TIMEOUT_SECONDS = 8.0
RETRY_PAUSES = (0.5, 1.5)


class WeatherError(RuntimeError):
    """The service gave no weather."""


@dataclass(frozen=True)
class Report:
    """`found` names the place and the time that the words are for."""

    words: str
    found: str


def endpoint(service: str) -> str:
    prefix = "customer-" if os.environ.get(KEY_VARIABLE) else ""
    base = os.environ.get(URL_VARIABLE) or f"https://{prefix}{HOSTS[service]}.open-meteo.com"
    return f"{base.rstrip('/')}/v1/{service}"


async def look_up(place: str, when: str, hour: int, check_cancelled: Callable[[], None]) -> Report:
    """The weather now, or at the place's own `hour` on the date `when`."""
    found, day = parse_place(place), parse_date(when, utc_today())
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS), trust_env=True) as http:
        client = _Client(http, check_cancelled)
        with _as_documented():
            located = found if isinstance(found, Place) else await client.locate(found)
            if day is None:
                values = (await client.now(located))["current"]
                return _report(values, located, values["time"].replace("T", " "))
            zone = _zone(located.zone or (await client.now(located))["timezone"])
        # The service would apply today's offset to any date, so it is asked in UTC.
        moment = datetime.combine(day, time(hour), zone).astimezone(timezone.utc)
        check_known(moment.date(), utc_today())
        with _as_documented():
            return _report(await client.at(located, moment), located, f"{day} {hour:02}:00")


@contextmanager
def _as_documented() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise WeatherError(f"Open-Meteo's reply is not in its documented form ({error!r}). Try later.") from None


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError:
        raise WeatherError(
            f"This Python does not know the time zone {name!r}. Install Styleloom's requirements.txt, which has tzdata."
        ) from None


def _report(values: dict[str, Any], place: Place, local_time: str) -> Report:
    if values["weather_code"] is None:
        raise WeatherError(f"Open-Meteo has no weather for {place.name} at {local_time}. Try another hour.")
    words = describe(values["weather_code"], values.get("is_day"), values.get("wind_speed_10m"))
    return Report(words, f"{place.name}, {local_time}")


def _refusal(service: str, status: int, body: str, key: str) -> WeatherError:
    """Only the documented `reason` is quoted: a proxy or a firewall answers with a whole web page."""
    message = f"Open-Meteo refused the request ({status})."
    with suppress(ValueError, LookupError, TypeError):
        message += " " + str(json.loads(body)["reason"]).replace(key or "\0", "...")[:200].rstrip(".") + "."
    if status == 403 and key and service == "archive":
        message += f" A `date` over {ARCHIVE_AFTER_DAYS} days ago needs the archive, and so the Professional plan."
    elif status in (401, 403):
        message += f" Check {KEY_VARIABLE} and its plan." if key else " A proxy or a firewall may be in the way."
    return WeatherError(message)


@dataclass(frozen=True)
class _Client:
    http: aiohttp.ClientSession
    check_cancelled: Callable[[], None]

    async def locate(self, name: str) -> Place:
        # The service may apply the count before the region in "Paris, Texas".
        results = (await self.get("search", {"name": name, "count": 100, "language": "en"})).get("results")
        if not results:
            raise WeatherError(f"`place` {name!r} was not found. Try 'town, country', or coordinates.")
        best = results[0]
        names = dict.fromkeys(best[part] for part in ("name", "admin1", "country") if part in best)
        return Place(", ".join(names), float(best["latitude"]), float(best["longitude"]), best.get("timezone", ""))

    async def now(self, place: Place) -> Any:
        query = {"latitude": place.latitude, "longitude": place.longitude, "current": ",".join(VARIABLES)}
        return await self.get("forecast", query | {"timezone": "auto"})

    async def at(self, place: Place, moment: datetime) -> dict[str, Any]:
        """`moment` is in UTC."""
        day = moment.date()
        service = "archive" if (utc_today() - day).days > ARCHIVE_AFTER_DAYS else "forecast"
        query = {"latitude": place.latitude, "longitude": place.longitude, "hourly": ",".join(VARIABLES)}
        hourly = (await self.get(service, query | {"start_date": str(day), "end_date": str(day)}))["hourly"]
        row = hourly["time"].index(f"{day}T{moment.hour:02}:00")
        return {name: column[row] for name, column in hourly.items()}

    async def get(self, service: str, query: dict[str, Any]) -> Any:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        for pause in (0, *RETRY_PAUSES):
            await asyncio.sleep(pause)
            self.check_cancelled()
            try:
                async with self.http.get(endpoint(service), params=query | ({"apikey": key} if key else {})) as reply:
                    if reply.status == 429:
                        raise WeatherError(f"Open-Meteo's rate limit was reached (429). Wait, or set {KEY_VARIABLE}.")
                    if reply.ok:
                        return await reply.json(content_type=None)
                    problem = f"it answered {reply.status}"
                    if reply.status < 500:
                        raise _refusal(service, reply.status, await reply.text(errors="replace"), key)
            except asyncio.TimeoutError:
                problem = f"no answer in {TIMEOUT_SECONDS:g} s"
            except aiohttp.ClientError as error:
                problem = type(error).__name__  # its text can hold the address, and so the key
        raise WeatherError(f"Open-Meteo could not be reached ({problem}). Check the network, or bypass this node.")
