"""A table of prompts, as a spreadsheet saves it or as people type it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from .lines import MAX_REROLLS, Row, is_comment, says_something, tidy, visible, without_reroll

DELIMITERS = "\t;,|"
TITLE_LINES = 20  # within which the heading must come
HEADING_WORDS = 2  # a cell with more belongs to a prompt
HEADINGS = {
    "name": re.compile(r"(?:file[ _]?)?names?"),
    "prompt": re.compile(r"(?:positive[ _])?prompts?|positive"),
    "negative": re.compile(r"negatives?(?:[ _]prompts?)?"),
    "reroll": re.compile(r"re-?rolls?"),
}
_SPACE_AFTER_QUOTE = {one: re.compile(rf'(?<!")("(?:"")*) +(?={re.escape(one)}|$)') for one in DELIMITERS}
FORM = "Begin with a row of headings: name, prompt, and if you like negative and reroll."


@dataclass(frozen=True)
class Heading:
    """`line` is its place in the text, from 0. `width` counts all its cells, and `columns` has those we read."""

    line: int
    delimiter: str
    columns: dict[str, int]
    width: int
    ends_with_prompt: bool


def heading_of(source: str, text: str) -> Heading | None:
    """None if `text`, the value of the input `source`, is a plain list."""
    lines = ((place, line) for place, line in enumerate(_lines(text)) if line.strip() and not is_comment(line))
    lacks_prompt = []
    for place, line in islice(lines, TITLE_LINES):
        # The delimiter that finds most headings, and a tab if there is one column, so that its commas stay words.
        delimiter = max(DELIMITERS, key=lambda one: sum(map(bool, map(_column, _cells(line, one)))))
        cells = list(map(tidy, _cells(line, delimiter)))
        found = [column for column in map(_column, cells) if column]
        filled = list(filter(None, cells))
        if "prompt" in found and (len(found) > 1 or all(len(cell.split()) <= HEADING_WORDS for cell in filled)):
            if twice := [column for column in found if found.count(column) > 1]:
                raise ValueError(f"`{source}` has two columns for `{twice[0]}`. Remove or rename one.")
            columns = {column: index for index, column in enumerate(map(_column, cells)) if column}
            return Heading(place, delimiter, columns, len(cells), _column(filled[-1]) == "prompt")
        if "name" in found and len(filled) > 1:
            lacks_prompt = filled
    if lacks_prompt:
        raise ValueError(f"`{source}` has the columns {', '.join(lacks_prompt)[:200]}, and no `prompt`. {FORM}")
    return None


def refuse_columns(source: str, text: str, delimiters: str) -> None:
    """Without headings, nothing tells a column of names from the prompts' own words."""
    lines = [line for line in _lines(text) if says_something(line) and not is_comment(line)]
    for delimiter in delimiters:
        # A word processor puts a tab after each bullet and number.
        words = ([cell for cell in _cells(line, delimiter) if re.search(r"[^\W\d]", cell)] for line in lines)
        if len(lines) > 1 and all(len(cells) > 1 for cells in words):
            raise ValueError(f"`{source}` has several columns and no headings. {FORM}")


def rows(source: str, text: str, heading: Heading) -> Iterator[Row]:
    for line, cells in _records(source, text, heading):
        filled = [cell for cell in cells if says_something(cell)]
        # A colour's code or a hashtag may be a name, so a comment has no prompt beside it or a space after its mark.
        if not filled or (is_comment(filled[0]) and (len(filled) == 1 or re.match(r"#+\s|//", filled[0].strip()))):
            continue
        where = f"Line {line + 1} of `{source}`"
        cells = _fitted(where, cells, heading)
        values = {column: tidy(cells[index]) for column, index in heading.columns.items()}
        if all(_column(value) == column for column, value in values.items()):
            continue  # the heading again, where two tables were joined
        words, rolls = without_reroll(values["prompt"])
        if says_something(words):
            rolls += _count(where, values.get("reroll", ""))
            yield Row(words, line, values.get("name", ""), values.get("negative", ""), rolls)
        elif any(map(says_something, values.values())):
            raise ValueError(f"{where} has {tidy(filled[0])[:60]!r} and no prompt. Give it one, or begin it with #.")


def written(rows: Iterable[Row]) -> str:
    """A table that is read as these rows."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(("reroll", "name", "prompt", "negative"))  # a number first, so that no row looks like a comment
    writer.writerows((row.rolls, row.name, row.text, row.negative) for row in rows)
    return text.getvalue()


def _records(source: str, text: str, heading: Heading) -> Iterator[tuple[int, list[str]]]:
    """The cells of each record after the heading, and the line on which it begins."""
    first = heading.line + 1
    lines = (_SPACE_AFTER_QUOTE[heading.delimiter].sub(r"\1", line) for line in _lines(text)[first:])
    reader = csv.reader(lines, delimiter=heading.delimiter, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"Line {line + 1} of `{source}` has a cell that opens with a quotation mark and does not end with one "
            f'({error}). Put the whole cell in quotation marks, and double those inside it: "a ""big"" sign".'
        ) from None


def _fitted(where: str, cells: list[str], heading: Heading) -> list[str]:
    """As many cells as there are headings. Those too many are the prompt's own, if nothing else can have them."""
    extra, prompt = len(cells) - heading.width, heading.columns["prompt"]
    if not any(map(says_something, cells[heading.width :])) and heading.delimiter != "|":
        extra = min(extra, 0)
    if extra <= 0:
        return cells + [""] * -extra
    if not heading.ends_with_prompt:
        raise ValueError(
            f"{where} has {len(cells)} cells under {heading.width} headings. "
            f"Put a cell that contains {heading.delimiter!r} in quotation marks."
        )
    joint = "|" if heading.delimiter == "|" else heading.delimiter + " "
    words = joint.join(cells[prompt : prompt + extra + 1]).rstrip(joint)
    return [*cells[:prompt], words, *cells[prompt + extra + 1 :]]


def _count(where: str, cell: str) -> int:
    if not says_something(cell):
        return 0
    found = re.fullmatch(
        r"x? ?(\d+(?:[.,]\d{1,2})?(?:e\+?\d\d?)?) ?x?", cell, re.I
    )  # in any of a spreadsheet's formats
    if not found or not (count := float(found[1].replace(",", "."))).is_integer() or count > MAX_REROLLS:
        raise ValueError(
            f"{where} has {cell[:60]!r} under `reroll`. Give a whole number up to {MAX_REROLLS:,}, or nothing. "
            "If those are words of the prompt, put the prompt in quotation marks."
        )
    return int(count)


def _lines(text: str) -> list[str]:
    return [line + "\n" for line in visible(text).splitlines()]


def _cells(line: str, delimiter: str) -> list[str]:
    """Of one line, whatever its quotation marks."""
    return next(
        csv.reader([line[: csv.field_size_limit()].rstrip("\n")], delimiter=delimiter, skipinitialspace=True), []
    )


def _column(cell: str) -> str | None:
    word = tidy(cell).casefold().strip(":*`")
    return next((column for column, pattern in HEADINGS.items() if pattern.fullmatch(word)), None)
