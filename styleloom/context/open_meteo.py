"""The requests to Open-Meteo. Beside the download of helper models, these are the pack's only network calls."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import aiohttp

from ..environment import WEATHER_KEY, weather_key, weather_url

HOSTS = {"search": "geocoding-api", "forecast": "api", "archive": "archive-api"}
ARCHIVE_AFTER_DAYS = 60  # the forecast service keeps 92 days and, unlike the archive, knows thunderstorms
TIMEOUT_SECONDS = 8.0  # for each try, while the whole queue waits
RETRY_PAUSES = (0.5, 1.5)  # seconds

Get = Callable[[str, dict[str, Any]], Awaitable[Any]]
"""The JSON that one of the HOSTS' services gives for a query."""


class WeatherError(RuntimeError):
    """The service gave no weather."""


@asynccontextmanager
async def connected(check_cancelled: Callable[[], None]) -> AsyncIterator[Get]:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS), trust_env=True) as http:
        yield partial(_get, http, check_cancelled)


def endpoint(service: str) -> str:
    prefix = "customer-" if weather_key() else ""
    base = weather_url() or f"https://{prefix}{HOSTS[service]}.open-meteo.com"
    return f"{base.rstrip('/')}/v1/{service}"


async def _get(
    http: aiohttp.ClientSession, check_cancelled: Callable[[], None], service: str, query: dict[str, Any]
) -> Any:
    key = weather_key()
    for pause in (0, *RETRY_PAUSES):
        await asyncio.sleep(pause)
        check_cancelled()
        try:
            async with http.get(endpoint(service), params=query | ({"apikey": key} if key else {})) as reply:
                if reply.status == 429:
                    raise WeatherError(f"Open-Meteo's rate limit was reached (429). Wait, or set {WEATHER_KEY}.")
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


def _refusal(service: str, status: int, body: str, key: str) -> WeatherError:
    """Only the documented `reason` is quoted: a proxy or a firewall answers with a whole web page."""
    message = f"Open-Meteo refused the request ({status})."
    with suppress(ValueError, LookupError, TypeError):
        message += " " + str(json.loads(body)["reason"]).replace(key or "\0", "...")[:200].rstrip(".") + "."
    if status == 403 and key and service == "archive":
        message += f" A `date` over {ARCHIVE_AFTER_DAYS} days ago needs the archive, and so the Professional plan."
    elif status in (401, 403):
        message += f" Check {WEATHER_KEY} and its plan." if key else " A proxy or a firewall may be in the way."
    return WeatherError(message)
