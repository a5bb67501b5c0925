"""Lists and tables as people have them, and what belongs to each item."""

import csv
import io
from pathlib import PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from styleloom.sets import choices, items, lines, names, table

words = st.text("abc é猫(),:;\"'", min_size=1).map(lambda text: " ".join(f"x{text}".split()))
prompts = st.lists(words, min_size=1, max_size=8)
CLEAN = 'name,prompt,negative,reroll\nfox,"a fox, red",,\nhen,a hen on a wall,text,2'


def parse(text, style="", **picks):
    return items.prompt_set(items.read(text), style, **picks).items


def essence(found):
    return [(item.stem, item.prompt, item.negative, item.seed) for item in found]


@given(prompts, st.sampled_from(["\r\n", "\r", "\n\n", " \n\t\n", "\u2028"]), st.sampled_from(["", "\ufeff", "\n "]))
def test_line_ends_blank_lines_and_a_byte_order_mark_change_nothing(typed, end, start):
    assert essence(parse(start + end.join(typed) + end, "ink")) == essence(parse("\n".join(typed), "ink"))


@given(prompts, st.data())
def test_a_line_keeps_its_noise_wherever_it_stands(typed, data):
    place = data.draw(st.integers(0, len(typed)))
    seeds = [item.seed for item in parse("\n".join([*typed[:place], "another", *typed[place:]]))]
    assert seeds[:place] + seeds[place + 1 :] == [item.seed for item in parse("\n".join(typed))]


@pytest.mark.parametrize(
    "noise",
    ["# animals", "#animals", "## Part 2", "// note", ",,,", "\u200e", "-----", "/* a\nb */", "- ", "3.", "| | |"],
)
def test_lines_that_ask_for_nothing_get_no_picture(noise):
    assert essence(parse(f"{noise}\na fox\n{noise}\na hen")) == essence(parse("a fox\na hen"))


@pytest.mark.parametrize(
    "form",
    ["- {}", "* {}", "•\t{}", "12. {}", "2) {}", "(3) {}", "1.\t{}", "- [x] {}", "{} // redo", "{}  # old", "\u200e{}"],
)
def test_bullets_numbers_and_notes_are_not_part_of_a_prompt(form):
    assert essence(parse("\n".join(map(form.format, ("a fox", "a hen"))))) == essence(parse("a fox\na hen"))


@pytest.mark.parametrize(
    "line",
    [
        *(
            "#1 dad mug",
            "#ff8800 wall",
            "3 cats",
            "1984: a poster",
            "1.5 litre jug",
            "-40 degrees",
            "(a fox:1.2)",
            "🦊",
        ),
        *("a sign: https://example.com", '{"scene": "a fox"}', "a {brace", "a fast courier, prompt, with a wide smile"),
    ],
)
def test_words_that_only_look_like_marks_stay(line):
    assert [item.prompt for item in parse(line)] == [line]


def test_a_long_numbered_list_loses_all_its_numbers():
    assert {item.prompt for item in parse("\n".join(f"{number}. a fox" for number in range(1, 1200)))} == {"a fox"}


def test_choices_are_made_once_for_each_line_and_again_by_a_reroll():
    line = r"a {red|{pale|dark} blue} fox \{x\}"
    found = {parse(f"a hen\n{line}", reroll=f"2x{times}")[1].prompt for times in range(40)}
    assert found == {f"a {colour} fox {{x}}" for colour in ("red", "pale blue", "dark blue")}
    assert parse(line)[0].prompt == parse(f"a hen\n{line}")[1].prompt


@given(st.text("ab{}|", max_size=12), st.integers(0, 99))
def test_choosing_only_ever_leaves_out(text, seed):
    left = iter(text)
    assert all(character in left for character in choices.chosen(text, seed))
    assert "|" in text or choices.chosen(text, seed) == text


def test_accents_as_a_mac_stores_them_give_the_same_noise():
    assert parse("a cafe\u0301\x00") == parse("a café")


def test_style_is_appended_once():
    assert [item.prompt for item in parse("a cat,\na dog", ", ink ")] == ["a cat, ink", "a dog, ink"]


def test_repeats_and_rerolls_all_get_their_own_noise():
    assert len({item.seed for roll in ("", "1 2", "1-2x2") for item in parse("a cat\na cat", reroll=roll)}) == 6


def test_a_reroll_beside_its_line_or_by_name_moves_with_it():
    accepted = parse("a fox\na hen", reroll="2x2")
    for line in ("a hen [reroll 2]", "- a hen [Re-roll: 2] // good", lines.with_reroll("a hen [reroll] // good", 2)):
        assert [item.seed for item in parse(f"a cow\na fox\n{line}")[1:]] == [item.seed for item in accepted]
    named = 'name,prompt\ncow,a cow\nfox,"a fox, red"\nhen,a hen on a wall'
    assert [item.seed for item in parse(named, reroll="Hen x2")[1:]] == [item.seed for item in parse(CLEAN)]


