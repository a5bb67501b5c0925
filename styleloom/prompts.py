"""A set of prompts, in which each line owns its noise."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

MAX_PROMPTS = 256
# KSampler finds noise number n by drawing the n before it, so there cannot be many.
NOISE_SLOTS = 128
_ENTRY = re.compile(r"(\d{1,6})(?:-(\d{1,6}))?(?:x(\d{1,6}))?")


@dataclass(frozen=True)
class Item:
    """`seed` follows from the line's own text and its re-rolls, never from its place in the set."""

    prompt: str
    seed: int

    @property
    def slot(self) -> int:
        return self.seed % NOISE_SLOTS


@dataclass(frozen=True)
class Numbering:
    """The line of each picture of a set, and how often lines have been re-rolled."""

    numbers: tuple[int, ...]
    rolls: Mapping[int, int] = field(default_factory=dict)

    @staticmethod
    def of(only: str, reroll: str, count: int) -> "Numbering":
        """For `count` pictures that were made with these inputs."""
        chosen = sorted(_numbers("only", only, MAX_PROMPTS)) or range(1, count + 1)
        return Numbering(tuple(chosen), _numbers("reroll", reroll, MAX_PROMPTS))

    def rerolling(self, numbers: Iterable[int]) -> str:
        """The `reroll` that redoes these lines and keeps the other pictures as they are; empty if there are none."""
        if not (again := Counter(set(numbers))):
            return ""
        rolls = sorted((again + Counter(self.rolls)).items())
        return ", ".join(str(number) if times == 1 else f"{number}x{times}" for number, times in rolls)


class NumberedLines(str):
    """Prompts as text, for any node. Those of this pack also find which lines they are."""

    numbering: Numbering


def tidy_lines(text: str) -> list[str]:
    return [line for line in map(_tidy, text.splitlines()) if line]


def lines_of(text: str, name: str = "prompts") -> list[str]:
    """The lines of a set that is to be drawn."""
    lines = tidy_lines(text)
    if len(lines) > MAX_PROMPTS:
        raise ValueError(f"`{name}` has {len(lines)} lines, and the limit is {MAX_PROMPTS}. Queue it in parts.")
    return lines


def parse(prompts: str, style: str = "", only: str = "", reroll: str = "") -> list[Item]:
    lines = lines_of(prompts)
    if not lines:
        raise ValueError("`prompts` is empty. Write one prompt on each line.")
    chosen, rolls = _numbers("only", only, len(lines)), _numbers("reroll", reroll, len(lines))
    style, seen, items = _tidy(style), Counter[str](), []
    for number, line in enumerate(lines, 1):
        # Repeats of a line count up from its slot and re-rolls count down, so they never meet.
        step = -rolls[number] * lines.count(line) + seen[line]
        seen[line] += 1
        if not chosen or number in chosen:
            prompt = f"{line.rstrip(', ')}, {style.lstrip(', ')}" if style else line
            items.append(Item(prompt, zlib.crc32(line.encode(errors="replace")) + step))
    return items


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", re.sub(r"[\x00-\x08\u200b\ufeff]", "", text)).split())


def _numbers(name: str, text: str, count: int) -> Counter[int]:
    """How often each prompt is named in a list such as "3, 5-7, 9x2"."""
    named = Counter[int]()
    text = re.sub(r"\s*[x\u00d7]\s*", "x", re.sub(r"\s*[-\u2013]\s*", "-", _tidy(text).lower()))
    for entry in re.findall(r"[^\s,;]+", text):
        match = _ENTRY.fullmatch(entry)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= count:
            raise ValueError(f"`{name}` has {entry!r}. Use prompt numbers from 1 to {count}, such as: 3, 5-7")
        named.update(dict.fromkeys(range(int(match[1]), int(match[2] or match[1]) + 1), int(match[3] or 1)))
    return named
