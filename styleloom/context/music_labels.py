"""What CLAP listens for, and how each label would look."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .phrases import plain

MAX_LABELS, MAX_CHARACTERS = 200, 100_000  # each label takes a pass of the text model
SENTENCES = {
    "genres": "This is {} music.",
    "moods": "This music sounds {}.",
    "instruments": "This is music played on {}.",
}
# Each label has a phrase that is not about light or sky, which stays when the weather gives those.
DEFAULTS = {
    "genres": """classical: ornate, stately
jazz: smoky, late-night glow
blues: weathered, indigo dusk
rock: gritty, bold contrast
heavy metal: dark iron, jagged shapes
pop: glossy, candy colours
hip hop: urban, spray paint
electronic: neon, geometric
ambient: misty, wide open space
folk: rustic, handmade
country: dusty, golden fields
reggae: sunlit, tropical
latin: carnival, hot colours
cinematic: epic scale, dramatic light""",
    "moods": """joyful: festive, bright, sunny colours
calm: tranquil, soft light, still air
melancholic: muted blues, fading light
dark: brooding, deep shadows
majestic: grand, towering
energetic: dynamic, sweeping motion
romantic: warm rose tones
mysterious: enigmatic, fog, half-light
nostalgic: faded, sepia warmth
futuristic: chrome, glowing lines
aggressive: ferocious, stormy, harsh light
playful: whimsical, rounded shapes""",
    "instruments": """piano: polished, elegant
strings: flowing lines
acoustic guitar: warm wood
electric guitar: sparks, sharp edges
brass: gleaming gold
woodwinds: airy, leafy
drums: bold repeating patterns
synthesizer: luminous gradients
choir: soaring, shafts of light
organ: vaulted, gothic""",
}

_LABEL_HEADING = re.compile(r"(?:label|name|tag|genre|mood|instrument)s?", re.I)
_WORDS_HEADING = re.compile(r"\b(?:words?|prompts?|descriptions?)\b", re.I)
_COMMENT = re.compile(r'^[\s"]*(?:#|//).*|\s(?:#|//)\s.*')
_BULLET = re.compile(r"^(?:[-*\u2022\u2013]|\d{1,3}[.)])\s+")
_FIRST_SEPARATOR = re.compile(r'(?:"(?:[^"]|"")*"|(?!"))[^\t|;,]*([\t|;,])')


@dataclass(frozen=True)
class Label:
    group: str
    name: str
    words: str

    @property
    def sentence(self) -> str:
        return SENTENCES[self.group].format(self.name)


def parse_labels(groups: dict[str, str]) -> list[Label]:
    """Each line is "label: words to draw", a label that stands for itself, or a row of a table with those columns."""
    labels: dict[tuple[str, str], Label] = {}
    for group, text in groups.items():
        for name, words in _pairs(_rows(group, text)):
            if not name:
                raise ValueError(f"`{group}` has the words {words!r} with no label. Write 'label: words to draw'.")
            labels.setdefault((group, name.casefold()), Label(group, name, words or name))
    if not 0 < len(labels) <= MAX_LABELS:
        raise ValueError(f"`genres`, `moods` and `instruments` hold {len(labels)} labels. Give 1 to {MAX_LABELS}.")
    return list(labels.values())


def _pairs(found: Iterable[list[str]]) -> Iterator[tuple[str, str]]:
    """Labels and their words. A heading says which columns they are in, and what stands above it is a title."""
    rows = list(found)
    filled = [index for row in rows for index, cell in enumerate(row) if cell]
    label = min(filled, default=0) if len(rows) > 1 else 0  # a table need not begin in the first column
    words = slice(label + 1, None)
    for number, row in enumerate(rows):
        labels = [index for index, cell in enumerate(row) if _LABEL_HEADING.fullmatch(cell)]
        described = [index for index, cell in enumerate(row) if _WORDS_HEADING.search(cell)]
        if labels and described:
            rows, label, words = rows[number + 1 :], labels[0], slice(described[0], described[0] + 1)
            break
    for row in rows:
        if not _LABEL_HEADING.fullmatch(name := "".join(row[label : label + 1])):
            yield name, ", ".join(filter(None, row[words]))


def _rows(group: str, text: str) -> Iterator[list[str]]:
    text = plain(text).replace("\uff1a", ":")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"`{group}` has {len(text)} characters; the limit is {MAX_CHARACTERS}. Shorten it.")
    lines = [_BULLET.sub("", _COMMENT.sub("", line).strip(" ")).strip("|") for line in text.splitlines()]
    lines = [line for line in lines if re.search(r"\w", line) and not re.fullmatch("sep=.", line)]
    separators = [_separator(line) for line in lines]
    for line, separator in zip(lines, separators, strict=True):
        if separator in (",", ";") and (len(lines) == 1 or len(set(separators)) > 1) and '"' not in line:
            raise ValueError(
                f"`{group}` has the line {line!r}, which may be one label or several. "
                "Write one 'label: words to draw' on each line."
            )
        (cells,) = csv.reader([line], delimiter=separator or "\t", skipinitialspace=True)
        name, _, words = cells[0].partition(":")
        yield list(map(_tidy, (name, words, *cells[1:]) if words else (name, *cells[1:])))


def _separator(line: str) -> str:
    """Of the cells in a row. Commas after a colon are between words."""
    if "\t" in line:
        return "\t"
    found = _FIRST_SEPARATOR.match(line)
    return found[1] if found and (line.startswith('"') or ":" not in found[0]) else ""


def _tidy(cell: str) -> str:
    return " ".join(cell.split()).strip(" ,;")
