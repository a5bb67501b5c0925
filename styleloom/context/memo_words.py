"""The English by which a request for a picture is told from the talk around it."""

import re

from .phrases import PREPOSITIONS


def _any(*words: str, form: str = r"\b(?:{})\b") -> re.Pattern[str]:
    return re.compile(form.format("|".join(words)), re.I)


_PICTURES = (
    "pictures?|images?|drawings?|illustrations?|covers?|cards?|posters?|slides?|artwork|art|thumbnail|banner|header|"
    "logo|labels?|mascot|tattoo|brochure|flyer|calendar|wallpaper|invitations?|idea|entry|diary|blog|podcast|episode"
)
_SPEAKERS = r"(?:i|we|you|y'all)(?:'?(?:m|ve)|'(?:d|ll|re))?|(?<!and )me|(?-i:us)|myself|let'?s"
_DRAWING = (
    r"(?<!of )(?:draw|paint|sketch|illustrate|depict|generate|create|render|imagine|visuali[sz]e|shows?|features?)|"
    r"picturing|imagining|showing|featuring|(?:mind|try) (?:drawing|painting|making|doing)|"
    r"(?:make|do|give|get) (?:it|me|us|that)|(?:how|what) about|picture this|(?:whip|knock|cook) up|in mind|"
    r"(?:picture|image|drawing|illustration|cover|scene|idea)(?: of| is| with| from|:)|picture(?= an? )|"
    r"calls for|(?:settled?|decided) (?:on|for)|missing is|(?:wo|would)n't you|don'?t suppose|keep seeing|"
    r"for today is|(?:go|going|stick) (?:with|for)|to see|(?:swap|change) [\w ]{1,30}? (?:for|to)"
)
_WISHING = (
    r"wants?|wanted|needs?|(?:\w+'d|would|should)(?: \w+){0,2}? (?:like|love|prefer)|hoping for|looking for|"
    r"(?<=i )(?:fancy|suppose|think|guess|reckon|thought)|thinking(?: of| about)?|(?<='m )after|chance of|time for|"
    r"(?:should|could|can|will|must|to|let'?s) (?:be|have)|(?:can|could|may) (?:i|we) (?:have|get)|"
    r"better|manage|says|require|wanting|grateful for|help me with|something (?:more )?like|"
    r"make|do|try|put|use|add|see|wonder what"
)
_OPENERS = (
    r"ok(?:ay)?|alright|anyway|anyhow|so|but|because|yeah|yes|yep|oh|ah|thanks?|cheers|hi|hello|hey|hiya|bye|goodbye|"
    r"sorry|actually|honestly|apparently|instead|then|now|though|good (?:morning|afternoon|evening|day|night)|"
    r"(?:right|well)(?=,)|^(?:right|well)|(?<=, )right$|hang on|wait|go on|please|kindly|also|ideally"
)
_DENYING = (
    r"no|not|nor|never(?! seen)|nothing|without|(?:do|does|did|ca|should|is)n'?t(?! suppose)|"
    r"avoid|(?<!i )forget|skip|"
    r"leave (?:out|off)|instead of|rather than"
)
_OTHER_TALK = (
    r"(?<=\w )(?<!and )(?:my|our)(?= \w+ (?:is|was|has|got|said)\b)|at least|that'?s(?: all| it)?|"
    r"it'?s(?= for| an? | the | not )|that(?= is| was| would|'d|'ll|,|$)|"
    r"this|if|when|where|what|why|how|which|would|could|should|will|can(?= [iwy])|something|anything"
)
_PURPOSE = rf"(?:for|on|as) (?:the|my|our|her|his|their|an?|this|\w+'s) (?:\S+ ){{0,2}}?(?:{_PICTURES})"

