"""Places and dates as people type them."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date

FIRST_DATE = date(1940, 1, 1)
FORECAST_DAYS = 15
MAX_NAME = 200
_ANGLE = r"([-+]?\d{1,3}(?:[.,]\d+)?) ?°? ?([NSEW]?)"
_COORDINATES = re.compile(rf"\(?{_ANGLE}(?: ?[,;] ?| ){_ANGLE}\)?", re.I)


@dataclass(frozen=True)
class Place:
    name: str
    latitude: float
    longitude: float


def parse_place(text: str) -> Place | str:
    """Coordinates, or the name to look up."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\ufeff", "").split())
    if not 2 <= len(text) <= MAX_NAME:
        raise ValueError(f"`place` has {len(text)} characters. Write a town, such as 'Paris, Texas', or '48.85, 2.35'.")
    if not (found := _COORDINATES.fullmatch(text)):
        return text
    if re.fullmatch(r"[-+]?\d+,\d+(,[-+]?\d+)?", text) and text.count(",") == 2:
        raise ValueError(f"`place` is {text!r}, which can be read in two ways. Write it like '48.85, 2.35'.")
    angles = [(float(found[i].replace(",", ".")), found[i + 1].upper()) for i in (1, 3)]
    if angles[0][1] in ("E", "W"):
        angles.reverse()
    latitude, longitude = (-abs(value) if side in ("S", "W") else value for value, side in angles)
    if abs(latitude) > 90 or abs(longitude) > 180 or angles[0][1] in ("E", "W") or angles[1][1] in ("N", "S"):
        raise ValueError(f"`place` is {text!r}. Give a latitude (-90 to 90) and then a longitude (-180 to 180).")
    return Place(f"{latitude:g}, {longitude:g}", latitude, longitude)


def parse_date(text: str, today: date) -> date | None:
    """None means now."""
    text = unicodedata.normalize("NFKC", text).strip().lower()
    if text in ("", "now"):
        return None
    found = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text)
    try:
        day = date(*map(int, found.groups())) if found else date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"`date` is {text!r}. Write year-month-day, such as 2026-05-17, or leave it empty.") from None
    if day < FIRST_DATE or (day - today).days > FORECAST_DAYS:
        raise ValueError(f"`date` is {day}. Weather is known from {FIRST_DATE} to {FORECAST_DAYS} days ahead.")
    return day
