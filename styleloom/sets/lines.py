"""A list of prompts, as people type and paste it."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

MAX_CHARACTERS = 4_000_000  # 20,000 rows of 200
MAX_REROLLS = 999_999  # six digits
# Marks of direction, soft hyphens and the like. Joiners stay: emoji and Persian need them.
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1b\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
# "#1 fan" and "#ff8800 wall" are prompts, and the slashes of an address are no comment.
_COMMENT = re.compile(r"^\s*#(?!\d|[0-9a-f]{6}\b).*|(?<!\S)//.*|(?<=\s)#\s(?!\d).*", re.I)
_BLOCK_COMMENT = re.compile(r"/\*(?:(?!/\*).)*?\*/", re.S)
_BULLET = re.compile(r"(?:[-*+>\u2013\u2014]\s|[\u00b7\u2022\u2023\u25aa\u25cf\u25e6\uf0b7]\s?)(?:\[[ xX]\]\s)?")
_NUMBER = re.compile(r"\(?(\d{1,6})(?:[.):]| -)(?:\s|$)")
_LOW_NUMBER = 999  # "1984: a poster" has no list number, unless it follows 1983
_REROLL = re.compile(r"\[ ?re-?roll ?[:=x]? ?(\d{0,6}) ?\]", re.I)


@dataclass(frozen=True)
class Row:
    """A prompt as it was typed. `line` is where it begins in its text, from 0."""

    text: str
    line: int
    name: str = ""
    negative: str = ""
    rolls: int = 0


def visible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", visible(text)).split())


def says_something(text: str) -> bool:
    """Whether it has a letter, a digit or an emoji, which ",,," and "-----" do not."""
    return any(character.isalnum() or unicodedata.category(character) == "So" for character in text)


def is_comment(line: str) -> bool:
    return bool(_COMMENT.fullmatch(line.strip()))


def check_length(name: str, length: int) -> None:
    if length > MAX_CHARACTERS:
        raise ValueError(f"`{name}` has {length:,} characters, and the limit is {MAX_CHARACTERS:,}. Split it.")


def listed(text: str) -> Iterator[Row]:
    """A row for each line that has a prompt, without its comment, bullet or number."""
    uncommented = _BLOCK_COMMENT.sub(lambda found: " " + "\n" * (len(found[0].splitlines()) - 1), visible(text))
    last_number = 0
    for place, line in enumerate(uncommented.splitlines()):
        line = _COMMENT.sub("", tidy(line)).strip()
        if bullet := _BULLET.match(line):
            line = line[bullet.end() :]
        elif (number := _NUMBER.match(line)) and (int(number[1]) <= _LOW_NUMBER or int(number[1]) == last_number + 1):
            line, last_number = line[number.end() :], int(number[1])
        words, rolls = without_reroll(line)
        if says_something(words):
            yield Row(words, place, rolls=rolls)


def without_reroll(text: str) -> tuple[str, int]:
    """The words, and the count of a "[reroll 2]" among them."""
    return tidy(_REROLL.sub(" ", text)), sum(int(count or 1) for count in _REROLL.findall(text))


def with_reroll(line: str, rolls: int) -> str:
    """A line of a list with this count after its words, and before its comment."""
    line = _REROLL.sub("", line)
    end = min((found.start() for found in (_COMMENT.search(line), re.search(r"/\*", line)) if found), default=len(line))
    return f"{line[:end].rstrip()} [reroll {rolls}] {line[end:]}".rstrip()
