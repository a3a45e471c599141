"""The error of merging rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seeds import seeded

from porbnet_stan.numerics.networks import Network
from porbnet_stan.sampling.rows import Merger, sorted_order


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
    rng = np.random.default_rng(seeded(0))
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
    rng = np.random.default_rng(seeded(0))
    x = np.array(values)[:, None] / 8 if inputs == 1 else np.column_stack(np.divmod(values, 3)) / 2
    network = Network(rng.random((5, inputs)), np.full((5, inputs), 9.0), rng.normal(size=5), 0.0)
    rows, error = merging_error(x, network, 0.5, rng)
    assert np.count_nonzero(rows.root_precision) == len(set(values))
    assert error == pytest.approx(0, abs=1e-7)
