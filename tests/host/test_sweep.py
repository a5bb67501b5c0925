import pytest

from harness import small_models
from harness.session import run
from harness.studio import references
from pack.styleloom.score import sheet
from pack.styleloom.style import style_file
from pack.styleloom.style.references import active
from pack.styleloom.style.settings import Settings

SEPARATE = {"separate": True, "linear": False, "slerp": False}


def test_saved_styles_and_batches_move_whole_and_the_printed_weights_give_the_cell(drawn, tmp_path, monkeypatch):
    monkeypatch.setattr("pack.styleloom.host.pictures.style_folder.path_of", lambda name: tmp_path / name)
    style_file.write(tmp_path / "a", style_file.Style(references(drawn[1][:2], [3, 2]), Settings("auto")), False)

    def chained(first, second, third):
        chain = run("StyleloomLoadStyle", name="a", weight=first)[0]
        (chain,) = run("StyleloomReference", image=drawn[1][2:], weight=second, references=chain)
        return run("StyleloomReference", image=drawn[1][:1].flip(1), weight=third, references=chain)[0]

    cells, steps = run("StyleloomWeightSweep", references=chained(0, 2, 1), steps=4, **SEPARATE)
    assert [one.weight for one in cells[0]] == pytest.approx([0.6, 0.4, 0, 0, 0])
    assert [one.weight for one in cells[-1][:2]] == [0, 0]
    assert steps[1].label == "weights 0.6667 / 0.2222 / 0.1111"
    for cell, step in zip(cells, steps, strict=True):
        typed = chained(*map(float, step.label.removeprefix("weights ").split("/")))
        assert [(r.source.digest, r.weight) for r in active(typed)] == [
            (r.source.digest, r.weight) for r in active(cell)
        ]


def test_the_pictures_of_a_lone_batch_are_swept_against_each_other(drawn):
    cells, _ = run(
        "StyleloomWeightSweep", references=run("StyleloomReference", image=drawn[1][:2])[0], steps=2, **SEPARATE
    )
    assert [[one.weight for one in cell] for cell in cells] == [[1, 0], [0, 1]]


def test_the_sheet_names_every_row_and_keeps_the_warnings(drawn, monkeypatch):
    cells, steps = run("StyleloomWeightSweep", references=references(drawn[1][:2]), steps=2, **SEPARATE)
    pictures, prompts = drawn[1][[0, 2, 2, 2, 3]], "\n".join("abcde")
    options = {"model": "facebook/dinov2-small", "prompts": prompts, "text_model": small_models.clip()}
    reports = [run("StyleloomScore", images=pictures, references=cell, **options)[1] for cell in cells]
    rows, grid = [], sheet.grid
    monkeypatch.setattr(sheet, "grid", lambda *given: rows.extend(grid(*given)) or rows)
    (page,) = run("StyleloomSweepSheet", images=[pictures] * 2, sweep=[steps], reports=reports)
    assert [row.title for row in rows] == [[f"separate: #{n} {line}"] for n, line in enumerate("abcde", 1)]
    assert "COPY of reference 1" in rows[0].cells[0].warnings
    assert "MISSING: reference 2" in rows[4].cells[1].warnings
    assert page.shape[1] > 6 * 256
