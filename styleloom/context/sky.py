"""Takes light and sky out of other sources' phrases, where the weather gives them."""

import re

from .phrases import PREPOSITIONS, parts

_ADJECTIVES = "sunny|sunlit|moonlit|starlit|starry|cloudy|overcast|foggy|misty|hazy|rainy|stormy|windy|nighttime"
_NOUNS = (
    "sky|skies|sun|moon|sunset|sunrise|dawn|dusk|twilight|night|nighttime|night time|day|daytime|evening|morning|"
    "daylight|sunlight|sunshine|moonlight|clouds|fog|mist|haze|rain|storm|thunderstorm|lightning"
)
_IN_A_MOOD = re.compile(rf"\b(?:{_ADJECTIVES}|{_NOUNS}|light|lighting|shadows?|still air|bright|dark$)\b", re.I)
# A part of a scene is about what it ends in: "at night" and "with a blue sky", but not "on a night stand".
_A_PART = re.compile(rf"\b(?:{_NOUNS}|the dark)(?: (?:setting|rising|shining))?(?: in the \w+| \w+ it)?$", re.I)
_ADJECTIVE = re.compile(rf"\b(an? )?(?:(?:{_ADJECTIVES}) )+(?=(\w))", re.I)
_PREPOSITION = re.compile(rf"^ (?:{PREPOSITIONS}|and) ", re.I)


def out_of_a_mood(phrase: str) -> str:
    """Empty if the phrase speaks of them at all."""
    return "" if _IN_A_MOOD.search(phrase) else phrase


def out_of_a_scene(phrase: str) -> str:
    """ "A sunny beach at dawn" is "a beach", and "a sunset over the sea" is "the sea"."""
    kept = "".join(part for part in parts(phrase) if not _A_PART.search(part) or _has_more(part))
    return _ADJECTIVE.sub(_article, _PREPOSITION.sub("", kept)).strip()


def _has_more(part: str) -> bool:
    """As in "a man watching the sunset": a second article shows that the part began with something else."""
    return not part.startswith(" ") and bool(re.search(r" (?:an?|the) ", re.sub(r" in the \w+$", "", part), re.I))


def _article(found: re.Match[str]) -> str:
    return "" if not found[1] else "an " if found[2].lower() in "aeiou" else "a "
