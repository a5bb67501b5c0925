import datetime
import time
from contextlib import suppress
from typing import Any

import comfy.model_management
from comfy_api.latest import io

from ..styleloom.context.weather import ATTRIBUTION, look_up
from ..styleloom.context.weather_query import parse_date
from . import sockets

REFRESH_MINUTES = 30


class StyleloomWeather(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleloomWeather",
            display_name="Styleloom Weather",
            category=sockets.CATEGORY,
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
            ],
            outputs=[
                io.String.Output(display_name="words"),
                io.String.Output(display_name="source", tooltip="The place found, the time, and the attribution."),
            ],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, date: Any = None, refresh_minutes: Any = None, **_: Any) -> int:
        """Linked inputs have no value here, and then count as their defaults."""
        today = datetime.date.today()
        with suppress(ValueError):  # `execute` reports it
            if (day := parse_date(date or "", today)) and (today - day).days > 1:
                return 0
        return int(time.time() / 60 / (refresh_minutes or REFRESH_MINUTES))

    @classmethod
    async def execute(cls, place: str, date: str, hour: int, refresh_minutes: int) -> io.NodeOutput:
        report = await look_up(place, date, hour, comfy.model_management.throw_exception_if_processing_interrupted)
        source = f"{report.place.name}, {report.time.replace('T', ' ')}\n{ATTRIBUTION}"
        return sockets.shown(report.words, source, text=f"{report.words}\n{source}")
