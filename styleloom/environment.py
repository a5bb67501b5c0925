"""The only environment variables that the pack reads. They are not inputs, so that no workflow can set or leak them."""

import os

WEATHER_URL, WEATHER_KEY = "STYLELOOM_WEATHER_URL", "OPEN_METEO_API_KEY"


def weather_url() -> str:
    """Of a server of the user's own, or empty."""
    return os.environ.get(WEATHER_URL, "").strip()


def weather_key() -> str:
    """For Open-Meteo's commercial plans, or empty."""
    return os.environ.get(WEATHER_KEY, "").strip()
