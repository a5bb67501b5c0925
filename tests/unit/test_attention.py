"""AdaIN and shared attention against plain float64 statements of their formulas."""

import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from pack.styleloom.align.attention import normalise, shared_attention
from pack.styleloom.align.bank import Mix, Part, Recorder
from pack.styleloom.align.rope import Turns, attend_without_positions
from pack.styleloom.align.statistics import append_stand_in, group_moments
from pack.styleloom.style.settings import Effect, Settings

CPU = torch.device("cpu")


def attend(q, k, v, mask=None):
    return F.scaled_dot_product_attention(*(x.transpose(1, 2) for x in (q, k, v)), attn_mask=mask).transpose(1, 2)


def styled(own, references, weights, settings, famous=0.0):
    parts = []
    for qkv, weight in zip(references, weights, strict=True):
        recorder = Recorder((0, 1), quota=settings.token_budget)
        recorder.layer("layer", qkv, (qkv[0].shape[1], 1))
        parts.append(Part(recorder.recording, weight, famous))
    shared = Mix(parts, Effect(settings)).layer("layer", (0,), own[0].shape[1], CPU)
    return shared_attention(*normalise(list(own), (0, 1), shared.moments, 1.0), shared, attend)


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
    found = styled(own, references, weights, Settings(shift=shift, key_scale=key_scale, token_budget=0))
    torch.testing.assert_close(found.double(), formula(own, references, weights, shift, key_scale), atol=1e-4, rtol=0)


def test_a_famous_reference_has_half_its_keys_and_no_shift():
    torch.manual_seed(0)
    own, reference = torch.randn(3, 2, 12, 2, 8), torch.randn(3, 1, 12, 2, 8)
    found = styled(own, [reference], [1.0], Settings(), famous=1.0)
    torch.testing.assert_close(found.double(), formula(own, [reference], [1.0], 0, 0.5), atol=1e-5, rtol=0)


@given(
    sizes=st.tuples(st.integers(2, 400), st.integers(2, 400)),
    weight=st.floats(0.02, 0.98),
    budget=st.sampled_from([0, 64]),
)
def test_attention_is_split_by_weight_whatever_the_sizes(sizes, weight, budget):
    first, second = (torch.zeros(3, 1, size, 1, 8) for size in sizes)
    first[2, ..., 0] = second[2, ..., 1] = 1
    mass = styled(torch.zeros(3, 1, 16, 1, 8), [first, second], [weight, 1 - weight], Settings(token_budget=budget))[
        0, 0, 0
    ]
    assert float(mass[0] / (mass[0] + mass[1])) == pytest.approx(weight, abs=1e-4)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 0.01), (torch.bfloat16, 0.08)])
def test_low_precision_agrees_and_stays_finite(dtype, tolerance):
    torch.manual_seed(0)
    own, reference = torch.randn(3, 2, 64, 2, 64), torch.randn(3, 1, 48, 2, 64)
    settings = Settings(token_budget=0)
    found = styled(own.to(dtype), [reference.to(dtype)], [1.0], settings)
    torch.testing.assert_close(found.float(), styled(own, [reference], [1.0], settings), atol=tolerance, rtol=0)
    # Variances here exceed fp16's range, and a flat picture has none.
    for extreme in (own * 2000, torch.full_like(own, 300), own[:, :, :1]):
        assert styled(extreme.to(dtype), [(reference * 400).to(dtype)], [1.0], settings).isfinite().all()


def test_stand_in_pools_group_norm_like_the_reference_itself():
    torch.manual_seed(0)
    x, reference = torch.randn(4, 12, 4, 6), torch.randn(2, 12, 4, 6) * 3 + 2
    wanted = F.group_norm(torch.cat((x, reference.repeat_interleave(2, 0)), 2), 3)[:, :, :4]
    joined = append_stand_in(x, group_moments(reference, 3), torch.tensor([-1.0, 1.0]).repeat(12))
    torch.testing.assert_close(F.group_norm(joined, 3)[..., :24], wanted.flatten(2))


@pytest.mark.parametrize("unrotated", [(), (0,), (1,), (0, 1)])
@pytest.mark.parametrize("mask_rows", [None, 1, 14])
def test_rotary_sharing_is_attention_with_keys_at_the_mean_rotation(unrotated, mask_rows):
    torch.manual_seed(0)
    image, (q, k, v), lent = slice(3, 11), torch.randn(3, 2, 14, 2, 8), torch.randn(2, 2, 5, 2, 8)
    angles = torch.randn(2, 8, 4)
    table = torch.stack((angles.cos(), -angles.sin(), angles.sin(), angles.cos()), -1).unflatten(-1, (2, 2))
    mask = None if mask_rows is None else torch.randn(2, 1, mask_rows, 14)

    def rotate(x, rotations):
        return (rotations[:, :, None] @ x.unflatten(-1, (-1, 2, 1))).flatten(-3)

    def share(qkv, attend_image):
        for role, whole in enumerate((q, k)):
            torch.testing.assert_close(rotate(qkv[role], table) if role in unrotated else qkv[role], whole[:, image])
        return attend_image(qkv[0], torch.cat((qkv[1], lent[0]), 1), torch.cat((qkv[2], lent[1]), 1))

    found = attend_without_positions([q, k, v], mask, image, Turns.of(table), share, attend, unrotated)
    whole = torch.zeros(2, 1, 14, 19)
    whole[..., :14] = 0 if mask is None else mask
    whole[..., :3, 14:] = whole[..., 11:, 14:] = -torch.inf
    everywhere = torch.stack([rotate(lent[0], table[:, [place]]) for place in range(8)]).mean(0)
    torch.testing.assert_close(found, attend(q, torch.cat((k, everywhere), 1), torch.cat((v, lent[1]), 1), whole))
