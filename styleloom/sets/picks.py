"""Prompt Set's `only` and `reroll`, which name items by their numbers or their names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

from .lines import tidy

_ENTRY = re.compile(r'(?:"[^"]*"|[^,;"])+')
_NUMBERS = re.compile(r"#?(\d{1,6})(?:-(\d{1,6}))?(?:x(\d{1,6}))?")
_TIMES = re.compile(r"(.*?) ?[x\u00d7] ?(\d{1,6})")
_WORD = re.compile(r"[^\W\d][\w.-]*(?: [\w.-]+)*")  # a name that needs no quotation marks

Pick = tuple[range, int]  # items, and how often


def picked(source: str, text: str, count: int, names: Mapping[int, str]) -> Counter[int]:
    """How often each of `count` items is named in a list such as "3, 5-7, 9x2, fox, red hen x2"."""
    numbers = {name.casefold(): number for number, name in names.items()}
    rises, seen = [0] * (count + 2), [0] * (count + 2)  # at the ends of ranges, so that a long one costs no more
    for entry in filter(None, map(str.strip, _ENTRY.findall(tidy(text).casefold()))):
        by_name, by_number = _by_name(entry, numbers), list(_by_number(entry, count))
        if by_name and all(by_number) and by_number != [by_name]:
            raise ValueError(
                f'`{source}` has {entry}, which is both a name and a number. Write "{entry}" for the name, '
                f"or #{entry} for the number."
            )
        found = [by_name] if by_name else by_number
        if not all(found):
            such = f", or names such as {next(iter(names.values()))}" if names else ""
            raise ValueError(f"`{source}` has {entry[:60]!r}. Use numbers from 1 to {count}, such as 3, 5-7{such}.")
        for run, times in filter(None, found):
            for totals, amount in ((rises, times), (seen, 1)):
                totals[run.start] += amount
                totals[run.stop] -= amount
    counts = zip(accumulate(rises), accumulate(seen), strict=True)
    return Counter({number: times for number, (times, is_named) in enumerate(counts) if is_named})


def _by_name(entry: str, numbers: Mapping[str, int]) -> Pick | None:
    repeated = _TIMES.fullmatch(entry)
    for name, times in [(entry, "1"), *([repeated.groups()] if repeated else [])]:
        if number := numbers.get(name) or numbers.get(name.strip('"')):
            return range(number, number + 1), int(times)
    return None


def _by_number(entry: str, count: int) -> Iterator[Pick | None]:
    """None for a word that is no number or range of the set."""
    for word in re.sub(r" ?[x\u00d7] ?", "x", re.sub(r" ?[-\u2013] ?", "-", entry)).split():
        found = _NUMBERS.fullmatch(word)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        yield (range(first, last + 1), int(found[3] or 1)) if found and 0 < first <= last <= count else None


@dataclass(frozen=True)
class Numbering:
    """The number of each picture's item, what `reroll` holds, and the names of the set's items."""

    numbers: tuple[int, ...]
    rolls: Mapping[int, int] = field(default_factory=dict)
    names: Mapping[int, str] = field(default_factory=dict)

    def rerolling(self, numbers: Iterable[int]) -> str:
        """The `reroll` that redoes these items and keeps the other pictures as they are; empty if there are none."""
        if not (again := Counter(set(numbers))):
            return ""
        taken = set(self.names.values())
        return ", ".join(self._entry(*roll, taken) for roll in sorted((again + Counter(self.rolls)).items()))

    def _entry(self, number: int, times: int, taken: set[str]) -> str:
        """By name where there is one, since a name moves with its row."""
        if (name := self.names.get(number)) and '"' not in name:
            label = name if _WORD.fullmatch(name) and f"{name} x{times}" not in taken else f'"{name}"'
            return label if times == 1 else f"{label} x{times}"
        return "#" * bool(taken) + (str(number) if times == 1 else f"{number}x{times}")


class NumberedLines(str):
    """Finished prompts as text, for any node. Those of this pack also find which items they are."""

    numbering: Numbering