# None of these is part of a scene, unless an article makes it a noun, as in "a sketch".
TALK = _any(
    *(_PURPOSE, _DRAWING, _WISHING, _DENYING, _SPEAKERS, _OPENERS, _OTHER_TALK),
    form=r"\b(?:(?<!\ba )(?<!\ban )(?<!\bthe )|(?=\w+ (?:of|is|with)\b))(?:{})(?!\w)|[,;](?!\d)"
    r"|:(?= )| [-\u2013\u2014]+ ",
)
FILLER = _any(
    r"u[mh]+|erm?|h+m+|you know(?=,)|(?<=, )like(?=,)|(?<=so )like|(?<!a )(?:kind|sort) of",
    "just|really|maybe|perhaps|basically|literally|simply",
    form=r"(?:, (?=u[mh]|er|like|you))?\b(?:{})\b,?",
)
# Words that other languages do not share. The rules would cut "ein Boot auf dem See" at a verb.
ENGLISH = _any(
    "the|and|of|with|it|my|you|we|this|that|not|please|thanks?|hi|hello|okay|u[mh](?=,)|just|maybe|draw|paint|make",
    r"show|give|want|like|picture|image|about|anyway|(?-i:I)|i'?m",
)
OPENER = _any(_OPENERS, "and|or")
PICTURE = _any(_PICTURES)
SPEAKER = _any(_SPEAKERS)
DRAWING = _any(_DRAWING, form=r"\b(?:{})(?!\w)")
WISHING = _any(_WISHING)
DENYING = _any(_DENYING)
RETRACTING = _any(
    r"(?:scrap|scratch|forget|cancel|ignore) (?:that|it)|no,? wait|wait,? no|oh,? wait|actually|second thoughts?",
    r"change of plan|changed my mind|never mind|hang on|(?<![\w,] )no(?=[,.])|at first",
)
POINTING_BACK = _any(
    r"(?:draw|paint|show|make|do|use|put|want|like|love|see|picture of)(?: me| us)? (?:that|this|it|them|those)",
    r"(?:is|that'?s|that is) (?:what|the (?:one|picture|image|cover|idea))|(?:would|'d) (?:be|do|look|work|make)",
    r"please|^ instead|(?:it|that)'?s for",
)
# For a thing that was named before.
STANDING_IN = _any(r"ones?$|those|these|him|them|^(?:he|she|they|her|his|it)|^the \w+(?: \w+)? kind")
GOING_ON = _any(
    r"(?:\w+ ){1,3}ones?|he|she|they|its|his|her|their|one of them|\w+ing|full of|put|add|have|make", PREPOSITIONS
)
# Before the first word that matters, and after the last.
OPENING = _any(
    "and|or|is|are|was|were|be|being|am|as|for|to|of|that|there|there'?s|here|have|has|had|got|get|again|more|like",
    r"(?:he|she|it|they)(?:'?s|'d|'re|'ve|'ll)?|one of th\w+",
    form=r"(?:\W*\b(?:{})\b(?!'))*\W*",
)
CLOSING = _any(
    "and|or|an?|the|is|are|was|were|be|for|to|of|it|as|too|very|my|all",
    PREPOSITIONS,
    form=r"(?:\W{{1,3}}(?:{})){{0,4}}\W{{0,9}}$",
)
INDEFINITE = _any("an?|one|two|three|four|five|six|seven|some")
PLACING = _any(PREPOSITIONS)
STATING = _any(
    r"(?<!who )(?<!that )(?:is|are|was|were|has|have|had|did|went|got|came|took|said|says|been|keeps?)",
    r"\w+'[sd](?= (?:\w+ing|an?|the|got|been|all|not|off|done)\b)|it'?s|\w+n't|your",
    r"^\w+(?<!ing)(?<!ly) (?:the|my|his|her|our)(?<!of the)",  # a verb with no subject: "rang my sister"
)
EVERYDAY = _any(
    "today|yesterday|tomorrow|tonight|again|already|still|since|last|next(?! to)|later|ago|minutes?|seconds|hours?",
    "weeks?|weekend|months?|years?|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|all (?:day|morning|afternoon)|a while",
    "meetings?|emails?|calls?|appointment|deadline|budget|work|note|memo|things?|stuff|bit(?! of)|lot|time|way|thought",
    "nice|good|great|fine|everybody|everyone|nobody|somebody|someone|everything|seen",
    "remind|remember|think|tells?|self|at first",
)
GRAMMAR = _any(
    "an?|the|and|or|of|to|for|is|are|was|it|my|our|your|his|her|their|that|who|up|off|all|very|about|ones?|them|new",
    PREPOSITIONS,
    _PICTURES,
)
