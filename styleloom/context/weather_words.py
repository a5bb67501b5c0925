"""The weather as things one can draw."""

import bisect

SKIES = {
    0: "clear sky",
    1: "mostly clear sky",
    2: "scattered clouds",
    3: "overcast grey sky",
    45: "thick fog",
    48: "freezing fog, hoarfrost",
    51: "fine drizzle",
    53: "steady drizzle, damp surfaces",
    55: "dense drizzle, wet haze",
    56: "fine freezing drizzle, a thin glaze of ice",
    57: "dense freezing drizzle, ice-coated surfaces",
    61: "light rain",
    63: "steady rain, puddles",
    65: "pouring rain, streaming water",
    66: "light freezing rain, glazed branches",
    67: "heavy freezing rain, icicles",
    71: "light snowfall",
    73: "steady snowfall, white ground",
    75: "heavy snowfall, deep drifts",
    77: "fine grains of snow",
    80: "a passing shower",
    81: "rain showers, broken clouds",
    82: "a violent cloudburst",
    85: "snow flurries",
    86: "heavy snow squalls",
    95: "thunderstorm, lightning",
    96: "thunderstorm, lightning, small hail",
    97: "violent thunderstorm, lightning",
    99: "violent thunderstorm, lightning, heavy hail",
}
# The groups of WMO's table of present weather, for a code that has no words of its own.
GROUPS = {
    range(4, 7): "hazy sky",
    range(10, 13): "mist",
    range(30, 36): "dust storm",
    range(36, 40): "blowing snow",
    range(40, 50): "fog",
    range(50, 60): "drizzle",
    range(60, 70): "rain",
    range(70, 80): "snowfall",
    range(83, 91): "wintry showers",
    range(91, 93): "rain",
    range(93, 95): "wintry showers",
    range(95, 100): "thunderstorm",
}
WIND_KMH = (12, 29, 50, 89)  # where Beaufort 3, 5, 7 and 10 begin
WINDS = ("", "a light breeze", "windy", "gale, bending trees", "storm winds, flying debris")


def describe(code: int, is_day: bool | None, wind_kmh: float | None) -> str:
    """What the service did not report is left out."""
    if not (sky := SKIES.get(code) or next((words for codes, words in GROUPS.items() if code in codes), "")):
        raise ValueError(f"its weather code {code!r} is of no known group")
    light = "" if is_day is None else "at night" if not is_day else "bright sunlight" if code < 2 else "soft daylight"
    wind = "" if wind_kmh is None else WINDS[bisect.bisect_right(WIND_KMH, wind_kmh)]
    return ", ".join(filter(None, (sky, light, wind)))
