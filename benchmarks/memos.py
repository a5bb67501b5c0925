"""How often Compose Prompt picks the thing asked for out of a voice memo, with all its other sources connected."""

import argparse
import json
import re
import time
from dataclasses import dataclass
from statistics import mean

from harness.bootstrap import ROOT
from harness.session import run

from .report import Table

OTHER_SOURCES = {
    "caption": "a lighthouse on a cliff overlooking the ocean with a boat in the distance",
    "weather": "violent thunderstorm, lightning, heavy hail, at night, storm winds, flying debris",
    "music": "ornate, stately, festive, bright, sunny colours, bold repeating patterns",
    "tone": "sombre, muted cool colours",
    "style": "medieval painting and cubism painting",
}


@dataclass(frozen=True)
class Memo:
    """`wanted` are the words of the thing asked for, and `chatter` some that must not be drawn."""

    memo: str
    wanted: list[str]
    chatter: list[str]

    def is_found_in(self, text: str) -> bool:
        return set(self.wanted) <= _words(text)

    def leaks_into(self, text: str) -> bool:
        return bool(set(self.chatter) & _words(text))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def memos(half: str) -> list[Memo]:
    lines = (ROOT / "tests" / "data" / "memos" / f"{half}.jsonl").read_text(encoding="utf-8").splitlines()
    return [Memo(**json.loads(line)) for line in lines]


def composed(memo: str, **inputs: str) -> str:
    return run("StyleloomComposePrompt", speech=memo, **OTHER_SOURCES | inputs)[0]


def speech_in(prompt: str) -> str:
    """It stands before the caption."""
    return prompt[: prompt.rindex("a lighthouse")]


WAYS: dict[str, dict[str, str]] = {"Rules and MiniLM": {}, "Rules alone": {"speech_model": ""}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=("tuning", "aside"))
    chosen, table = memos(parser.parse_args().half), Table("The thing asked for, from a memo")
    for name, inputs in WAYS.items():
        composed(chosen[0].memo, **inputs)  # loads the model
        start = time.perf_counter()
        picked = [(memo, speech_in(composed(memo.memo, **inputs))) for memo in chosen]
        table.add(
            {
                "way": name,
                "whole thing found": mean(float(memo.is_found_in(text)) for memo, text in picked),
                "with small talk": mean(float(memo.leaks_into(text)) for memo, text in picked),
                "seconds a memo": (time.perf_counter() - start) / len(chosen),
            }
        )


if __name__ == "__main__":
    main()
