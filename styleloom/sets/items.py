"""The items of a set. Each owns its noise and its file's name, whatever stands around it."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import choices, lines, table
from .lines import Row, tidy
from .names import portable
from .picks import NumberedLines, Numbering, picked

MAX_DRAWN = 256  # in one job, whose pictures all stay in RAM
MAX_ROWS = 100_000  # read in a few seconds
SEED_BYTES = 6  # a spreadsheet keeps 15 digits, and JavaScript 53 bits
NAME_WORDS = 60  # the characters of a prompt that name its file
TABLE_SUFFIXES = (".csv", ".tsv")


def seed_of(*causes: object) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(causes).encode(), digest_size=SEED_BYTES).digest(), "big")


@dataclass(frozen=True)
class Item:
    """`seed` follows from the row's name, text and re-rolls, and not from its place. `prompt` is ready to encode."""

    number: int
    row: Row
    prompt: str
    negative: str
    rolls: int
    seed: int

    @property
    def stem(self) -> str:
        """Its file's name, without a suffix."""
        if self.row.name:
            return portable(re.sub(r"\.png$", "", self.row.name, flags=re.I))
        return portable(f"{self.number:03} {self.row.text[:NAME_WORDS].rstrip(', ')}")

    def noise_seed(self, sampler_seed: int, variation: int = 0) -> int:
        """The seed at which a KSampler draws this item from a plain prompt and an empty latent."""
        return seed_of(sampler_seed, self.seed, variation)

    def record(self, sampler_seed: int | None) -> dict[str, object]:
        return {
            "item": self.number,
            "name": self.row.name,
            "prompt": self.prompt,
            "negative": self.negative,
            "reroll": self.rolls,
            "seed": sampler_seed,
        }


@dataclass(frozen=True)
class PromptSet:
    """`items` are those to draw, of the `total` that the set has."""

    items: tuple[Item, ...]
    total: int
    numbering: Numbering
    style: str = ""

    def finished_prompts(self) -> NumberedLines:
        text = NumberedLines("\n".join(item.prompt for item in self.items))
        text.numbering = self.numbering
        return text

    def picks(self, source: str, count: int) -> list[int]:
        """For each item, which of `count` pictures is its own. They came by the input `source`."""
        if count == 1:
            return [0] * len(self.items)
        if count == len(self.items):
            return list(range(count))
        if count == self.total:
            return [item.number - 1 for item in self.items]
        chosen = f", of which `only` chooses {len(self.items)}" * (len(self.items) != self.total)
        raise ValueError(
            f"{source} has {count} pictures, and the Prompt Set has {self.total} prompts{chosen}. "
            "Give one picture for all, or one for each prompt, in the same order."
        )


def read(text: str, source: str = "prompts", suffix: str = "") -> list[Row]:
    """The rows of a table or a list. `suffix` is that of the file that it came from."""
    lines.check_length(source, len(text))
    if heading := table.heading_of(source, text):
        rows = list(table.rows(source, text, heading))
    elif suffix in TABLE_SUFFIXES:  # one column, in which a spreadsheet quotes the cells that have commas
        table.refuse_columns(source, text, table.DELIMITERS.replace("|", ""))
        rows = list(table.rows(source, text, table.Heading(-1, "\t", {"prompt": 0}, 1, True)))
    else:
        table.refuse_columns(source, text, "\t")
        rows = list(lines.listed(text))
    if len(rows) > MAX_ROWS:
        raise ValueError(f"`{source}` has {len(rows):,} prompts, and the limit is {MAX_ROWS:,}. Split it.")
    return rows


def read_file(path: Path, source: str = "file") -> list[Row]:
    if path.suffix.lower() not in (*TABLE_SUFFIXES, ".txt"):
        raise ValueError(f"`{source}` is {path.name!r}. Use a .csv, .tsv or .txt file; save a workbook as CSV UTF-8.")
    lines.check_length(source, path.stat().st_size)
    try:
        rows = read(path.read_text(encoding="utf-8-sig"), source, path.suffix.lower())
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not in UTF-8. Save it again as 'CSV UTF-8'.") from None
    if not rows:
        raise ValueError(f"`{source}` is {path.name!r}, which has no prompts.")
    return rows


def prompt_set(rows: Sequence[Row], style: str = "", only: str = "", reroll: str = "") -> PromptSet:
    if not rows:
        raise ValueError("`prompts` is empty. Write one prompt on each line.")
    names = {number: row.name for number, row in enumerate(rows, 1) if row.name}
    chosen, rolls = (picked(name, text, len(rows), names) for name, text in (("only", only), ("reroll", reroll)))
    style, twins, items = tidy(style), Counter[tuple[str, str]](), []
    for number, row in enumerate(rows, 1):
        times = row.rolls + rolls[number]
        seed = seed_of(row.name, row.text, twins[row.name, row.text], times)
        twins[row.name, row.text] += 1
        words = f"{row.text.rstrip(', ')}, {style.lstrip(', ')}" if style else row.text
        prompt, negative = (tidy(choices.chosen(text, seed)) for text in (words, row.negative))
        items.append(Item(number, row, prompt, negative, times, seed))
    _check_names(items)
    drawn = tuple(item for item in items if not chosen or item.number in chosen)
    return PromptSet(drawn, len(rows), Numbering(tuple(item.number for item in drawn), rolls, names), style)


def check_drawn(source: str, count: int) -> None:
    if count > MAX_DRAWN:
        raise ValueError(
            f"`{source}` has {count} prompts to draw, and a job's limit is {MAX_DRAWN}. "
            f"Draw them in parts, with Prompt Set's `only` at 1-{MAX_DRAWN} first, or use the batch command."
        )


def _check_names(items: Sequence[Item]) -> None:
    """Before anything is drawn. Windows and macOS do not tell letter cases apart."""
    owners: dict[str, Item] = {}
    for item in items:
        if (first := owners.setdefault(item.stem.casefold(), item)) is not item:
            raise ValueError(
                f"Items {first.number} and {item.number} would both be saved as {item.stem}.png. "
                "Give each a name of its own."
            )
