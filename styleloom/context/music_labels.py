"""What CLAP listens for, and how each label would look."""

from dataclasses import dataclass

MAX_LABELS = 200
SENTENCES = {
    "genres": "This is {} music.",
    "moods": "This music sounds {}.",
    "instruments": "This is music played on {}.",
}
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
latin: festive, hot colours
cinematic: epic scale, dramatic light""",
    "moods": """joyful: bright, sunny colours
calm: soft light, still air
melancholic: muted blues, fading light
dark: deep shadows
majestic: grand, towering
energetic: dynamic, sweeping motion
romantic: warm rose tones
mysterious: fog, half-light
nostalgic: faded, sepia warmth
futuristic: chrome, glowing lines
aggressive: stormy, harsh light
playful: whimsical, rounded shapes""",
    "instruments": """piano: polished, elegant
strings: flowing lines
acoustic guitar: warm wood
electric guitar: sparks, sharp edges
brass: gleaming gold
woodwinds: airy, leafy
drums: bold repeating patterns
synthesizer: luminous gradients
choir: shafts of light
organ: vaulted, gothic""",
}


@dataclass(frozen=True)
class Label:
    group: str
    name: str
    words: str

    @property
    def sentence(self) -> str:
        return SENTENCES[self.group].format(self.name)


def parse_labels(groups: dict[str, str]) -> list[Label]:
    """Each line is "label: words to draw", or a label that stands for itself."""
    labels: dict[tuple[str, str], Label] = {}
    for group, text in groups.items():
        for line in filter(None, (" ".join(line.split()) for line in text.replace("\ufeff", "").splitlines())):
            name, _, words = (part.strip() for part in line.replace("\uff1a", ":").partition(":"))
            if not name:
                raise ValueError(f"`{group}` has the line {line!r}, with no label. Write 'label: words to draw'.")
            labels.setdefault((group, name.casefold()), Label(group, name, words or name))
    if not 0 < len(labels) <= MAX_LABELS:
        raise ValueError(f"`genres`, `moods` and `instruments` hold {len(labels)} labels. Give 1 to {MAX_LABELS}.")
    return list(labels.values())
