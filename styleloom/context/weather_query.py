"""Places and dates as people type them."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone

FIRST_DATE = date(1940, 1, 1)
FORECAST_DAYS = 15  # as far ahead as Open-Meteo answers
MAX_NAME = 200  # characters; more is no place's name
# The signs that keyboards, word processors and maps have for minus, degrees, minutes and seconds.
_SIGNS = str.maketrans("\u2212\u2013\u00ba\u02da\u2032\u2019\u2018\u00b4\u2033\u201d\u201c", "--°°''''\"\"\"", "\ufeff")
_NUMBER = r"\d{1,3}(?:[.,]\d+)?"
_DECIMAL = rf"[-+]?{_NUMBER} ?°?"
_SEXAGESIMAL = rf"[-+]?\d{{1,3}} ?° ?{_NUMBER} ?'(?: ?{_NUMBER} ?\"?)??"
_LETTERED = rf"{_DECIMAL}|\d{{1,3}}[ °:]+{_NUMBER}(?:[ ':]+{_NUMBER})?[ '\"]*"  # the letter says where it ends
_GAP = r"(?: ?[,;/] ?| )"
_PAIRS = [
    re.compile(rf"\(?{pair}\)?", re.I)
    for pair in (
        rf"((?:{_LETTERED}) ?[NSEW]){_GAP}?((?:{_LETTERED}) ?[NSEW])",
        rf"([NSEW] ?(?:{_LETTERED})){_GAP}?([NSEW] ?(?:{_LETTERED}))",
        rf"((?:{_SEXAGESIMAL}|{_DECIMAL}) ?[NSEW]?){_GAP}((?:{_SEXAGESIMAL}|{_DECIMAL}) ?[NSEW]?)",
    )
]


@dataclass(frozen=True)
class Place:
    """`zone` is the name of its time zone, where that is known."""

    name: str
    latitude: float
    longitude: float
    zone: str = ""


def parse_place(text: str) -> Place | str:
    """Coordinates, or the name to look up."""
    plain = " ".join(unicodedata.normalize("NFKC", text.translate(_SIGNS)).split())
    if not 2 <= len(plain) <= MAX_NAME:
        raise ValueError(
            f"`place` has {len(plain)} characters. Write a town, such as 'Paris, Texas', or '48.85, 2.35'."
        )
    found = next(filter(None, (pair.fullmatch(plain.replace("''", '"')) for pair in _PAIRS)), None)
    if not found and "°" not in plain:
        return plain
    if not found or (re.fullmatch(r"[-+]?\d+,\d+(,[-+]?\d+)?", plain) and plain.count(",") == 2):
        raise ValueError(f"`place` is {plain!r}, which is no clear pair of coordinates. Write it like '48.85, 2.35'.")
    angles = sorted(map(_angle, found.groups()), key=lambda angle: angle[1] in ("E", "W"))
    (latitude, north), (longitude, east) = angles
    if not (abs(latitude) <= 90 and abs(longitude) <= 180) or north in ("E", "W") or east in ("N", "S"):
        raise ValueError(f"`place` is {plain!r}. Give a latitude (-90 to 90) and then a longitude (-180 to 180).")
    return Place(f"{latitude:g}, {longitude:g}", latitude, longitude)


def _angle(text: str) -> tuple[float, str]:
    """Signed degrees, and the compass letter if it has one."""
    side = "".join(filter(str.isalpha, text)).upper()
    degrees, *parts = (float(number.replace(",", ".")) for number in re.findall(_NUMBER, text))
    if any(part >= 60 for part in parts):
        raise ValueError(f"`place` has {text.strip()!r}. Minutes and seconds are below 60.")
    degrees += sum(part / 60**power for power, part in enumerate(parts, 1))
    return -degrees if "-" in text or side in ("S", "W") else degrees, side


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
    check_known(day, today, slack=1)  # the place's date may not be that of UTC
    return day


def check_known(day: date, today: date, slack: int = 0) -> None:
    """The service counts its days in UTC, so `today` must too."""
    last = today + timedelta(FORECAST_DAYS)
    if day < FIRST_DATE or (day - last).days > slack:
        raise ValueError(f"`date` falls on {day}. Weather is known from {FIRST_DATE} to {last}, in UTC.")


def utc_today() -> date:
    return datetime.now(timezone.utc).date()
