"""The measure by which styled outlines are called true."""

from benchmarks.outlines import outlines
from devtools.studio import scenes


def test_the_right_shape_fits_and_a_wrong_one_does_not():
    truth, pictures = scenes(6, seed=3)
    right, wrong = (outlines(pictures, ((truth.subject + step) % 10).tolist())["outline fit"] for step in (0, 3))
    assert right.min() > 0.9 > wrong.max()
