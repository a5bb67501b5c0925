"""Picks what can be drawn out of a voice memo, and leaves the greetings, the request and the small talk.

Words of talk ("I", "please", "anyway") cut each sentence into stretches. A stretch scores by how much it reads like a
caption, by what is said around it, and by what a text model makes of its meaning. The best is taken, with its
neighbours that describe the same scene.
"""

import heapq
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from . import memo_words as english
from .phrases import SENTENCE_END, phrases, plain

NEARBY = 120  # characters before and after a stretch that can speak of it
# Losing the thing asked for is worse than keeping a stray phrase, so a rival within this margin is taken too.
MARGIN, MOST_SCENES = 2.0, 3
MOST_JUDGED = 48  # stretches of a long recording go to the model: those that the rules like best
SCENERY_POINTS = 4.0  # what the sentence model adds for a typical scene, beside the rules' points
SCENIC = 0.3  # in a scene's own sentences or those next to them, so much scenery is part of it
PLAIN_TALK = -0.5  # a continuation with less scenery than this is not part of the scene

Judge = Callable[[Sequence[str]], list[float]]


@dataclass(frozen=True)
class Stretch:
    """`lead` is the talk between the last stretch and this one, and `clause` all of its clause that comes before it.

    `earlier` and `later` reach into the sentences on each side.
    """

    text: str
    sentence: int
    lead: str
    clause: str
    earlier: str
    later: str

    @property
    def opening(self) -> str:
        """Its text, from the last comma or "and" of its lead."""
        return re.split(r", |\band ", self.lead, flags=re.I)[-1].lstrip() + self.text

    @property
    def is_retracted(self) -> bool:
        return bool(english.RETRACTING.search(self.later))

    @property
    def is_denied(self) -> bool:
        return bool(english.DENYING.search(self.lead.rpartition(",")[2]))

    @property
    def is_a_statement(self) -> bool:
        return not english.PLACING.match(self.text) and bool(english.STATING.search(self.text))


def drawable(memo: str, judge: Judge | None) -> list[str]:
    """Phrases, the thing asked for first. A memo that asks for nothing gives its most picture-like words.

    `judge` gives each phrase its scenery. It is called only if there is a choice to make.
    """
    if not english.ENGLISH.search(memo):
        return list(phrases(memo))
    stretches = [stretch for stretch in _stretches(memo) if not stretch.is_denied]
    points = dict(heapq.nlargest(MOST_JUDGED, enumerate(map(_points, stretches)), key=lambda entry: entry[::-1]))
    texts = [stretches[index].text for index in points]
    scenery = dict(zip(points, judge(texts) if judge and len(texts) > 1 else [0.0] * len(texts), strict=True))
    scores = {index: points[index] + SCENERY_POINTS * scenery[index] for index in points}
    ranked = sorted(scores, key=lambda index: -scores[index])[:MOST_SCENES]
    chosen: list[int] = []
    for index in ranked:
        if scores[index] > scores[ranked[0]] - MARGIN:
            chosen += _scene(stretches, index, scenery)
    return list(dict.fromkeys(stretches[index].text for index in chosen))


def _stretches(memo: str) -> Iterator[Stretch]:
    text = english.FILLER.sub("", plain(memo).replace("\u2019", "'"))
    sentences = [" ".join(one.split()) for one in re.split(SENTENCE_END, text) if one.strip()]
    for number, sentence in enumerate(sentences):
        previous = "".join(sentences[max(0, number - 1) : number])[-NEARBY:]
        following = ". ".join(sentences[number + 1 : number + 2])[:NEARBY]
        last = 0
        for start, end in _between_talk(sentence):
            before = sentence[max(0, start - NEARBY) : start]
            yield Stretch(
                text=sentence[start:end],
                sentence=number,
                lead=sentence[last:start],
                clause=re.split(r"[,;]|\b(?:but|so|anyway)\b", before, flags=re.I)[-1],
                earlier=f"{previous}. {before}",
                later=f"{sentence[end : end + NEARBY]}. {following}.",
            )
            last = end


