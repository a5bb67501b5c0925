"""Several texts as one prompt, in which each has its share of the tokens."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice

from . import sky
from .memo import Judge, drawable
from .phrases import parts, phrases, plain, typed_parts, words

MAX_CHARACTERS = 1_000_000  # several times what two hours of speech give
COMPARED_WORDS = 200  # of a source, to show what was left out of it
OPENING_PARTS = 8  # of a phrase can be repeated by a shorter one
LONGEST_TOKEN = 40  # characters
Count = Callable[[str], int]


@dataclass(frozen=True)
class Kind:
    """`share` is its part of the tokens that typed text leaves, or None for typed text.

    Of talk, only what can be drawn is taken. `under_weather` is what is left of a phrase where the weather gives light
    and sky.
    """

    share: float | None
    is_talk: bool = False
    under_weather: Callable[[str], str] = str


# In the order of the prompt.
KINDS = {
    "subject": Kind(None),
    "speech": Kind(6, is_talk=True),
    "caption": Kind(3, under_weather=sky.out_of_a_scene),
    "weather": Kind(2),
    "music": Kind(1.5, under_weather=sky.out_of_a_mood),
    "tone": Kind(1, under_weather=sky.out_of_a_mood),
    "style": Kind(None),
}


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

    @property
    def is_typed(self) -> bool:
        return KINDS[self.name].share is None

    @property
    def share(self) -> float:
        return (KINDS[self.name].share or 0) * self.emphasis


@dataclass(frozen=True)
class Omission:
    source: str
    reason: str
    text: str


@dataclass(frozen=True)
class Composition:
    """`omissions` are for the user to see; only the start of a long one is there."""

    prompts: list[str]
    omissions: list[Omission]


def compose(
    subjects: Sequence[Source], others: Sequence[Source], budget: int, count: Count, judge: Judge | None
) -> Composition:
    """A prompt for each subject, of at most `budget` tokens as `count` counts those of a word."""
    others = [source for source in others if source.emphasis > 0 and source.text.strip()]
    context, omissions = _read([source for source in others if not source.is_typed], budget, judge)
    prompts = []
    for subject in subjects:
        typed = [source for source in (subject, *others) if source.is_typed and source.emphasis > 0]
        prompt = _Prompt(budget, count)
        for source in typed:
            prompt.add_typed(source)
        prompt.share_out(dict(_without_repeats(context, list(prompt.texts.values()))))
        prompts.append(prompt.text)
        omissions += prompt.omissions
    return Composition(prompts, list(dict.fromkeys(omissions)))


def _read(
    sources: Sequence[Source], budget: int, judge: Judge | None
) -> tuple[dict[Source, list[str]], list[Omission]]:
    """Each source's phrases, the one with the largest share first."""
    has_weather = any(source.name == "weather" for source in sources)
    context, omissions = {}, []
    for source in sorted(sources, key=lambda source: -source.share):
        kind = KINDS[source.name]
        said = drawable(source.text, judge) if kind.is_talk else phrases(source.text)
        # One phrase more than could ever fit, and no more of each, so that there is always a rest to show.
        heard = islice(dict.fromkeys(said), budget + 1)
        found = ["".join(words(phrase)[: 2 * budget]) for phrase in heard]
        kept = list(map(kind.under_weather, found)) if has_weather else found
        context[source] = list(filter(None, kept))
        if kind.is_talk and (lost := _lost(source.text, " ".join(found))):
            omissions.append(Omission(source.name, "nothing to draw", lost))
        if lost := ", ".join(filter(None, (_lost(a, b) for a, b in zip(found, kept, strict=True) if a != b))):
            omissions.append(Omission(source.name, "the weather gives light and sky", lost))
    return context, omissions


def _lost(text: str, kept: str) -> str:
    """The start of the text, with dots where runs of its words were kept."""
    all_words, kept_words = (one.split(maxsplit=COMPARED_WORDS)[:COMPARED_WORDS] for one in (text, kept))
    before, after = ([word.strip(",;:.!?") for word in one] for one in (all_words, kept_words))
    start, runs = 0, []
    for end, _, size in difflib.SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks():
        if size != 1 or all_words[end].lower() not in ("a", "an", "the"):  # a lone article matches by chance
            runs.append(" ".join(all_words[start:end]))
            start = end + size
    return " \u2026 ".join(filter(None, runs))


