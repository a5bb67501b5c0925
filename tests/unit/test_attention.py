"""AdaIN and shared attention against plain float64 statements of their formulas."""

import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from styleloom.align.layer import Layer
from styleloom.align.mix import Mix, grouped
from styleloom.align.recording import Recorder, Sample, laid_over
from styleloom.align.regions import Zones, by_region
from styleloom.align.rope import Rotation
from styleloom.align.statistics import append_stand_in, group_moments
from styleloom.align.styling import Styling
from styleloom.style.recipes import BALANCED, STYLE_KEEPER, UNTWISTING, Recipe
from styleloom.style.references import Reference

JOINT = replace(BALANCED, mixing="joint", token_budget=0)


def attend(q, k, v, mask=None):
    return F.scaled_dot_product_attention(*(x.transpose(1, 2) for x in (q, k, v)), attn_mask=mask).transpose(1, 2)


def layer_of(qkv, **fields):
    tokens = qkv[0].shape[1]
    usual = {"grid": (tokens, 1), "picture": slice(0, tokens), "attend": attend}
    return Layer("layer", dict(zip("qkv", qkv, strict=True)), **usual | fields)


def styling(references, weights, recipe, famous=None, strength=1.0, covers=None):
    recorders = [Recorder(recipe, quota=recipe.token_budget) for _ in references]
    for recorder, one in zip(recorders, references, strict=True):
        recorder.attention(one if isinstance(one, Layer) else layer_of(one))
    chain = [Reference(None, w, famous=f) for w, f in zip(weights, famous or [0.0] * len(weights), strict=True)]
    recordings = {index: recorder.recording for index, recorder in enumerate(recorders)}
    mixes = [Mix(group, recordings, recipe) for group in grouped(chain, recipe)]
    return Styling(mixes, (0,), recipe, 0.5, strength, covers=covers)


def styled(own, *arguments, **options):
    return styling(*arguments, **options).attention(layer_of(own))


def formula(own, references, weights, shift, key_scale):
    own, references = own.double(), [r.double() for r in references]

    def deviation(x):
        return (x.var(1, keepdim=True) + 1e-5).sqrt()

    def adain(role):
        mean = sum(w * r[role].mean(1, keepdim=True) for r, w in zip(references, weights, strict=True))
        std = sum(w * deviation(r[role]) for r, w in zip(references, weights, strict=True))
        return std * (own[role] - own[role].mean(1, keepdim=True)) / deviation(own[role]) + mean

    q, batch, tokens = adain(0), own.shape[1], own.shape[2]
    logits, values = [torch.einsum("bqhd,bkhd->bhqk", q, adain(1)) / math.sqrt(q.shape[-1])], [own[2]]
    for (_, k, v), weight in zip(references, weights, strict=True):
        scores = torch.einsum("bqhd,khd->bhqk", q, k[0] * key_scale) / math.sqrt(q.shape[-1])
        logits.append(scores + shift + math.log(weight * tokens / k.shape[1]))
        values.append(v.expand(batch, -1, -1, -1))
    return torch.einsum("bhqk,bkhd->bqhd", torch.cat(logits, -1).softmax(-1), torch.cat(values, 1))


@given(
    seed=st.integers(0, 999),
    batch=st.integers(1, 3),
    width=st.sampled_from([8, 40, 64]),
    sizes=st.lists(st.integers(2, 30), min_size=1, max_size=4),
    shift=st.floats(-2, 6),
    key_scale=st.floats(0.25, 1.5),
)
def test_matches_the_formula(seed, batch, width, sizes, shift, key_scale):
    torch.manual_seed(seed)
    own = torch.randn(3, batch, 12, 2, width) * 3 - 1
    references = [torch.randn(3, 1, size, 2, width) + torch.randn(width) / 2 for size in sizes]
    weights = (torch.rand(len(sizes)) + 0.1).double()
    weights = (weights / weights.sum()).tolist()
    found = styled(own, references, weights, replace(JOINT, shift=shift, key_scale=key_scale))
    torch.testing.assert_close(found.double(), formula(own, references, weights, shift, key_scale), atol=1e-4, rtol=0)


def test_a_famous_reference_has_half_its_keys_and_half_its_attention():
    torch.manual_seed(0)
    own, reference = torch.randn(3, 2, 12, 2, 8), torch.randn(3, 1, 12, 2, 8)
    found = styled(own, [reference], [1.0], JOINT, famous=[1.0])
    wanted = formula(own, [reference], [1.0], JOINT.shift - math.log(2), JOINT.key_scale / 2)
    torch.testing.assert_close(found.double(), wanted, atol=1e-5, rtol=0)


