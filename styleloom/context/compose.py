"""Several texts as one prompt."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

ORDER = ("subject", "speech", "caption", "weather", "music", "tone", "style")
IMPORTANCE = ("subject", "style", "speech", "caption", "music", "weather", "tone")
MAX_CHARACTERS = 1_000_000
# Not the point in "1.5" or the comma in "1,000".
_PHRASE_END = re.compile(r"[\n;\u3001\u3002]|[,.!?](?!\d)|(?<!\d)[,.!?]")
_WORD = re.compile(r" ?(?:[\u3040-\u9fff]|[^\s\u3040-\u9fff]{1,40})")  # CJK has no spaces to cut at


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    emphasis: float = 1.0

    def __post_init__(self) -> None:
        if len(self.text) > MAX_CHARACTERS:
            raise ValueError(
                f"`{self.name}` has {len(self.text)} characters; the limit is {MAX_CHARACTERS}. Shorten it."
            )


def compose(sources: Sequence[Source], budget: int, count: Callable[[str], int]) -> str:
    """At most `budget` tokens, as `count` counts them. The most important sources are served first."""
    ranked = sorted(sources, key=lambda s: (s.name != "subject", -s.emphasis, IMPORTANCE.index(s.name)))
    kept: dict[str, str] = {}
    said: list[str] = []
    room = budget + 1  # the last phrase needs no comma
    for source in (source for source in ranked if source.emphasis > 0):
        phrases: list[str] = []
        for phrase in _phrases(source.text):
            if room <= 1:
                break
            if any(_key(phrase) in earlier for earlier in said):
                continue
            words = [found[0] for found in islice(_WORD.finditer(phrase), room)]
            totals = [total for total in accumulate(map(count, words)) if total < room]
            whole = "".join(words[: len(totals)]) == phrase
            # Half a phrase is worth having only where the source would otherwise be left out.
            if totals and (whole or not phrases):
                phrases.append("".join(words[: len(totals)]))
                said.append(_key(phrases[-1]))
            room = room - totals[-1] - 1 if whole else 0
        if phrases:
            text = _escaped(", ".join(phrases))
            kept[source.name] = text if source.emphasis == 1 else f"({text}:{source.emphasis:.3g})"
    return ", ".join(kept[name] for name in ORDER if name in kept)


def _phrases(text: str) -> Iterator[str]:
    text = unicodedata.normalize("NFKC", text).replace("\r", "\n").replace("\\", " ")
    text = re.sub(r"[\x00-\x08\x0e-\x1f\u200b\ufeff]", "", text)
    # The first would load a file as an embedding; the second would end CLIP's prompt.
    text = re.sub(r"(?<=embedding):", " :", text).replace("<|", "< |")
    return filter(None, (" ".join(piece.split()) for piece in _PHRASE_END.split(text)))


def _key(phrase: str) -> str:
    return f" {phrase.casefold()} "


def _escaped(text: str) -> str:
    return re.sub(r"[()]", r"\\\g<0>", text)
