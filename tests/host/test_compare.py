import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from harness import small_models
from harness.session import run
from harness.studio import other_subjects, references, toy
from pack.styleloom.style.settings import Effect, Settings
from pack.styleloom.style.variants import VARIABLES, variants
from toy.world import SUBJECTS


def sampling(studio, drawn, index, **changes):
    lines = [f"a {SUBJECTS[subject]}" for subject in other_subjects(int(drawn[0].subject[index]), 2)]
    usual = {"seed": 10, "steps": 8, "cfg": 3.0, "sampler_name": "euler", "scheduler": studio.scheduler}
    return usual | studio.prompts(lines) | {"negative": studio.text("")} | changes


def compared(studio, drawn, index, vary, values, **changes):
    """The best settings, the report's columns by label, and the best pictures."""
    given = {
        "model": studio.model,
        "clip": studio.clip,
        "vae": studio.vae,
        "references": references(drawn[1][index, None]),
    }
    options = {"vary": vary, "values": values, "score_model": "facebook/dinov2-small", "text_model": ""}
    settings, _, report, images = run(
        "StyleloomCompare", **given, **options | sampling(studio, drawn, index, **changes)
    )
    figures = json.loads(report, parse_constant=pytest.fail)
    return settings, {column["label"]: column for column in (figures["unstyled"], *figures["variants"])}, images


def test_it_passes_over_an_absent_style_and_its_settings_give_the_best_column_again(toy, drawn, tmp_path, monkeypatch):
    drawn = drawn[0], (drawn[1] * 255).round() / 255  # as they come from files, and as a saved style holds them
    settings, columns, images = compared(toy, drawn, 0, "strength", "0.1; 0.9; 0")
    assert settings == Settings("auto").changed(strength=0.9)
    assert [column["score"]["missing"] for column in columns.values()] == [[1], [1], [], [1]]
    assert all(column["seconds"] > 0 for column in columns.values())
    monkeypatch.setattr("pack.styleloom.host.pictures.style_folder.path_of", lambda name: tmp_path / name)
    run("StyleloomSaveStyle", references=references(drawn[1][:1]), name="best", settings=settings)
    chain, loaded, _ = run("StyleloomLoadStyle", name="best")
    for model in (toy.styled(chain, settings=loaded), toy.styled(chain, strength=0.9)):
        assert torch.equal(toy.decode(toy.sample(model, **sampling(toy, drawn, 0))), images)


def test_it_passes_over_a_lost_subject(toy, drawn):
    settings, columns, _ = compared(toy, drawn, 2, "preset", "paper auto", seed=2)
    assert settings == Settings("auto")
    assert (columns["paper"]["lost"], columns["auto"]["lost"]) == ([True, False], [False, False])
    assert columns["paper"]["score"]["wms"] > columns["auto"]["score"]["wms"]  # which WMS alone would choose


def test_it_passes_over_a_copy(drawn):
    copying = Settings().changed(high_start=2.0, low_start=2.0)
    settings, columns, _ = compared(toy("flux"), drawn, 1, "high_end", "2, 0", settings=copying)
    assert settings == copying.on("auto").changed(high_end=0.0)
    assert [one["copy_of"] for one in columns["high_end = 2"]["score"]["pictures"]] == [1, 1]
    assert columns["high_end = 2"]["presence"] > columns["high_end = 0"]["presence"]


def test_prompts_get_a_text_score(toy, drawn):
    options = {"steps": 1, "prompts": "a star\na boat", "text_model": small_models.clip()}
    columns = compared(toy, drawn, 0, "group_norm", "off", **options)[1]
    assert all(isinstance(column["score"]["text_alignment"], float) for column in columns.values())


@pytest.mark.parametrize(
    ("vary", "values", "message"),
    [
        ("preset", "auto, fast", r"`values` has 'fast', which `preset` cannot be\. Choose from: auto"),
        ("strength", "1, 9", r"`values` has '9'.*from 0 to 4"),
        ("strength", "0,5,1", "commas could be decimal points"),
        ("key_scale", " ", r"`values` is empty\. List those of `key_scale`"),
        ("levels", "1, 2, 3", None),
        ("beta", "1, 2", r"`vary` has no effect in StyleKeeper"),
        ("token_budget", " ".join(map(str, range(13))), "the limit is 12"),
    ],
)
def test_bad_values_are_refused_before_any_picture(toy, drawn, network_calls, vary, values, message):
    calls = network_calls(toy.model)
    with pytest.raises(ValueError, match=message or "`prompts` has 3 lines for 2 pictures"):
        compared(toy, drawn, 0, vary, values, prompts="" if message else "a\nb\nc")
    assert not calls


@given(
    st.lists(st.integers(0, 400), min_size=1, max_size=6, unique=True),
    st.sampled_from([(".", ", "), (".", ","), (".", " "), (".", "\r\n"), (",", "; "), (",", " "), (".", "\uff0c")]),
    st.sampled_from(["{}", "[{}]", "\ufeff{}, "]),
)
def test_values_are_read_however_they_are_parted(hundredths, marks, frame):
    point, separator = marks
    if point == "," and len(hundredths) == 1:
        hundredths = [*hundredths, (hundredths[0] + 1) % 400]
    typed = frame.format(separator.join(f"{value / 100:.2f}".replace(".", point) for value in hundredths))
    assert [one.effect.strength for one in variants(Settings(), "strength", typed)] == [x / 100 for x in hundredths]


def test_choices_need_no_values_and_may_have_two_words():
    assert [one.label for one in variants(Settings(), "source", "Fresh Noise,noise")] == [
        "source = fresh noise",
        "source = noise",
    ]
    for vary in ("preset", "strength", "colour", "start", "end", "layers", "group_norm"):
        assert vary in VARIABLES
        assert len({one.effect for one in variants(Settings(), vary, "")}) > 1


def test_the_dials_in_settings_combine_with_those_of_the_node():
    held = Settings("auto").changed(strength=0.5, colour=0.5, start=0.2, end=0.9)
    assert Effect.of(held, strength=3.0, colour=0.5, start=0.1, end=0.7) == Effect(held, 1.5, 0.25, 0.2, 0.7)