@given(
    sizes=st.tuples(st.integers(2, 400), st.integers(2, 400)),
    weight=st.floats(0.02, 0.98),
    budget=st.sampled_from([0, 64]),
    recipe=st.sampled_from([JOINT, BALANCED, STYLE_KEEPER]),
    famous=st.sampled_from([0.0, 1.0]),
)
def test_attention_is_split_by_weight_whatever_the_sizes_and_the_fame(sizes, weight, budget, recipe, famous):
    first, second = (torch.zeros(3, 1, size, 1, 8) for size in sizes)
    first[2, ..., 0] = second[2, ..., 1] = 1
    recipe = replace(recipe, token_budget=budget)
    mass = styled(torch.zeros(3, 1, 16, 1, 8), [first, second], [weight, 1 - weight], recipe, [famous, 0.0])[0, 0, 0]
    # The picture's own tokens take e^-5 of a reference's attention, and twice that of a famous one's.
    assert float(mass[0] / (mass[0] + mass[1])) == pytest.approx(weight, abs=2e-3 if famous else 1e-4)


@given(seed=st.integers(0, 999), strength=st.floats(0.01, 4), recipe=st.sampled_from([BALANCED, STYLE_KEEPER]))
def test_strength_is_a_line_through_the_plain_and_the_styled_result(seed, strength, recipe):
    torch.manual_seed(seed)
    own, reference = torch.randn(3, 2, 12, 2, 8), torch.randn(3, 1, 9, 2, 8)
    wanted = torch.lerp(attend(*own), styled(own, [reference], [1.0], recipe), strength)
    torch.testing.assert_close(styled(own, [reference], [1.0], recipe, strength=strength), wanted, atol=1e-4, rtol=0)


def test_each_place_has_the_attention_and_the_statistics_of_its_own_region():
    torch.manual_seed(0)
    own, references = torch.randn(3, 1, 12, 2, 8), list(torch.randn(2, 3, 1, 9, 2, 8))
    own[0, :, :4] += 5
    recipe, covers = replace(STYLE_KEEPER, adain="q"), torch.eye(2, 3).repeat_interleave(4, 1).view(1, 2, 12, 1)
    found = styled(own, references, [0.5, 0.5], recipe, covers=covers)
    for (q, k, v), place in zip(references, (slice(0, 4), slice(4, 8)), strict=True):
        (std, mean), wanted = torch.std_mean(own[0, :, place], 1, correction=0), torch.std_mean(q, 1)
        moved = (own[0, :, place] - mean) / std * wanted[0] + wanted[1]
        torch.testing.assert_close(found[:, place], attend(moved, k, v), atol=1e-3, rtol=0)
    assert torch.equal(found[:, 8:], attend(*own)[:, 8:])


@given(own=st.tuples(st.integers(1, 9), st.integers(1, 9)), scale=st.integers(2, 3), hidden=st.floats(0, 0.9))
def test_a_reference_is_stretched_over_the_picture_and_its_gaps_are_filled_evenly(own, scale, hidden):
    cells = torch.randperm(math.prod(own), generator=torch.Generator().manual_seed(0))
    cells = cells[int(hidden * len(cells)) :]
    grid = (own[0] * scale, own[1])
    places = laid_over(Sample(own, cells), len(cells), grid, torch.device("cpu")).view(own[0], scale, own[1])
    assert (places == places[:, :1]).all()
    assert places[:, 0].flatten()[cells].tolist() == list(range(len(cells)))
    assert places[:, 0].flatten().bincount().max() <= 1 + math.ceil(math.prod(own) / len(cells))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 0.01), (torch.bfloat16, 0.08)])
def test_low_precision_agrees_and_stays_finite(dtype, tolerance):
    torch.manual_seed(0)
    own, reference = torch.randn(3, 2, 64, 2, 64), torch.randn(3, 1, 48, 2, 64)
    found = styled(own.to(dtype), [reference.to(dtype)], [1.0], JOINT)
    torch.testing.assert_close(found.float(), styled(own, [reference], [1.0], JOINT), atol=tolerance, rtol=0)
    # Variances here exceed fp16's range, and a flat picture has none.
    for extreme in (own * 2000, torch.full_like(own, 300), own[:, :, :1]):
        assert styled(extreme.to(dtype), [(reference * 400).to(dtype)], [1.0], JOINT).isfinite().all()


