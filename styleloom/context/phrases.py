"""Where a text may be cut: between phrases, and before a part such as "on a cliff"."""

import re
from collections.abc import Iterator

LONGEST_PART = 12  # words; past that, a run with no joint is no phrase, and may end at any word
_ABBREVIATIONS = "".join(rf"(?<!\b{word})" for word in ("[^\\W\\d]", "Dr", "Mr", "Mrs", "Ms", "St", "Mt", "Jr", "vs"))
# Not the point in "1.5", "Dr. Who" or "J.M.W. Turner", nor the comma in "1,000".
SENTENCE_END = rf"[\n!?\u2026\u3002\uff01\uff1f]|\.\.+|{_ABBREVIATIONS}\.(?=\s)|(?<!\.[^\W\d])\.\s*$"
_PHRASE_END = re.compile(rf"{SENTENCE_END}|[;\u3001\uff0c\uff1b]|,(?!\d)|(?<!\d),")
PREPOSITIONS = (
    "in front of|on top of|in the middle of|next to|close to|out of|surrounded by|covered in|covered with|filled with|"
    "above|across|against|along|among|around|at|behind|below|beneath|beside|between|by|during|from|in|inside|into|near|"
    "on|onto|outside|over|overlooking|past|through|towards?|under|underneath|with|within"
)
_JOINT = re.compile(
    rf" (?:(?:{PREPOSITIONS}|while|as|holding|wearing|carrying)(?= \S)|and(?= (?:an?|the|some|two|three) ))"
    r"(?! (?:it|them|top)\b| the (?:background|foreground|distance)\b)",
    re.I,
)
_WORD = re.compile(r" ?(?:[\u3040-\u9fff]|[^\s\u3040-\u9fff]{1,40})")  # CJK has no spaces to cut at


def plain(text: str) -> str:
    """Without the invisible characters that come with pasted text."""
    return re.sub(r"[\x00-\x08\x0e-\x1f\u200b\ufeff]", "", text).replace("\r", "\n")


def phrases(text: str) -> Iterator[str]:
    return filter(None, (" ".join(piece.split()) for piece in _PHRASE_END.split(plain(text))))


def parts(phrase: str) -> Iterator[str]:
    """They add up to the phrase, and any first few of them read as a whole."""
    start = joint_end = 0
    for joint in _JOINT.finditer(phrase):
        if joint.start() > joint_end:  # "from | behind a tree" would leave "from"
            yield from _bounded(phrase[start : joint.start()])
            start = joint.start()
        joint_end = joint.end()
    yield from _bounded(phrase[start:])


def typed_parts(text: str) -> Iterator[str]:
    """As `parts`, for a line that keeps its own punctuation."""
    start = 0
    for end in _PHRASE_END.finditer(text):
        if phrase := text[start : end.start()].rstrip():
            yield from parts(phrase)
            start += len(phrase)
    yield from parts(text[start:])


def words(text: str) -> list[str]:
    """They add up to the text."""
    return _WORD.findall(text)


def _bounded(part: str) -> Iterator[str]:
    if found := words(part):
        yield "".join(found[:LONGEST_PART])
        yield from found[LONGEST_PART:]
