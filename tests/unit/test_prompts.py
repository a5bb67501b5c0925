import pytest
from hypothesis import given
from hypothesis import strategies as st

from pack.styleloom.prompts import MAX_PROMPTS, parse

lines = st.lists(
    st.text("abc é猫(),:", min_size=1).map(lambda s: " ".join(s.split())).filter(bool), min_size=1, max_size=8
)


@given(lines, st.sampled_from(["\r\n", "\r", "\n\n", " \n\t\n", "\u2028"]), st.sampled_from(["", "\ufeff", "\n "]))
def test_line_ends_blank_lines_and_a_byte_order_mark_change_nothing(prompts, end, start):
    assert parse(start + end.join(prompts) + end, "ink") == parse("\n".join(prompts), "ink")


@given(lines, st.data())
def test_a_line_keeps_its_noise_wherever_it_stands(prompts, data):
    place = data.draw(st.integers(0, len(prompts)))
    items = parse("\n".join([*prompts[:place], "another", *prompts[place:]]))
    assert items[:place] + items[place + 1 :] == parse("\n".join(prompts))


def test_accents_as_a_mac_stores_them_give_the_same_noise():
    assert parse("a cafe\u0301\x00") == parse("a café")


def test_style_is_appended_once():
    assert [item.prompt for item in parse("a cat,\na dog", ", ink ")] == ["a cat, ink", "a dog, ink"]


def test_repeats_and_rerolls_all_get_their_own_noise():
    slots = [item.slot for roll in ("", "1 2", "1-2x2") for item in parse("a cat\na cat", reroll=roll)]
    assert len(set(slots)) == 6


@pytest.mark.parametrize("only", ["2,4-5", " 4 – 5 ; 2 ", "2 4 5,", "5,4,2,2"])
def test_only_as_people_type_it(only):
    whole = parse("a\nb\n\nc\nd\ne")
    assert parse("a\nb\n\nc\nd\ne", only=only) == [whole[1], whole[3], whole[4]]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"prompts": " \r\n"}, "`prompts` is empty"),
        ({"prompts": "a\n" * (MAX_PROMPTS + 1)}, "limit is 256"),
        ({"prompts": "a\nb", "only": "3"}, "`only` has '3'.*1 to 2"),
        ({"prompts": "a\nb", "only": "2-1"}, "`only`"),
        ({"prompts": "a\nb", "reroll": "second"}, "`reroll` has 'second'"),
    ],
)
def test_bad_input_is_named(inputs, message):
    with pytest.raises(ValueError, match=message):
        parse(**inputs)