def test_stand_in_pools_group_norm_like_the_reference_itself():
    torch.manual_seed(0)
    x, reference = torch.randn(4, 12, 4, 6), torch.randn(2, 12, 4, 6) * 3 + 2
    wanted = F.group_norm(torch.cat((x, reference.repeat_interleave(2, 0)), 2), 3)[:, :, :4]
    joined = append_stand_in(x, group_moments(reference, 3))
    torch.testing.assert_close(F.group_norm(joined, 3)[..., :24], wanted.flatten(2))


def matrices(tokens, pairs):
    angles = torch.randn(tokens, pairs)
    return torch.stack((angles.cos(), -angles.sin(), angles.sin(), angles.cos()), -1).unflatten(-1, (2, 2))


def rotate(x, table):
    return (table[:, None] @ x.unflatten(-1, (-1, 2, 1))).flatten(-3)


@given(seed=st.integers(0, 999))
def test_rotations_equal_their_matrices_in_both_layouts_and_can_be_undone(seed):
    torch.manual_seed(seed)
    x, table = torch.randn(2, 5, 3, 8), matrices(5, 4)
    torch.testing.assert_close(Rotation.of(table)(x), rotate(x, table))
    halves, split = [0, 2, 4, 6, 1, 3, 5, 7], Rotation.of(table, split_half=True)
    torch.testing.assert_close(split(x[..., halves]), rotate(x, table)[..., halves])
    torch.testing.assert_close(split.inverse(split(x)), x)


@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize("mask_rows", [None, 1, 14])
def test_rotary_sharing_is_attention_with_more_keys_under_a_wider_mask(on_grid, mask_rows):
    """The keys are at the mean rotation and for the picture alone, or at its own rotations and for all tokens."""
    torch.manual_seed(0)
    picture, (q, k, v), lent = slice(3, 11), torch.randn(3, 2, 14, 2, 8), torch.randn(3, 1, 8, 2, 8)
    table, theirs = matrices(8, 4), matrices(8, 4)
    mask = None if mask_rows is None else torch.randn(2, 1, mask_rows, 14)
    reference = layer_of([rotate(lent[0], theirs), rotate(lent[1], theirs), lent[2]], rotation=Rotation.of(theirs))
    own = layer_of([q, k, v], grid=(8, 1), picture=picture, mask=mask, rotation=Rotation.of(table), axes=(8,))
    found = styling([reference], [1.0], Recipe("plain", on_grid=on_grid)).attention(own)
    whole = torch.zeros(2, 1, 14, 22)
    whole[..., :14] = 0 if mask is None else mask
    keys = rotate(lent[1], table)
    if not on_grid:
        whole[..., :3, 14:] = whole[..., 11:, 14:] = -torch.inf
        keys = torch.stack([rotate(lent[1], table[[place]]) for place in range(8)]).mean(0)
    more = (torch.cat((x, extra.expand(2, -1, -1, -1)), 1) for x, extra in ((k, keys), (v, lent[2])))
    torch.testing.assert_close(found, attend(q, *more, whole))


def test_untwisting_stays_finite_in_fp16_on_flat_and_huge_features():
    torch.manual_seed(0)
    own, rotary = torch.randn(3, 2, 16, 2, 8), {"rotation": Rotation.of(matrices(16, 4)), "axes": (4, 4)}
    for picture, reference in ((own * 2000, own[:, :1] * 400), (own * 0, own[:, :1] * 0), (own * 0 + 300, own[:, :1])):
        style = styling([layer_of(reference.half(), **rotary)], [1.0], UNTWISTING)
        assert style.attention(layer_of(picture.half(), **rotary)).isfinite().all()


@pytest.mark.parametrize("seed", range(4))
def test_each_region_is_normalised_as_if_it_were_alone(seed):
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(2, 6, 8, 8, generator=generator) + 100 * torch.randn(2, 1, 1, 1, generator=generator)
    x[..., :4] += 0.5 * torch.randn(2, 6, 1, 1, generator=generator)
    left = (torch.arange(8) < 4).float().expand(1, 1, 8, 8)
    apart = by_region(x, 3, Zones.of(left, 1.0))
    alone = torch.cat([F.group_norm(half, 3) for half in x.chunk(2, 3)], 3)
    torch.testing.assert_close(apart.standard, alone, atol=0.03, rtol=0)
    torch.testing.assert_close(apart.like(0)[..., :4], x[..., :4], atol=1e-4, rtol=0)
    torch.testing.assert_close(by_region(x, 3, Zones.of(left, 0.0)).standard, F.group_norm(x, 3), atol=1e-3, rtol=0)
