import time
from contextlib import suppress
from typing import Any

import comfy.model_management
from comfy_api.latest import io

from ..styleloom.context.weather import ATTRIBUTION, look_up
from ..styleloom.context.weather_query import parse_date, utc_today
from ..styleloom.context.weather_record import Question, joined, recalled, record
from ..styleloom.host import notes
from . import menu, sockets

REFRESH_MINUTES = 30  # a queue of jobs so shares one request
SETTLED_DAYS = 1  # a date further back is over in every time zone
REPEATED = "Repeated from a saved picture. Clear `recorded` to ask again."


class StyleloomWeather(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            **menu.entry("Weather"),
            description="A place's sky, light and wind as words. Sends the place to Open-Meteo.",
            inputs=[
                io.String.Input(
                    "place", default="Rome, Italy", tooltip="'Paris, Texas', or coordinates: '48.85, 2.35'."
                ),
                io.String.Input(
                    "date", default="", tooltip="Empty for now, or year-month-day from 1940 to 15 days ahead."
                ),
                io.Int.Input("hour", default=12, min=0, max=23, tooltip="The place's own hour. Used only with a date."),
                io.Int.Input(
                    "refresh_minutes",
                    default=REFRESH_MINUTES,
                    min=1,
                    max=10080,
                    tooltip="A new queue asks again once per this period. Past dates are not asked again.",
                ),
                io.String.Input(
                    "recorded",
                    default="",
                    optional=True,
                    tooltip="A saved picture opens with its own weather here, and repeats it with no network. "
                    "Clear it, or change the place, date or hour, to ask again.",
                ),
            ],
            outputs=[
                io.String.Output(display_name="words"),
                io.String.Output(display_name="source", tooltip="The place found, the time, and the attribution."),
            ],
            hidden=[io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(
        cls, place: Any = None, date: Any = None, hour: Any = None, refresh_minutes: Any = None, recorded: Any = None
    ) -> str:
        """Linked inputs have no value here, and then count as their defaults."""
        period = int(time.time() / 60 / (refresh_minutes or REFRESH_MINUTES))
        with suppress(ValueError):  # `execute` reports it
            day = parse_date(date or "", today := utc_today())
            if (day and (today - day).days > SETTLED_DAYS) or recalled(recorded or "", Question(place, date, hour)):
                period = 0
        return f"{notes.fingerprint()} {period}"

    @classmethod
    async def execute(cls, place: str, date: str, hour: int, refresh_minutes: int, recorded: str = "") -> io.NodeOutput:
        question = Question(place, date, hour)
        check_cancelled = comfy.model_management.throw_exception_if_processing_interrupted
        repeated = recalled(recorded, question)
        report = repeated or await look_up(place, date, hour, check_cancelled)
        notes.add(cls.hidden, record(question, report))
        source = f"{report.found}\n{ATTRIBUTION}"
        lines = [report.words, REPEATED, source] if repeated else [report.words, source]
        return sockets.shown(report.words, source, text="\n".join(lines))


def _write(metadata: notes.Metadata, records: list[str]) -> None:
    widgets = [one.id for one in StyleloomWeather.GET_SCHEMA().inputs]
    metadata.set_input("recorded", widgets.index("recorded"), joined(records))


notes.WRITERS[StyleloomWeather.__name__] = _write
