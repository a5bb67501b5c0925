"""Recordings in 8 bits, and their way to the device."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styleloom.align import courier
from styleloom.align.packing import Packed


@given(seed=st.integers(0, 999), dtype=st.sampled_from([torch.float32, torch.float16, torch.bfloat16]))
def test_large_channels_and_tokens_cost_the_others_no_precision(seed, dtype):
    torch.manual_seed(seed)
    tokens = torch.randn(1, 4096, 2, 1, 16)
    tokens[..., 3] = 300 * tokens[..., 3] + 1000
    tokens[:, 7] *= 10
    tokens[..., 5] = 2
    error = (Packed.of(tokens := tokens.to(dtype)).unpacked().float() - tokens.float()).square().mean(1).sqrt()
    assert (error <= 0.015 * tokens.float().std(1)).all()


@pytest.mark.parametrize("passes", [1, 2])
def test_each_tensor_is_sent_before_it_is_asked_for_and_only_a_few_are_under_way(monkeypatch, passes):
    monkeypatch.setattr(courier, "AHEAD_BYTES", 80)
    route, carrier, device = [torch.zeros(10) for _ in range(8)], courier.Courier(), torch.device("meta")
    carrier.expect(route)  # two steps of four layers
    for place in [*range(4)] * passes:
        assert carrier.fetch(route[place], device).is_meta
        assert [id(source) for source, *_ in carrier._coming.values()] == list(map(id, route[place + 1 : place + 3]))
