"""The errors of the finite basis for g, of merging rows and of cutting off a unit's tails."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from porbnet_stan.network import REACH, Network, bell, count_below
from porbnet_stan.sampling.basis import Basis
from porbnet_stan.sampling.kernels import KERNELS
from porbnet_stan.sampling.rows import merge_rows


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("region", [(-0.25, 1.25), (-1.0, 2.0)])
@pytest.mark.parametrize(("shortest", "longest"), [(0.05, 0.8), (0.5, 0.5), (0.02, 0.02), (0.1, 2.0), (30.0, 30.0)])
def test_the_basis_has_the_kernels_covariance_to_one_percent(kernel, region, shortest, longest):
    basis = Basis.covering(KERNELS[kernel], region, shortest, longest)
    for lengthscale in np.geomspace(shortest, longest, 7):
        root = basis.functions * basis.sds(2.0, lengthscale)
        exact = 4 * oracle.correlation(kernel, (basis.nodes[:, None] - basis.nodes) / lengthscale)
        assert np.abs(root @ root.T - exact).max() < 0.01 * 4
        assert basis.variance_kept(lengthscale) == pytest.approx(root[5] @ root[5] / 4)


def squares_of(rows, network):
    return np.sum((rows.root_count * (rows.y - network(rows.x))) ** 2) + rows.lost_squares


@pytest.mark.parametrize("spread", ["even", "skewed", "clustered"])
def test_merged_rows_keep_the_likelihood_for_the_narrowest_units(spread):
    rng = np.random.default_rng(0)
    x = {
        "even": rng.random(50_000),
        "skewed": rng.random(50_000) ** 6,
        "clustered": rng.integers(60, size=50_000) / 60 + rng.normal(0, 1e-13, 50_000),
    }[spread]
    network = Network(rng.random(70), np.full(70, np.sqrt(2) / 0.02), rng.normal(0, 0.75, 70), 0.3)
    y = rng.normal(network(x), 0.1)
    rows = merge_rows(x, y, 0.02)
    assert len(rows.x) <= 220
    assert np.all(np.diff(rows.x) >= 0)
    assert np.sum(rows.root_count**2) == pytest.approx(50_000)
    assert (squares_of(rows, network) - np.sum((y - network(x)) ** 2)) / (2 * 0.1**2) == pytest.approx(0, abs=0.05)


@given(st.lists(st.integers(0, 8), min_size=1, max_size=40))
def test_ties_merge_exactly(values):
    rng = np.random.default_rng(0)
    x, y = np.array(values) / 8, rng.normal(size=len(values))
    network = Network(rng.random(5), np.full(5, 300.0), rng.normal(size=5), 0.3)
    rows = merge_rows(x, y, 0.5)
    assert len(rows.x) == len(set(values))
    assert squares_of(rows, network) == pytest.approx(np.sum((y - network(x)) ** 2))


def test_bell_is_the_exponential():
    distances = np.linspace(-REACH, REACH, 1001)
    np.testing.assert_allclose([bell(each) for each in distances], np.exp(-0.5 * distances**2), rtol=1e-13)
    assert bell(REACH) < 1e-9


@given(st.lists(st.integers(0, 9), max_size=20), st.integers(-1, 10))
def test_count_below_is_searchsorted(values, limit):
    ascending = np.sort(np.array(values, dtype=float))
    assert count_below(ascending, float(limit)) == np.searchsorted(ascending, limit)
