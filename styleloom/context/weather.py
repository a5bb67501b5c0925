"""Open-Meteo. The endpoint and the key come from the environment, so that no workflow can set or leak them."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

import aiohttp

from .weather_query import Place, parse_date, parse_place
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
    words: str
    place: Place
    time: str


def endpoint(service: str) -> str:
    prefix = "customer-" if os.environ.get(KEY_VARIABLE) else ""
    base = os.environ.get(URL_VARIABLE) or f"https://{prefix}{HOSTS[service]}.open-meteo.com"
    return f"{base.rstrip('/')}/v1/{service}"


async def look_up(place: str, when: str, hour: int, check_cancelled: Callable[[], None]) -> Report:
    """The weather now, or at the place's own `hour` on the date `when`."""
    found, day = parse_place(place), parse_date(when, date.today())
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS), trust_env=True) as http:
        client = _Client(http, check_cancelled)
        try:
            located = found if isinstance(found, Place) else await client.locate(found)
            values = await client.conditions(located, day, hour)
            if values["weather_code"] is None:
                raise WeatherError(
                    f"Open-Meteo has no weather for {located.name} at {values['time']}. Try another hour."
                )
            return Report(
                describe(values["weather_code"], values.get("is_day"), values.get("wind_speed_10m")),
                located,
                str(values["time"]),
            )
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise WeatherError(f"Open-Meteo's reply is not in its documented form ({error!r}). Try later.") from None


@dataclass(frozen=True)
class _Client:
    http: aiohttp.ClientSession
    check_cancelled: Callable[[], None]

    async def locate(self, name: str) -> Place:
        # The service may apply the count before the region in "Paris, Texas".
        results = (await self.get("search", {"name": name, "count": 100, "language": "en"})).get("results")
        if not results:
            raise WeatherError(f"`place` {name!r} was not found. Try 'town, country', or coordinates.")
        names = dict.fromkeys(results[0][part] for part in ("name", "admin1", "country") if part in results[0])
        return Place(", ".join(names), float(results[0]["latitude"]), float(results[0]["longitude"]))

    async def conditions(self, place: Place, day: date | None, hour: int) -> dict[str, Any]:
        query = {"latitude": place.latitude, "longitude": place.longitude, "timezone": "auto"}
        if day is None:
            return (await self.get("forecast", query | {"current": ",".join(VARIABLES)}))["current"]
        service = "archive" if (date.today() - day).days > ARCHIVE_AFTER_DAYS else "forecast"
        dates = {"start_date": day.isoformat(), "end_date": day.isoformat(), "hourly": ",".join(VARIABLES)}
        hourly, time = (await self.get(service, query | dates))["hourly"], f"{day}T{hour:02}:00"
        if time not in hourly["time"]:
            return {"time": time, "weather_code": None}
        return {name: column[hourly["time"].index(time)] for name, column in hourly.items()}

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
                        reason = (await reply.text(errors="replace")).replace(key or "\0", "...")[:200]
                        raise WeatherError(f"Open-Meteo refused the request ({reply.status}): {reason}")
            except asyncio.TimeoutError:
                problem = f"no answer in {TIMEOUT_SECONDS:g} s"
            except aiohttp.ClientError as error:
                problem = type(error).__name__  # its text can hold the address, and so the key
        raise WeatherError(f"Open-Meteo could not be reached ({problem}). Check the network, or bypass this node.")
