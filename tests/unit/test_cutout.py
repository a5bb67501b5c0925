import numpy as np
import pytest
from PIL import Image, ImageDraw

from styleloom.sets.cutout import subject_mask


def ring(backdrop):
    """A soft-edged ring on grainy paper, its true cover, and that of the whole disc."""
    shapes = [Image.new("L", (512, 512)) for _ in range(2)]
    ImageDraw.Draw(shapes[0]).ellipse((100, 100, 400, 400), outline=255, width=60)
    ImageDraw.Draw(shapes[1]).ellipse((100, 100, 400, 400), 255)
    cover, disc = (np.asarray(shape.reduce(4)) / 255 for shape in shapes)
    grain = np.random.default_rng(0).normal(0, 0.015, (128, 128, 3))
    return cover[..., None] * (0.8, 0.2, 0.1) + (1 - cover[..., None]) * backdrop + grain, cover, disc


@pytest.mark.parametrize("backdrop", [(1, 1, 1), (0, 0, 0), (0.3, 0.6, 0.9)])
def test_the_mask_is_the_subjects_cover_with_its_soft_edge(backdrop):
    picture, cover, disc = ring(np.array(backdrop))
    assert np.abs(subject_mask(picture, 0.1, holes=True) - cover).max() < 0.2
    assert np.abs(subject_mask(picture, 0.1, holes=False) - disc).max() < 0.2


def test_a_picture_with_no_subject_stays_whole():
    assert subject_mask(np.full((16, 16, 3), 0.5), 0.1, holes=False).min() == 1
