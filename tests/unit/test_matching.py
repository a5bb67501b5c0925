import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styleloom.align import matching
from styleloom.align.layer import Layer
from styleloom.align.mix import Group, Mix
from styleloom.align.recording import Recorder
from styleloom.style.recipes import BALANCED

seeds = st.integers(0, 999)
proportions = st.lists(st.floats(0.05, 1), min_size=2, max_size=5).map(lambda raw: [w / sum(raw) for w in raw])


@given(seed=seeds, weights=proportions)
def test_like_tokens_get_the_same_weighted_value_wherever_they_lie(seed, weights):
    torch.manual_seed(seed)
    keys, values = torch.randn(2, 12, 3, 64), torch.randn(len(weights), 2, 12, 3, 64)
    orders = [torch.randperm(12) for _ in weights]
    found = matching.matched_values(
        torch.cat([keys[:, order] + 5 * torch.randn(64) for order in orders], 1),  # each with a tint of its own
        torch.cat([own[:, order] for own, order in zip(values, orders, strict=True)], 1),
        [12] * len(weights),
        weights,
    )
    wanted = torch.tensordot(torch.tensor(weights), values, 1)[:, torch.cat(orders)]
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)


@given(seed=seeds, weights=proportions, dtype=st.sampled_from([torch.float32, torch.float16, torch.bfloat16]))
def test_every_token_carries_the_weights_whatever_the_sizes(seed, weights, dtype):
    torch.manual_seed(seed)
    counts = [1, *torch.randint(1, 40, (len(weights) - 1,)).tolist()]
    owners = torch.eye(len(weights), 8).repeat_interleave(torch.tensor(counts), 0)[None, :, None].to(dtype)
    found = matching.matched_values(300 * torch.randn_like(owners), owners, counts, weights)
    wanted = torch.tensor(weights).to(dtype).expand(sum(counts), -1)
    torch.testing.assert_close(found[0, :, 0, : len(weights)], wanted)


def test_the_work_is_linear_in_the_tokens(monkeypatch):
    seen, attend = [], matching.F.scaled_dot_product_attention
    monkeypatch.setattr(
        matching.F, "scaled_dot_product_attention", lambda q, k, v, **o: seen.append(k.shape[2]) or attend(q, k, v, **o)
    )
    matching.matched_values(*torch.randn(2, 1, 9000, 1, 8), [8999, 1], [0.5, 0.5])
    assert sum(seen) <= matching.CANDIDATES + 2


def test_a_mix_has_the_weighted_values_and_leaves_the_recordings_whole():
    recordings = {}
    for value in (0, 1):
        qkv = {"q": torch.randn(1, 6, 1, 8), "k": torch.randn(1, 6, 1, 8), "v": torch.full((1, 6, 1, 8), float(value))}
        layer, recorder = Layer(0, qkv, (2, 3), slice(0, 6), lambda q, *_: q), Recorder(BALANCED)
        recorder.attention(layer)
        recordings[value] = recorder.recording
    loan = Mix(Group((0, 1), (0.75, 0.25), 1.0), recordings, BALANCED).loan(layer, (0,))
    assert loan.tokens[:, :, 1].flatten().tolist() == pytest.approx([0.25] * 96)
    assert recordings[1].by_token(0, 0)[0][:, :, 1].min() == 1
