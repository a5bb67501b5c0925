"""Ways to pick the thing asked for out of a voice memo. Compose Prompt runs with all its other sources connected."""

import argparse
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import mean

import torch
import transformers

from harness.bootstrap import ROOT
from harness.session import run

from .report import Table

Picker = Callable[[str], str]
QUESTION = "What does the speaker want a picture of?"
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


def _instructed(name: str) -> Picker:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)

    def pick(memo: str) -> str:
        asked = f"Voice memo: {memo}\n\n{QUESTION} Give the whole description, in the speaker's words."
        tokens = model.generate(**tokenizer(asked, return_tensors="pt"), max_new_tokens=40, do_sample=False)
        return tokenizer.decode(tokens[0], skip_special_tokens=True)

    return pick


def _extractive(name: str) -> Picker:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(name)

    def pick(memo: str) -> str:
        encoded = tokenizer(QUESTION, memo, return_tensors="pt", return_token_type_ids=False)
        found, first = model(**encoded), encoded.sequence_ids().index(1)
        spans = (found.start_logits[0, first:, None] + found.end_logits[0, first:]).exp().triu().tril(30)
        start, end = divmod(int(spans.argmax()), len(spans))
        return tokenizer.decode(encoded["input_ids"][0, first + start : first + end + 1])

    return pick


WAYS: dict[str, Callable[[], Picker]] = {
    "Rules and MiniLM": lambda: lambda memo: speech_in(composed(memo)),
    "Rules alone": lambda: lambda memo: speech_in(composed(memo, speech_model="")),
    "The first 30 words": lambda: lambda memo: " ".join(memo.split()[:30]),
    "flan-t5-small": lambda: _instructed("google/flan-t5-small"),
    "flan-t5-base": lambda: _instructed("google/flan-t5-base"),
    "distilbert, SQuAD": lambda: _extractive("distilbert/distilbert-base-cased-distilled-squad"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=("tuning", "aside"))
    chosen, table = memos(parser.parse_args().half), Table("The thing asked for, from a memo")
    for name, make in WAYS.items():
        with torch.inference_mode():
            (pick := make())(chosen[0].memo)
            start = time.perf_counter()
            picked = [(memo, pick(memo.memo)) for memo in chosen]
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
