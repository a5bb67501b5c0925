"""The weather at a place and a time, as words."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time, timezone
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .open_meteo import ARCHIVE_AFTER_DAYS, Get, WeatherError, connected
from .weather_query import Place, check_known, parse_date, parse_place, utc_today
from .weather_words import describe

ATTRIBUTION = "Weather data by Open-Meteo.com (https://open-meteo.com/, CC BY 4.0). Places from GeoNames."
VARIABLES = ("weather_code", "is_day", "wind_speed_10m")


@dataclass(frozen=True)
class Observation:
    """`found` names the place and the time that the words are for."""

    words: str
    found: str


async def look_up(place: str, when: str, hour: int, check_cancelled: Callable[[], None]) -> Observation:
    """The weather now, or at the place's own `hour` on the date `when`."""
    found, day = parse_place(place), parse_date(when, utc_today())
    async with connected(check_cancelled) as get:
        client = _Client(get)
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


def _report(values: dict[str, Any], place: Place, local_time: str) -> Observation:
    if values["weather_code"] is None:
        raise WeatherError(f"Open-Meteo has no weather for {place.name} at {local_time}. Try another hour.")
    words = describe(values["weather_code"], values.get("is_day"), values.get("wind_speed_10m"))
    return Observation(words, f"{place.name}, {local_time}")


@dataclass(frozen=True)
class _Client:
    get: Get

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
