import re

import comfy.sd1_clip
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.memos import OTHER_SOURCES, composed, memos, speech_in
from harness.session import NODES, run
from pack.styleloom.context.music_labels import DEFAULTS, parse_labels
from pack.styleloom.context.phrases import parts, typed_parts
from pack.styleloom.context.tone import MOODS

TOKENIZER = comfy.sd1_clip.SDTokenizer(embedding_directory="unused")
texts = st.lists(
    st.sampled_from([*"ab c,.():\\\n猫🙂'", "embedding:x", ":1.5", "<|endoftext|>", "lighthouse"]), max_size=60
).map("".join)
typed = st.lists(
    st.sampled_from([*"ab ,.;!?():'½™é猫🙂", "J.M.W.", " Dr. ", " on ", "fog", "watercolour", " no ", "a\\b"]),
    max_size=14,
).map(lambda pieces: " ".join("".join(pieces).split()))
MEMO = (
    "Hi, it's me. Today was a long day, I missed the bus, meetings about the budget went on all afternoon and then it "
    "rained on the way home. {}Anyway, for the cover I would like a red boat on a lake."
)


def compose(**inputs):
    return run("StyleloomComposePrompt", **inputs)[0]


def left_out(**inputs):
    with torch.inference_mode():
        return "\n".join(NODES["StyleloomComposePrompt"].execute(**inputs).ui["left_out"])


def tokens(prompt):
    """The host's own reading of a prompt: (token, weight), without the markers and padding."""
    return [
        (token, weight)
        for chunk in TOKENIZER.tokenize_with_weights(prompt, True)
        for token, weight, word in chunk
        if word
    ]


def test_order_gaps_repeats_and_emphasis():
    prompt = compose(
        style="linocut",
        weather="light rain, At night",
        caption="A Fox",
        subject="a fox in a wood",
        speech="At night.",
        music=" ",
        weather_emphasis=1.25,
        tone="fierce",
        tone_emphasis=0.0,
    )
    assert prompt == "a fox in a wood, (light rain, At night:1.25), linocut"
    assert compose() == ""


def test_each_line_of_the_subject_gets_the_context():
    assert compose(subject="a fox\r\n\r\na barn", weather="fog") == "a fox, fog\na barn, fog"


@pytest.mark.parametrize("more", [0, 1, 40])
def test_a_chatty_memo_gives_its_request_and_leaves_room_for_every_source(more):
    memo = MEMO.format("My sister rang about her boiler again, and I told her to call somebody. " * more)
    prompt = composed(memo)
    assert speech_in(prompt) == "a red boat on a lake, "
    assert all(words in prompt for words in ("a lighthouse on a cliff", "thunderstorm", "ornate", "sombre", "cubism"))
    assert "speech (nothing to draw): Hi, it's me. Today was a long day" in left_out(speech=memo)


def test_on_memos_kept_aside_the_request_and_every_source_arrive():
    prompts = [(memo, composed(memo.memo)) for memo in memos("aside")]
    assert sum(memo.is_found_in(speech_in(prompt)) for memo, prompt in prompts) >= 0.9 * len(prompts)
    assert sum(memo.leaks_into(speech_in(prompt)) for memo, prompt in prompts) <= 0.25 * len(prompts)
    for _, prompt in prompts:
        assert speech_in(prompt)
        assert all(" ".join(text.split()[:2]).rstrip(",") in prompt for text in OTHER_SOURCES.values())


@pytest.mark.parametrize(
    ("speech", "wanted"),
    [
        ("A star.", "A star"),
        ("Keys lie on a table next to a lamp.", "Keys lie on a table next to a lamp"),
        ("Please draw Dr. Who at a wishing well.", "Dr. Who at a wishing well"),
        ("Um, a really big tin of paint, uh, shaped like a boot", "a big tin of paint shaped like a boot"),
        ("Draw a wolf. No, scrap that. Make it an owl. No people.", "an owl"),
        ("Ein rotes Boot auf einem See.", "Ein rotes Boot auf einem See"),
        ("湖の上の赤いボート。", "湖の上の赤いボート"),
        ("Hi, thanks, bye!", ""),
    ],
)
def test_what_is_taken_from_speech(speech, wanted):
    assert compose(speech=speech) == wanted


def test_sources_share_a_tight_budget_and_what_is_left_out_is_shown():
    inputs = {
        "subject": "a fox",
        "caption": "a lighthouse on a cliff in front of the sea",
        "music": "neon, geometric, glossy",
        "tone": "fierce",
        "style": "ink",
    }
    assert compose(token_budget=11, **inputs) == "a fox, a lighthouse, neon, fierce, ink"
    assert compose(token_budget=18, **inputs) == "a fox, a lighthouse on a cliff, neon, geometric, glossy, fierce, ink"
    assert left_out(token_budget=18, **inputs) == "Left out of caption (no room): in front of the sea"
    assert "a cliff" in compose(token_budget=14, **inputs)
    assert "(neon, geometric:2)" in compose(token_budget=14, music_emphasis=2.0, caption_emphasis=0.5, **inputs)
    assert left_out(**inputs) == ""


