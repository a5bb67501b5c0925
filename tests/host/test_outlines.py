"""The measures by which styled outlines are called clean."""

import torch
import torch.nn.functional as F

from benchmarks.outlines import outlines
from devtools.studio import scenes


def test_a_ripple_is_wobble_and_a_wrong_shape_is_a_poor_fit():
    truth, pictures = scenes(6, seed=3)
    subjects = truth.subject.tolist()
    grid = F.affine_grid(torch.eye(2, 3).expand(6, -1, -1), (6, 3, 256, 256), align_corners=False)
    rippled = F.grid_sample(
        pictures.movedim(-1, 1), grid + 0.02 * (30 * grid.flip(-1)).sin(), padding_mode="border", align_corners=False
    )
    clean, rough = outlines(pictures, subjects), outlines(rippled.movedim(1, -1), subjects)
    assert (rough["wobble"] > 1.5 * clean["wobble"]).all()
    assert clean["outline fit"].min() > 0.9 > outlines(pictures, [(s + 3) % 10 for s in subjects])["outline fit"].max()
