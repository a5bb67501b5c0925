import datetime
import json
import re
import socket
import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.session import NODES, run
from pack.styleloom.context import open_meteo, weather
from pack.styleloom.context.weather_query import parse_date, parse_place, utc_today
from pack.styleloom.context.weather_record import Question, joined, record
from pack.styleloom.context.weather_words import describe

TODAY = utc_today()
WMO_CODES = [0, 1, 2, 3, 45, 48, 51, 53, 55, 56, 57, 61, 63, 65, 66, 67, 71, 73, 75, 77, 80, 81, 82, 85, 86, 95, 96, 99]


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(open_meteo, "RETRY_PAUSES", (0, 0))


def ask(place="48.85, 2.35", **inputs):
    return run("StyleloomWeather", place=place, **inputs)


@pytest.mark.parametrize(
    ("place", "resolved", "latitude"),
    [(" Paris,  Texas\n", "Paris, Texas, United States", "33.66"), ("Sa\u0303o Paulo", "São Paulo, Brazil", "-23.55")],
)
def test_now_at_a_named_place(weather_service, place, resolved, latitude):
    words, source = ask(place)
    assert words == "steady rain, puddles, soft daylight, windy"
    assert source.startswith(f"{resolved}, 2026-05-17 14:15")
    assert "https://open-meteo.com/" in source
    assert weather_service.requests[1][1]["latitude"] == latitude


@pytest.mark.parametrize(("days", "route"), [(-3, "/v1/forecast"), (5, "/v1/forecast"), (-400, "/v1/archive")])
def test_a_date_and_hour(weather_service, days, route):
    assert ask(date=str(TODAY + datetime.timedelta(days)), hour=22)[0] == "heavy snowfall, deep drifts, at night"
    assert weather_service.requests[-1][0] == route


@pytest.mark.parametrize("place", ["Paris", "Paris, Texas", "Sydney", "-33.87, 151.21"])
@pytest.mark.parametrize("date", ["2025-01-15", "2025-07-15", "2025-03-30", "2025-10-26", "2025-10-05"])
def test_the_hour_is_that_of_the_place_s_clocks_on_that_date(place, date):
    words, source = ask(place, date=date, hour=22)
    assert "snowfall" in words
    assert f"{date} 22:00" in source
    assert ask(place, date=date, hour=0)[0] == "clear sky, at night"


def test_the_days_ahead_are_counted_in_utc():
    last = TODAY + datetime.timedelta(15)
    assert ask("Sydney", date=str(last + datetime.timedelta(1)), hour=8)[0] == "clear sky, bright sunlight"
    with pytest.raises(ValueError, match=f"to {last}, in UTC"):
        ask("Paris, Texas", date=str(last), hour=22)


@pytest.mark.parametrize(("code", "word"), [(97, "thunderstorm"), (98, "thunderstorm"), (42, "fog"), (62.0, "rain")])
def test_a_rare_code_is_read_by_its_group(weather_service, code, word):
    weather_service.script.append((200, json.dumps({"current": {"time": "t", "weather_code": code}})))
    assert word in ask()[0]


def test_a_refusal_names_the_plan_and_shows_no_web_page(weather_service, monkeypatch):
    weather_service.script.append((403, "<html><h1>Forbidden</h1></html>"))
    with pytest.raises(open_meteo.WeatherError, match=r"^[^<]*403[^<]*firewall[^<]*$"):
        ask()
    monkeypatch.setenv("OPEN_METEO_API_KEY", "abc")
    place = {"name": "Rome", "latitude": 41.9, "longitude": 12.5, "timezone": "Europe/Rome"}
    weather_service.script += [(200, json.dumps({"results": [place]})), (403, "<html>")]
    with pytest.raises(open_meteo.WeatherError, match="Professional plan"):
        ask("Rome", date="2020-01-01")


def test_recorded_weather_holds_only_for_its_own_inputs(weather_service):
    recorded = joined([record(Question("Rome", "", 12), weather.Observation("hail", "Rome, then"))])
    assert ask("Rome", recorded=recorded)[0] == "hail"
    assert not weather_service.requests
    assert "rain" in ask("Paris", recorded=recorded)[0]
    for broken in (recorded[:-3], "sunny", "7", '{"place": 1}'):
        with pytest.raises(ValueError, match="`recorded`"):
            ask("Rome", recorded=broken)


def test_every_code_has_its_own_words_with_no_digits():
    assert len({describe(code, None, None) for code in WMO_CODES}) == len(WMO_CODES)
    assert not any(
        re.search(r"\d", describe(code, day, wind))
        for code in WMO_CODES
        for day in (0, 1)
        for wind in range(0, 200, 10)
    )


@pytest.mark.parametrize(
    ("script", "message", "requests"),
    [
        ([(400, '{"error": true, "reason": "Bad latitude"}')], "400.*Bad latitude", 1),
        ([(429, '{"error": true, "reason": "Limit"}')], "rate limit", 1),
        ([(503, "")] * 5, "could not be reached.*503", 3),
        ([(200, "<html>")], "documented form", 1),
        ([(200, "")], "documented form", 1),
        ([(200, "[]")], "documented form", 1),
        ([(200, '{"current": {"time": "t", "weather_code": 142}}')], "documented form", 1),
        ([(200, '{"current": {"time": "t", "weather_code": null}}')], "has no weather", 1),
    ],
)
def test_bad_replies_are_errors_never_weather(weather_service, script, message, requests):
    weather_service.script += script
    with pytest.raises(open_meteo.WeatherError, match=message):
        ask()
    assert len(weather_service.requests) == requests