@pytest.mark.parametrize("budget", range(4, 22))
def test_nothing_is_cut_inside_a_phrase(budget):
    pieces = ["a black and white cat", " next to a lamp", " with a red shade", ", a U.S. Navy ship", " at sea"]
    whole = {"".join(pieces[:count]) for count in range(len(pieces) + 1)}
    assert compose(caption="".join(pieces), token_budget=budget) in whole
    assert compose(style="".join(pieces), token_budget=budget) in whole


@given(typed)
def test_parts_add_up_to_their_text(text):
    assert "".join(parts(text)) == "".join(typed_parts(text)) == text


@given(typed, typed, texts, st.integers(0, 20))
def test_typed_text_within_the_budget_is_unchanged_but_for_escaping(subject, style, caption, spare):
    gap = "" if not (subject and style) else " " if subject.endswith((",", ";")) else ", "
    needed = len(TOKENIZER.tokenizer(subject + gap + style)["input_ids"]) - 2
    prompt = compose(subject=subject, style=style, caption=caption, weather="fog", token_budget=max(4, needed + spare))
    unescaped = re.sub(r"\\([()])", r"\1", prompt)
    assert unescaped.startswith(subject)
    assert unescaped[len(subject) :].endswith(style)


def test_a_list_of_subjects_gives_a_prompt_for_each():
    assert (
        compose(subject="# animals\n- a fox [reroll 2]\n,,,\n- a hen", style="ink")
        == "a fox [reroll 2], ink\na hen, ink"
    )


def test_typed_text_as_people_write_it():
    subject, style = "a U.S. Navy ship, Dr. Who holding a watercolour brush", "in the style of J.M.W. Turner"
    assert compose(subject=subject, style=style) == f"{subject}, {style}"
    assert compose(subject=subject, style="watercolour") == f"{subject}, watercolour"
    assert compose(subject=r"Mercury \(planet\) (red)") == r"Mercury \(planet\) \(red\)"
    for source in ("subject", "speech", "caption"):
        assert compose(**{source: "No thunderstorm today"}, weather="thunderstorm").endswith("thunderstorm")


@pytest.mark.parametrize(
    ("source", "text", "wanted"),
    [
        ("music", "sunlit, tropical, bright, sunny colours, still air", "clear sky, at night, tropical"),
        ("tone", "cheerful, bright warm colours", "clear sky, at night, cheerful"),
        ("caption", "a sunny island at sunset with a blue sky in the background", "an island, clear sky, at night"),
        ("caption", "a sunset over the sea", "the sea, clear sky, at night"),
        ("caption", "a light blue lamp on a night stand", "a light blue lamp on a night stand, clear sky, at night"),
        ("speech", "a wolf howling at the moon", "a wolf howling at the moon, clear sky, at night"),
    ],
)
def test_the_weather_owns_light_and_sky(source, text, wanted):
    assert compose(**{source: text}, weather="clear sky, at night") == wanted
    assert compose(**{source: text}, weather="clear sky", weather_emphasis=0.0) == text
    assert bool(left_out(**{source: text}, weather="fog")) == (text not in wanted)


def test_every_label_and_mood_keeps_words_under_the_weather():
    for words in (*(label.words for label in parse_labels(DEFAULTS)), *(words for _, words in MOODS.values())):
        assert compose(music=words, weather="hail") != "hail", words


@given(texts, texts, st.integers(4, 40), st.sampled_from([1.0, 1.3]))
def test_any_text_stays_text_within_the_budget(speech, caption, budget, emphasis):
    prompt = compose(subject="fox", speech=speech, caption=caption, token_budget=budget, speech_emphasis=emphasis)
    read = tokens(prompt)
    assert prompt.startswith("fox")
    assert "\n" not in prompt
    assert "embedding:" not in prompt
    assert len(read) <= budget
    assert {weight for _, weight in read} <= {1.0, emphasis}
    assert TOKENIZER.end_token not in [token for token, _ in read]


def test_brackets_and_colons_reach_the_encoder():
    speech = "a (very:3) big embedding:cat"
    assert [token for token, _ in tokens(compose(speech=speech))] == TOKENIZER.tokenizer(speech)["input_ids"][1:-1]


def test_a_long_transcript_is_cut_and_a_huge_one_refused():
    assert len(tokens(compose(speech=" ".join(f"w{n}" for n in range(100_000))))) in range(70, 76)
    with pytest.raises(ValueError, match=r"`speech` has .* the limit"):
        compose(speech="a" * 1_000_001)


def test_the_t5_summary_keeps_subject_and_style_around_it():
    prompt = compose(
        subject="a cat",
        speech="keys lie on a table next to a lamp",
        caption="a man in bed",
        style="ink",
        method="t5 summary",
    )
    assert prompt.startswith("a cat, ")
    assert prompt.endswith(", ink")
    assert "keys" in prompt or "bed" in prompt
