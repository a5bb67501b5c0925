import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styleloom.align.inversion import invert
from styleloom.style.blend import blend, filled


def latents(seed, count):
    return list(torch.randn(count, 1, 4, 8, 8, generator=torch.Generator().manual_seed(seed)) + 0.3)


@given(seed=st.integers(0, 999), t=st.floats(0, 1), scale=st.floats(0.2, 5), lean=st.floats(-2, 2))
def test_two_latents_follow_the_slerp_formula(seed, t, scale, lean):
    a, b = latents(seed, 2)
    b = (b + lean * a) * scale
    angle = math.acos(float((a * b).sum() / a.norm() / b.norm()))
    wanted = (math.sin((1 - t) * angle) * a + math.sin(t * angle) * b) / math.sin(angle)
    torch.testing.assert_close(blend([a, b], [1 - t, t], "slerp"), wanted, atol=1e-3, rtol=0)


@given(seed=st.integers(0, 999), raw=st.lists(st.floats(0.05, 1), min_size=3, max_size=6))
def test_many_latents_give_the_spherical_mean_in_any_order(seed, raw):
    units, weights = [x / x.norm() for x in latents(seed, len(raw))], [w / sum(raw) for w in raw]
    mean = blend(units, weights, "slerp")
    torch.testing.assert_close(blend(units[::-1], weights[::-1], "slerp"), mean)
    assert float(mean.norm()) == pytest.approx(1, abs=1e-5)
    cosines = [(mean * x).sum() for x in units]
    arcs = [w * c.acos() / c.acos().sin() * (x - c * mean) for x, w, c in zip(units, weights, cosines, strict=True)]
    assert sum(arcs).norm() < 1e-4


@pytest.mark.parametrize("factor", [1.0, 3.0, -1.0, -2.0, 0.0])
@pytest.mark.parametrize("weight", [0.5, 0.7])
def test_parallel_opposite_and_zero_latents_blend_linearly(factor, weight):
    (a,) = latents(0, 1)
    found = blend([a, a * factor], [weight, 1 - weight], "slerp")
    torch.testing.assert_close(found, a * (weight + factor * (1 - weight)))


@pytest.mark.parametrize("method", ["linear", "slerp"])
def test_all_the_weight_returns_that_latent(method):
    a, b = latents(1, 2)
    assert torch.equal(blend([a, b], [1.0, 0.0], method), a)
    assert torch.equal(blend([a, b], [0.0, 1.0], method), b)


def test_inversion_is_ddim_and_is_defined_between_its_steps():
    (clean,) = latents(2, 1)
    sigmas = [0.3, 1.0, 4.0]

    def noise_net(scaled, sigma):
        return (scaled * sigma).sin()

    def scale(sigma):
        return 1 / math.sqrt(1 + sigma**2)

    path = invert(clean, sigmas, lambda x, sigma: x - sigma * noise_net(x * scale(sigma), sigma), scale)
    x, alpha = clean, 1.0
    for sigma in sigmas:  # the textbook form, on latents of unit variance
        noise, following = noise_net(x, sigma), scale(sigma) ** 2
        x = (
            math.sqrt(following) * (x - math.sqrt(1 - alpha) * noise) / math.sqrt(alpha)
            + math.sqrt(1 - following) * noise
        )
        alpha = following
        torch.testing.assert_close(path.at(sigma) * scale(sigma), x)
    torch.testing.assert_close(path.at(2.5), (path.at(1.0) + path.at(4.0)) / 2)
    assert torch.equal(path.at(0), clean)
    assert path.at(50).isfinite().all()


@given(st.integers(1, 24), st.integers(1, 24), st.floats(0, 1), st.integers(0, 99))
def test_a_masked_latent_is_filled_from_what_it_keeps(height, width, share, seed):
    dice = torch.Generator().manual_seed(seed)
    latent, mask = torch.rand(1, 2, height, width, generator=dice), torch.rand(height, width, generator=dice) < share**3
    mask[seed % height, seed % width] = True
    found = filled(latent, mask)
    assert torch.equal(found[..., mask], latent[..., mask])
    assert torch.isin(found, latent[..., mask]).all()