def _between_talk(sentence: str) -> Iterator[tuple[int, int]]:
    edges = [0, *(edge for talk in english.TALK.finditer(sentence) for edge in talk.span()), len(sentence)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        start += len(english.OPENING.findall(sentence[start : min(end, start + NEARBY)])[0])
        end -= len(english.CLOSING.findall(sentence[max(start, end - NEARBY) : end])[0])
        if _content(sentence[start:end]):
            yield start, end


def _content(text: str) -> int:
    """The number of words that could be drawn."""
    return len(re.findall(r"\w[\w'-]*", english.GRAMMAR.sub("", english.EVERYDAY.sub("", text))))


def _points(stretch: Stretch) -> float:
    """They were set on the tuning half of the memos in the tests."""
    text, lead = stretch.text, stretch.lead.rstrip(", ").rpartition(",")[2]
    drawing, wishing = english.DRAWING.search(lead), english.WISHING.search(lead)
    signs = (
        (2, english.INDEFINITE.match(text)),
        (1, english.PLACING.search(text)),
        (3.5, drawing),
        (2, wishing and not drawing),
        (1.5, english.PICTURE.search(stretch.earlier.rpartition(". ")[2])),
        (0.5, english.PICTURE.search(stretch.earlier)),
        (1.5, not english.OPENER.sub("", stretch.clause).strip() and not stretch.is_a_statement),
        (2, english.POINTING_BACK.search(stretch.later)),
        (-2, english.SPEAKER.search(stretch.clause) and not (drawing or wishing)),
        (-2, stretch.is_a_statement and not drawing),
        (-4, stretch.is_retracted),
    )
    everyday = len(english.EVERYDAY.findall(text))
    return 0.5 * min(_content(text), 6) - 1.5 * min(everyday, 2) + sum(points for points, seen in signs if seen)


def _scene(stretches: Sequence[Stretch], index: int, scenery: Mapping[int, float]) -> list[int]:
    """The stretch with those that grammar ties to it, and those close by that sound like a scene too."""
    first = last = index
    while first and _leads_into(stretches[first - 1], stretches[first]):
        first -= 1
    while last + 1 < len(stretches) and _goes_on(stretches[last], stretches[last + 1]):
        last += 1
    tied = {one for one in range(first, last + 1) if one <= index or scenery.get(one, 0) > PLAIN_TALK}
    standing = {one: value for one, value in scenery.items() if not stretches[one].is_retracted}
    sentences = range(stretches[first].sentence - 1, stretches[last].sentence + 2)
    close = {one: value for one, value in standing.items() if stretches[one].sentence in sentences}
    tied |= {one for one, value in close.items() if value > SCENIC}
    earlier = [one for one in close if one < first]
    if earlier and english.STANDING_IN.search(stretches[first].opening):
        tied.add(max(earlier, key=close.__getitem__))
    return sorted(tied)


def _goes_on(one: Stretch, following: Stretch) -> bool:
    """As "with a sail" does after a comma, or "He has a hat" in the next sentence."""
    if english.EVERYDAY.search(following.text) or english.SPEAKER.search(following.lead):
        return False
    if following.sentence == one.sentence:
        return not english.OPENER.search(re.sub(r"\b(?:and|please)\b", "", following.lead))
    return following.sentence == one.sentence + 1 and bool(english.GOING_ON.match(following.opening))


def _leads_into(one: Stretch, following: Stretch) -> bool:
    """As the first item of a list does, or the thing before "with a sail"."""
    if not one.is_a_statement and english.PLACING.match(following.opening):
        return following.sentence <= one.sentence + 1
    is_listed = following.sentence == one.sentence and not re.sub(r",|\band\b", "", following.lead).strip()
    return is_listed and not (one.is_a_statement or english.SPEAKER.search(one.clause))
