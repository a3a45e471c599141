"""The errors of the finite bases for g and the noise, of merging rows and of cutting off a unit's tails."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from porbnet_stan.families.noise_field import NoiseField
from porbnet_stan.numerics.basis import Basis
from porbnet_stan.numerics.grid import interpolate_rows, nodes_of
from porbnet_stan.numerics.kernels import KERNELS
from porbnet_stan.numerics.units import REACH, Network, bell, count_below
from porbnet_stan.sampling.rows import Merger, sorted_order


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("region", [(-0.25, 1.25), (-1.0, 2.0)])
@pytest.mark.parametrize(("shortest", "longest"), [(0.05, 0.8), (0.5, 0.5), (0.02, 0.02), (0.1, 2.0), (30.0, 30.0)])
def test_the_basis_has_the_kernels_covariance_to_one_percent(kernel, region, shortest, longest):
    basis = Basis.covering(KERNELS[kernel], np.array([region]), shortest, longest)
    for lengthscale in np.geomspace(shortest, longest, 7):
        root = basis.functions * basis.sds(2.0, lengthscale)
        exact = 4 * oracle.correlation(kernel, cdist(*[nodes_of(basis.grid)] * 2) / lengthscale)
        assert np.abs(root @ root.T - exact).max() < 0.01 * 4
        assert basis.variance_kept(lengthscale) == pytest.approx(root[5] @ root[5] / 4)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("inputs", "median", "error"), [(2, 0.4, 0.05), (3, 0.7, 0.13)])
def test_the_basis_for_several_inputs_has_the_kernels_covariance_at_the_default_median(kernel, inputs, median, error):
    region, stretch = np.array([[-0.25, 1.25], [0.0, 3.0], [1.0, 2.5]])[:inputs], np.array([1.0, 2.0, 1.0])[:inputs]
    basis = Basis.covering(KERNELS[kernel], region, 0.56 * median, 1.78 * median, stretch)
    root, nodes = basis.functions * basis.sds(1.0, median), nodes_of(basis.grid) / stretch
    assert np.abs(root @ root.T - oracle.correlation(kernel, cdist(nodes, nodes) / median)).max() < error


@pytest.mark.parametrize(("inputs", "lengthscale", "error"), [(1, 0.25, 0.01), (2, 0.4, 0.12), (3, 0.6, 0.2)])
def test_a_varying_noise_is_a_matern_process_less_its_mean_over_the_rows(inputs, lengthscale, error):
    x = np.random.default_rng(0).random((50, inputs))
    field = NoiseField.covering(np.tile([-0.25, 1.25], (inputs, 1)), np.full(inputs, lengthscale), x)
    values, centring = interpolate_rows(field.functions, field.grid, x), np.eye(50) - 1 / 50
    exact = centring @ oracle.correlation("matern32", cdist(x, x) / lengthscale) @ centring
    assert np.abs(values.T @ values - exact).max() < error
    np.testing.assert_allclose(values @ values.T, np.diag(field.squares), atol=1e-9)
    np.testing.assert_allclose(values.mean(axis=1), 0, atol=1e-9)


def merging_error(x, network, shortest, rng):
    """The merged rows, and their weighted sum of squares less the observations', with a bias and a covariate."""
    x = x[sorted_order(x)]
    linear, coefficients = np.vstack([np.ones(len(x)), rng.normal(size=len(x))]), np.array([0.3, -0.8])
    root = rng.uniform(5, 15, len(x))
    y = rng.normal(network(x) + coefficients @ linear, 1 / root)
    rows = Merger(x, linear, shortest)(root, root * y)
    assert np.all(np.diff(rows.x[0]) >= 0)
    assert np.sum(rows.root_precision**2) == pytest.approx(np.sum(root**2))
    merged = rows.response - rows.root_precision * network(rows.x.T) - coefficients @ rows.linear
    return rows, merged @ merged - np.sum((root * (y - network(x) - coefficients @ linear)) ** 2)


@pytest.mark.parametrize("spread", ["even", "skewed", "clustered"])
def test_merged_rows_keep_the_likelihood_for_the_narrowest_units(spread):
    rng = np.random.default_rng(0)
    x = {
        "even": rng.random(50_000),
        "skewed": rng.random(50_000) ** 6,
        "clustered": rng.integers(60, size=50_000) / 60 + rng.normal(0, 1e-13, 50_000),
    }[spread]
    network = Network(rng.random((70, 1)), np.full((70, 1), np.sqrt(2) / 0.02), rng.normal(0, 0.75, 70), 0.0)
    rows, error = merging_error(x[:, None], network, 0.02, rng)
    assert len(rows.response) <= 220
    assert error / 2 == pytest.approx(0, abs=0.05)


@given(st.lists(st.integers(0, 8), min_size=1, max_size=40), st.sampled_from([1, 2]))
def test_ties_merge_exactly(values, inputs):
    rng = np.random.default_rng(0)
    x = np.array(values)[:, None] / 8 if inputs == 1 else np.column_stack(np.divmod(values, 3)) / 2
    network = Network(rng.random((5, inputs)), np.full((5, inputs), 9.0), rng.normal(size=5), 0.0)
    rows, error = merging_error(x, network, 0.5, rng)
    assert np.count_nonzero(rows.root_precision) == len(set(values))
    assert error == pytest.approx(0, abs=1e-7)


def test_bell_is_the_exponential():
    distances = np.linspace(-REACH, REACH, 1001)
    np.testing.assert_allclose([bell(each**2) for each in distances], np.exp(-0.5 * distances**2), rtol=1e-13)
    assert bell(REACH**2) < 1e-9


@given(st.lists(st.integers(0, 9), max_size=20), st.integers(-1, 10))
def test_count_below_is_searchsorted(values, limit):
    ascending = np.sort(np.array(values, dtype=float))
    assert count_below(ascending, float(limit)) == np.searchsorted(ascending, limit)
