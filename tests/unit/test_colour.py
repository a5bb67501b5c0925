"""Colour offsets, palettes, regions and takes."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styleloom.align import colour
from styleloom.align.regions import covers
from styleloom.align.shapes import outlines
from styleloom.style import palette
from styleloom.style.pictures import Picture
from styleloom.style.references import Reference
from styleloom.style.regions import Region
from styleloom.style.takes import combined
from toy.world import scenes

seeds = st.integers(0, 999)
NAVY_AND_RED = [[29, 53, 87], [230, 57, 70]]


def two_colours(rows, size=32):
    """A latent whose first `rows` have one colour, and the rest another."""
    latent = torch.zeros(1, 4, size, size)
    latent[:, 0, :rows] = 3
    return latent


@given(seed=seeds, theirs=st.integers(1, 15), ours=st.integers(0, 16), scale=st.sampled_from([1, 3]))
def test_a_cast_is_found_whatever_the_areas(seed, theirs, ours, scale):
    cast = torch.rand(4, generator=torch.Generator().manual_seed(seed)) - 0.5
    latent = two_colours(2 * ours * scale, 32 * scale) + cast.view(1, 4, 1, 1)
    palettes = colour.Palettes.of([two_colours(2 * theirs)], [None])
    found = colour.offsets(latent, palettes, torch.ones_like(latent[:, :1]), undecided=False)
    torch.testing.assert_close(found.flatten(), -cast, atol=1e-4, rtol=0)


def test_an_undecided_blur_takes_the_commonest_colour_and_masked_colours_are_not_offered():
    blur, everywhere, reference = two_colours(32), torch.ones(1, 1, 32, 32), two_colours(4)
    palettes = colour.Palettes.of([reference, reference], [None, reference[0, 0] == 0])
    assert colour.offsets(blur, palettes, everywhere, undecided=True)[0, :, 0].tolist() == pytest.approx([-3, -3])
    assert colour.offsets(blur, palettes, everywhere, undecided=False)[0, :, 0].tolist() == pytest.approx([0, -3])


@pytest.mark.parametrize(
    "typed",
    [
        "#1d3557, #e63946",
        "#1D3557\r\n#E63946\r\n",
        "1d3557-e63946",
        "#1d3557#e63946",
        "\ufeff#1d3557；\u200e#e63946",
        "['#1d3557', \"#e63946\"]",
        "#1d3557ff | 0xE63946",
        "• \u201c#1d3557\u201d \u2013 `#e63946`",
        "rgb(29, 53, 87)\tRGB(230,57,70)",
        "https://coolors.co/palette/1d3557-e63946",
    ],
)
def test_colours_as_people_paste_them(typed):
    assert (255 * palette.parse(typed)).round().tolist() == NAVY_AND_RED


@given(
    st.lists(st.tuples(*[st.integers(0, 255)] * 3), min_size=1, max_size=12), st.sampled_from([", ", "\n", " ", ";"])
)
def test_any_hex_list_is_read_back(colours, separator):
    typed = separator.join("#{:02x}{:02x}{:02x}".format(*one) for one in colours)
    assert (255 * palette.parse(typed)).round().tolist() == [list(one) for one in colours]


@pytest.mark.parametrize(
    "typed", ["", " , ", "#12345", "#ggg", "255, 128, 100", "rgb(300,0,0)", "sunset", "#", "red " * 13]
)
def test_other_text_is_named(typed):
    with pytest.raises(ValueError, match=r"`colours` has .*#1d3557"):
        palette.parse(typed)


def stripes(colours):
    return palette.swatches(palette.parse(colours))


def test_recolouring_keeps_the_marks_and_pairs_dark_with_dark():
    picture, wanted = stripes("#202020 #e0e0e0 #202020 #e0e0e0"), stripes("gold navy gold navy")
    found = palette.recoloured(picture, palette.palette_of([wanted], [1.0]))
    torch.testing.assert_close(found.pixels, wanted.pixels.flip(0), atol=0.01, rtol=0)


def test_grey_keeps_marks_of_equal_lightness():
    grey = palette.in_grey(stripes("#ff4040 #40a040")).pixels
    assert grey.std(-1).max() < 1e-6
    assert (grey[0] - grey[-1]).abs().min() > 0.3


@given(seed=seeds, weights=st.lists(st.floats(0.01, 100), min_size=3, max_size=3))
def test_overlaps_follow_the_weights_and_the_rest_is_filled(seed, weights):
    masks = torch.rand(2, 1, 4, 4, generator=torch.Generator().manual_seed(seed))
    masks[..., 0], masks[..., 1] = 1, 0
    chain = [Reference(None, w, region=r) for w, r in zip(weights, (*map(Region.of, masks), None), strict=True)]
    (found,) = covers(chain, 5, (4, 4))
    torch.testing.assert_close(found.sum(0), torch.ones(4, 4))
    assert found[:, 0, 0].tolist() == pytest.approx([w / sum(weights[:2]) for w in weights[:2]] + [0], abs=1e-5)
    assert found[:, 0, 1].tolist() == [0, 0, 1]
    torch.testing.assert_close(covers(chain[:1], 1, (4, 4))[0], masks[0])


def test_takes_combine_within_a_region_and_borrow_from_those_with_none():
    marks, red, blue = stripes("black white"), stripes("#400000 red"), stripes("#000040 blue")
    left = Region.of(torch.tensor([[1.0, 0.0]]))
    chain = (
        Reference(marks, 1, take="marks"),
        Reference(red, 1, take="colours"),
        Reference(blue, 3, take="colours", region=left),
    )
    rest, regional = combined(chain)
    assert [(r.take, r.region, r.weight) for r in (rest, regional)] == [
        ("everything", None, 2),
        ("everything", left, 3),
    ]
    for found, wanted in ((rest, red), (regional, blue)):
        torch.testing.assert_close(found.source.pixels, wanted.pixels, atol=0.01, rtol=0)
    (halfway,) = combined((Reference(marks, 1), Reference(red, 1, take="colours")))
    torch.testing.assert_close(halfway.source.pixels, (marks.pixels + red.pixels) / 2, atol=0.01, rtol=0)
    untouched = (Reference(Picture(torch.rand(4, 4, 3)), 0.3), Reference(marks, 0.7, region=left))
    assert combined(untouched) == untouched


def test_edges_and_details_are_shapes_and_a_pattern_is_not():
    latent = torch.zeros(1, 1, 48, 48)
    latent[..., ::4, :] = latent[..., ::4] = 1
    latent[..., 24:, 24:], latent[..., 10, 10] = 3, 9
    found = outlines(latent)[0, 0]
    assert found[24, 36] == found[10, 10] == 1
    assert found[36:, :12].max() == found[36:, 36:].max() == 0


@pytest.mark.parametrize("seed", range(6))
def test_in_flat_artwork_a_line_takes_the_line_colour_and_a_fill_the_fill_colour(seed):
    truth, pictures = scenes(12, seed)
    first, second = (truth.pattern > 0).nonzero()[:2, 0]
    wanted = palette.palette_of([Picture(pictures[second])], [1.0])
    assert len(wanted.colours) == 4  # and none of the blends along its edges
    found = palette.recoloured(Picture(pictures[first]), wanted).pixels
    for own, theirs in zip(truth.colours[first, 2:], truth.colours[second, 2:], strict=True):
        place = (pictures[first] - own).norm(dim=-1) < 1e-4
        torch.testing.assert_close(found[place].mean(0), theirs, atol=0.03, rtol=0)
