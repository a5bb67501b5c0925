import comfy.sd1_clip
import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtools.session import run

TOKENIZER = comfy.sd1_clip.SDTokenizer(embedding_directory="unused")
texts = st.lists(
    st.sampled_from([*"ab c,.():\\\n猫🙂'", "embedding:x", ":1.5", "<|endoftext|>", "lighthouse"]), max_size=60
).map("".join)


def compose(**inputs):
    return run("StyleloomComposePrompt", **inputs)[0]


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


def test_the_least_important_source_is_trimmed_first():
    inputs = {"subject": "a fox", "speech": "it runs home", "music": "neon, bright", "tone": "fierce", "style": "ink"}
    assert compose(token_budget=12, **inputs) == "a fox, it runs home, neon, bright, ink"
    assert compose(token_budget=8, **inputs) == "a fox, it runs home, ink"
    assert compose(token_budget=4, tone_emphasis=1.5, **inputs) == "a fox, (fierce:1.5)"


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
