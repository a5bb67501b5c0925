"""The weather that a picture was made with, as text that its graph can carry."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from .weather import Observation


@dataclass(frozen=True)
class Question:
    """The inputs as they were typed. A record holds only while they stay the same."""

    place: str
    date: str
    hour: int


def record(question: Question, report: Observation) -> str:
    return json.dumps(asdict(report) | asdict(question), ensure_ascii=False)


def joined(records: Iterable[str]) -> str:
    """A node that is given a list of places has a record for each."""
    return f"[{', '.join(records)}]"


def recalled(recorded: str, question: Question) -> Observation | None:
    try:
        for one in json.loads(recorded.strip() or "[]"):
            if Question(one["place"], one["date"], one["hour"]) == question:
                return Observation(str(one["words"]), str(one["found"]))
    except (ValueError, LookupError, TypeError):
        raise ValueError("`recorded` is not as a saved picture left it. Clear it to ask for the weather.") from None
    return None
