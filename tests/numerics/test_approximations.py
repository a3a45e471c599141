"""The errors of the finite bases for g and the noise, and of cutting off a unit's tails."""

import numpy as np
import oracle
import pytest
from helpers import assert_close
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from seeds import seeded

from porbnet_stan.families.noise_field import NoiseField
from porbnet_stan.numerics.basis import Basis
from porbnet_stan.numerics.grid import interpolate_rows, nodes_of
from porbnet_stan.numerics.kernels import KERNELS
from porbnet_stan.numerics.units import REACH, bell, count_below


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


@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_each_function_of_the_basis_is_the_product_of_its_factors(inputs):
    basis = Basis.covering(KERNELS["matern32"], np.array([[-0.25, 1.25], [0.0, 3.0], [1.0, 2.5]])[:inputs], 0.3, 1.0)
    first, rest = basis.factors()
    assert_close((first[:, None] * rest).reshape(basis.functions.shape), basis.functions, atol=1e-12)


@pytest.mark.parametrize(("inputs", "lengthscale", "error"), [(1, 0.25, 0.01), (2, 0.4, 0.12), (3, 0.6, 0.2)])
def test_a_varying_noise_is_a_matern_process_less_its_mean_over_the_rows(inputs, lengthscale, error):
    x = np.random.default_rng(seeded(0)).random((50, inputs))
    field = NoiseField.covering(np.tile([-0.25, 1.25], (inputs, 1)), np.full(inputs, lengthscale), x)
    values, centring = interpolate_rows(field.functions, field.grid, x), np.eye(50) - 1 / 50
    exact = centring @ oracle.correlation("matern32", cdist(x, x) / lengthscale) @ centring
    assert np.abs(values.T @ values - exact).max() < error
    assert_close(values @ values.T, np.diag(field.squares), atol=1e-9)
    assert_close(values.mean(axis=1), 0, atol=1e-9)


def test_bell_is_the_exponential():
    distances = np.linspace(-REACH, REACH, 1001)
    assert_close([bell(each**2) for each in distances], np.exp(-0.5 * distances**2), rtol=0, atol=1e-13)
    assert bell(REACH**2) < 1e-9


@given(st.lists(st.integers(0, 9), max_size=20), st.integers(-1, 10))
def test_count_below_is_searchsorted(values, limit):
    ascending = np.sort(np.array(values, dtype=float))
    assert count_below(ascending, float(limit)) == np.searchsorted(ascending, limit)