def test_a_passing_fault_is_retried(weather_service):
    weather_service.script.append((503, ""))
    assert "rain" in ask()[0]


def test_a_slow_service_is_given_up_on(weather_service, monkeypatch):
    monkeypatch.setattr(open_meteo, "TIMEOUT_SECONDS", 0.2)
    weather_service.script += [(None, "")] * 3
    with pytest.raises(open_meteo.WeatherError, match="no answer"):
        ask()


def test_no_match_and_a_null_hour(weather_service):
    with pytest.raises(open_meteo.WeatherError, match="`place` 'Nowhere&count=1#x' was not found"):
        ask("Nowhere&count=1#x")
    assert weather_service.requests[0][1] == {"name": "Nowhere&count=1#x", "count": "100", "language": "en"}
    with pytest.raises(open_meteo.WeatherError, match="has no weather"):
        ask(date=str(TODAY), hour=3)


def test_the_key_is_sent_and_never_shown(weather_service, monkeypatch):
    key = "".join(("sec", "ret"))
    monkeypatch.setenv("OPEN_METEO_API_KEY", key)
    weather_service.script.append((400, json.dumps({"error": True, "reason": f"Key {key} is invalid"})))
    with pytest.raises(open_meteo.WeatherError, match="is invalid") as refused:
        ask()
    assert weather_service.requests[0][1]["apikey"] == key
    with socket.socket() as closed:  # ours, and not listening
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("STYLELOOM_WEATHER_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(open_meteo.WeatherError, match="Check the network") as offline:
            ask()
    assert key not in "".join(traceback.format_exception(refused.value) + traceback.format_exception(offline.value))
    monkeypatch.delenv("STYLELOOM_WEATHER_URL")
    assert open_meteo.endpoint("archive") == "https://customer-archive-api.open-meteo.com/v1/archive"


def test_the_refresh_period_decides_when_to_ask_again(monkeypatch):
    def fingerprints(**inputs):
        found = set()
        for minutes in (0, 9, 11):
            monkeypatch.setattr("pack.nodes.weather.time.time", lambda minutes=minutes: 1_800_000_000 + 60 * minutes)
            found.add(NODES["StyleloomWeather"].fingerprint_inputs(**inputs))
        return len(found)

    assert fingerprints(date="", refresh_minutes=10) == 2
    assert fingerprints(date="2020-01-01", refresh_minutes=10) == 1


@given(
    st.floats(-90, 90), st.floats(-180, 180), st.sampled_from(["{}, {}", "{} {}", "({};{})", "{}°,{}°"]), st.booleans()
)
def test_coordinates_as_people_type_them(latitude, longitude, form, commas):
    numbers = [
        f"{value:.3f}".replace(".", "," if commas else ".").replace("-", "\u2212") for value in (latitude, longitude)
    ]
    place = parse_place(form.format(*numbers))
    assert (place.latitude, place.longitude) == pytest.approx((latitude, longitude), abs=1e-3)


@given(
    st.tuples(st.integers(0, 89), st.integers(0, 59), st.integers(0, 59), st.sampled_from("NS")),
    st.tuples(st.integers(0, 179), st.integers(0, 59), st.integers(0, 59), st.sampled_from("EW")),
    st.sampled_from(
        [
            "{0}°{1}′{2}″{3}",
            "{0}°{1:02}'{2}.0\"{3}",
            "{0}º {1}’ {2}” {3}",
            "{0}°{1}'{2}''{3}",
            "{3} {0}° {1}' {2}\"",
            "{0} {1} {2} {3}",
            "{0}:{1}:{2}{3}",
        ]
    ),
    st.sampled_from([" ", ", "]),
)
def test_degrees_minutes_and_seconds(latitude, longitude, form, gap):
    place = parse_place(form.format(*latitude) + gap + form.format(*longitude))
    wanted = [(d + m / 60 + s / 3600) * (-1 if side in "SW" else 1) for d, m, s, side in (latitude, longitude)]
    assert [place.latitude, place.longitude] == pytest.approx(wanted)


def test_compass_letters_and_bad_queries():
    assert parse_place("46.6° W, 23.5° S") == parse_place("-23.5, -46.6")
    assert parse_place("48°51′N 2°21′E") == parse_place("48°51' 2°21'") == parse_place("48.85, 2.35")
    assert parse_place("L\u2019Aquila") == "L'Aquila"
    assert parse_date(" 2026/5/7 ", TODAY) == datetime.date(2026, 5, 7)
    for place in ("", "91, 0", "48,5,2", "1N 2N", "48°71′N 2°21′E", "48°51′N", "x" * 999):
        with pytest.raises(ValueError, match="`place`"):
            parse_place(place)
    for text in ("01/02/2026", "2026-02-30", "1900-01-01", str(TODAY + datetime.timedelta(30))):
        with pytest.raises(ValueError, match="`date`"):
            parse_date(text, TODAY)