def test_named_rows_with_one_prompt_do_not_depend_on_each_other():
    both = parse("name,prompt\noak,a tree\nelm,a tree")
    assert both[0].seed != both[1].seed == parse("name,prompt\nelm,a tree")[0].seed


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffname;prompt;negative;reroll\r\nfox;a fox, red;;\r\nhen;a hen on a wall;text;2,0\r\n;;;\r\n",
        "sep=;\nIcons for spring;;;\n;;;\nName;PROMPT;Negative Prompt;Re-roll\nfox;a fox, red\n\n"
        'hen;"a hen\r\non a wall";text;2',
        "\tReroll\tprompt\tnotes\tFile name\tnegative\n\t\ta fox, red\tok\tfox\n"
        "\t2.00E+00\ta hen on a wall\t\then\ttext",
        'name, negative, reroll, prompt\n# birds, and others\nfox, , , a fox, red\nhen, "text" , x2, a hen on a wall',
        "| name | prompt | negative | reroll |\n|---|---|---|---|\n| fox | a fox, red | | |\n"
        "| hen | a hen on a wall | text | 2 |",
        CLEAN.replace("\nhen", "\nname,prompt,negative,reroll\nhen").replace("\n", "\r"),
    ],
)
def test_a_table_as_saved_or_typed_gives_the_clean_set(text):
    assert essence(parse(text)) == essence(parse(CLEAN))
    assert [one[:3] for one in essence(parse(text))] == [("fox", "a fox, red", ""), ("hen", "a hen on a wall", "text")]


@given(st.lists(st.tuples(words, words, st.integers(0, 9)), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read(cells, delimiter):
    wanted = [(f"n{number}", *row) for number, row in enumerate(cells)]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(
        [("name", "prompt", "negative", "reroll"), *wanted]
    )
    rows = items.read(text.getvalue())
    for found in (rows, items.read(table.written(rows))):
        assert [(row.name, row.text, row.negative, row.rolls) for row in found] == wanted


def test_files(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content)
        return [row.text for row in items.read_file(tmp_path / name)]

    assert read("a.CSV", CLEAN.encode("utf-8-sig")) == ["a fox, red", "a hen on a wall"]
    assert read("a.csv", b'"a fox, red"\r\na hen') == read("a.txt", b"- a fox, red\n- a hen") == ["a fox, red", "a hen"]
    for name, content, message in [
        ("a.csv", "prompt\na café".encode("cp1252"), "CSV UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "CSV UTF-8"),
        ("a.xlsx", b"PK", "save a workbook as CSV"),
        ("a.csv", b"fox;a fox\nhen;a hen", "several columns and no headings"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(name, content)


@pytest.mark.parametrize("only", ["2,4-5", " 4 – 5 ; 2 ", "2 4 5,", "5,4,2,2", 'B, "d, too", #5'])
def test_only_as_people_type_it(only):
    text = 'name,prompt\na,a\nb,b\n\nc,c\n"d, too",d\ne,e'
    whole = parse(text)
    assert parse(text, only=only) == (whole[1], whole[3], whole[4])


@given(st.lists(st.text('12x ,-"a', max_size=4), min_size=4, max_size=4), st.sets(st.integers(1, 4), min_size=1))
def test_the_suggested_reroll_changes_those_items_and_no_others(typed, bad):
    stems = [lines.tidy(name) for name in typed]
    own = [name if [names.portable(one) for one in stems].count(names.portable(name)) == 1 else "" for name in stems]
    rows = [lines.Row("a fox", place, name) for place, name in enumerate(own)]
    before = items.prompt_set(rows, reroll="#2x3")
    after = items.prompt_set(rows, reroll=before.numbering.rerolling(bad))
    assert {one.number for one, other in zip(before.items, after.items, strict=True) if one != other} == bad


@given(st.text(max_size=300) | st.sampled_from(["CON", "nul.txt", "com1 .a", "../up", "C:\\x", "a.", " ", "猫" * 99]))
def test_any_name_becomes_one_file_that_windows_takes(name):
    path = PureWindowsPath(stem := names.portable(name))
    assert (path.name, names.portable(stem)) == (stem, stem)
    assert not path.is_reserved() and not set(stem) & set('<>:"|?*') and stem == stem.strip(". ")
    assert len(stem.encode()) <= names.MAX_BYTES + 1


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"text": " \r\n# all\n"}, "`prompts` is empty"),
        ({"text": "a\n" * (items.MAX_ROWS + 1)}, "limit is 100,000"),
        ({"text": "a\nb", "only": "3"}, "`only` has '3'.*1 to 2"),
        ({"text": "a\nb", "only": "2-1"}, "`only`"),
        ({"text": "a\nb", "reroll": "second"}, "`reroll` has 'second'"),
        ({"text": "name,prompt\n2,a\n1,b", "only": "1"}, "both a name and a number"),
        ({"text": "name,description\nfox,a fox"}, "the columns name, description, and no `prompt`"),
        ({"text": "fox\ta fox\nhen\ta hen"}, "several columns and no headings"),
        ({"text": "name,prompt\nfox,a fox\nhen,"}, "Line 3 .* 'hen' and no prompt"),
        ({"text": "prompt,name\na fox, red, small,fox"}, "Line 2 .* 4 cells under 2 headings"),
        ({"text": 'name,prompt\nfox,"a fox\nhen,a hen'}, "Line 2 .* quotation mark"),
        ({"text": "name,prompt,reroll\nfox,a fox, red"}, "'red' under `reroll`"),
        ({"text": "name,prompt\nFox,a fox\nfox.png,a vixen"}, "Items 1 and 2 would both be saved as fox.png"),
        ({"text": "name,prompt,Prompt\na,b,c"}, "two columns for `prompt`"),
    ],
)
def test_bad_input_is_named(inputs, message):
    with pytest.raises(ValueError, match=message):
        parse(**inputs)
