import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styleloom.score import placing
from styleloom.score.presence import FOUND, MISSING_BELOW, Embedding, Patches, Scale, arrival, following, presence

presences = st.lists(st.floats(0, 1.5), min_size=1, max_size=9).map(torch.tensor)
seeds = st.integers(0, 1000).map(lambda seed: torch.Generator().manual_seed(seed))


@given(presences, seeds)
def test_a_part_follows_no_reference_further_than_it_has_arrived(found, generator):
    arrived = arrival(found)
    maps = following(torch.rand(len(found), 36, generator=generator), arrived)
    assert (maps >= 0).all()
    assert (maps <= arrived[:, None, None]).all()
    torch.testing.assert_close(maps.sum(0), arrived.max().expand(6, 6))
    assert (arrived[found > MISSING_BELOW + 1e-6] >= FOUND).all()
    assert found.max() > MISSING_BELOW - 1e-6 or (arrived < FOUND).all()


@given(seeds)
def test_presence_does_not_depend_on_the_units_of_a_models_features(generator):
    styles = torch.randn(18, 1, 24, generator=generator)
    tokens = styles[[*range(17), 16, 17]] + 0.5 * torch.randn(19, 36, 24, generator=generator)
    gain, offset = torch.rand(2, 24, generator=generator) * 50 + 0.1

    def measured(tokens):
        scale = Scale([Patches(x, x, x) for x in tokens[:16]])
        reference, *others = (scale.profile(Embedding(x[0], Patches(x, x, x), x)) for x in tokens[16:])
        return [presence(one, reference) for one in others]

    same, other = measured(tokens)
    assert measured(tokens * gain + offset) == pytest.approx([same, other], abs=1e-3)
    assert same == pytest.approx(1, abs=0.1)
    assert other < 0.8


@given(seeds)
def test_a_placing_is_recovered_from_the_points_that_count(generator):
    here, wanted = torch.randn(20, 2, generator=generator), torch.randn(2, 2, generator=generator)
    there, weights = here * wanted[0] + wanted[1], torch.rand(20, generator=generator)
    there[:5], weights[:5] = 9, 0
    torch.testing.assert_close(placing.fitted(here, there, weights), wanted, atol=1e-4, rtol=0)