def _without_repeats(context: dict[Source, list[str]], typed: Sequence[str]) -> Iterator[tuple[Source, list[str]]]:
    """A repeat is a phrase that another opens with. Lying within one, as in "no rain", is not enough."""
    said = {opening for text in typed for phrase in phrases(text) for opening in _openings(phrase)}
    for source in sorted(context, key=lambda source: -source.emphasis):
        fresh = []
        for phrase in context[source]:
            if phrase.casefold() not in said:
                fresh.append(phrase)
                said.update(_openings(phrase))
        yield source, fresh


def _openings(phrase: str) -> Sequence[str]:
    return (*accumulate(islice(parts(phrase.casefold()), OPENING_PARTS)), phrase.casefold())


@dataclass
class _Prompt:
    budget: int
    count: Count
    texts: dict[Source, str] = field(default_factory=dict)
    omissions: list[Omission] = field(default_factory=list)

    @property
    def text(self) -> str:
        return _joined(self.texts, _written)

    def add_typed(self, source: Source) -> None:
        """Whole and as it is, if it fits."""
        text = " ".join(plain(source.text).split())
        if not text or self._extend(source, text):
            return
        self._extend_while_it_fits(source, typed_parts(text))
        if source.name == "subject" and source not in self.texts:  # some of its words are better than none
            self._extend_while_it_fits(source, words(text))
        self._no_room(source, text[len(self.texts.get(source, "")) :])

    def share_out(self, context: dict[Source, list[str]]) -> None:
        """Every source gets its first part before any gets a second. Then the one furthest below its share goes on."""
        waiting = {source: _pieces(found) for source, found in context.items() if found}
        used = dict.fromkeys(waiting, 0)
        while waiting:
            source = min(waiting, key=lambda source: (used[source] / source.share, -source.share))
            piece = next(waiting[source], None)
            if piece is not None and self._extend(source, piece):
                used[source] += self._tokens(piece)
                continue
            if piece is not None:
                self._no_room(source, ", ".join(context[source])[len(self.texts.get(source, "")) :])
            del waiting[source]

    def _extend(self, source: Source, piece: str) -> bool:
        longer = self.texts | {source: self.texts.get(source, "") + piece}
        if fits := self._tokens(_joined(longer, _as_encoded)) <= self.budget:
            self.texts = longer
        return fits

    def _extend_while_it_fits(self, source: Source, pieces: Iterable[str]) -> None:
        for piece in pieces:
            if not self._extend(source, piece):
                return

    def _no_room(self, source: Source, rest: str) -> None:
        self.omissions.append(Omission(source.name, "no room", rest.strip(" ,")))

    def _tokens(self, text: str) -> int:
        """Only up to just past the budget."""
        if len(text) > LONGEST_TOKEN * self.budget:
            return self.budget + 1
        return sum(map(self.count, text.split(maxsplit=self.budget + 1)[: self.budget + 1]))


def _pieces(found: Sequence[str]) -> Iterator[str]:
    for index, phrase in enumerate(found):
        first, *rest = parts(phrase)
        yield from (f", {first}" if index else first, *rest)


def _joined(texts: dict[Source, str], write: Callable[[Source, str], str]) -> str:
    prompt = ""
    for source in sorted(texts, key=lambda source: list(KINDS).index(source.name)):
        gap = "" if not prompt else " " if prompt.endswith((",", ";")) else ", "
        prompt += gap + write(source, texts[source])
    return prompt


def _written(source: Source, text: str) -> str:
    escaped = re.sub(r"(?<!\\)[()]", r"\\\g<0>", _defused(text))
    return escaped if source.emphasis == 1 else f"({escaped}:{source.emphasis:.3g})"


def _as_encoded(source: Source, text: str) -> str:
    """What the text encoder gets. It reads a weighted part by itself."""
    unescaped = re.sub(r"\\([()])", r"\1", _defused(text))
    return unescaped if source.emphasis == 1 else f" {unescaped} "


def _defused(text: str) -> str:
    """The first would load a file as an embedding; the second would end CLIP's prompt."""
    return text.replace("embedding:", "embedding :").replace("<|", "< |")
