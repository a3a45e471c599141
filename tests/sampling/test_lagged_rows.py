"""Rows under a serial noise, merged or not, against the whitened observations."""

import numpy as np
import pytest
from helpers import assert_close
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import spsolve
from seeds import seeded

from porbnet_stan.families.correlation import predecessors
from porbnet_stan.numerics.envelope import Envelope, factorise
from porbnet_stan.numerics.networks import Network
from porbnet_stan.sampling.lagged_rows import Lagger
from porbnet_stan.sampling.rows import Observations


def lagging_error(places, times, shortest, rng, factors=1.0, timescale=3.0, series=0):
    """The rows, and their log likelihood less the observations', for a network of the narrowest units."""
    count, inputs = places.shape
    earlier, gaps = predecessors({"time": times, "by": series})
    sds, factors, correlations = rng.uniform(0.1, 0.3, count), factors * np.ones(count), np.exp(-gaps / timescale)
    units = round(1.4 / shortest)
    widths = np.full((units, inputs), np.sqrt(2) / shortest)
    network = Network(rng.random((units, inputs)), widths, rng.normal(0, 0.75, units), 0.0)
    linear, coefficients = np.vstack([np.ones(count), rng.normal(size=count)]), np.array([0.3, -0.8])
    f = factors * network(places) + coefficients @ linear
    lag = correlations * sds / sds[earlier]
    fresh = sds * np.sqrt(1 - correlations**2)
    whitening = sparse.eye_array(count) - sparse.csr_array((lag, (np.arange(count), earlier)), (count, count))
    observations = Observations(fresh**-2, f + spsolve(whitening.tocsr(), rng.normal(0, fresh)), lag, earlier)

    rows = Lagger(places, factors, earlier, shortest)(observations, linear)
    assert np.all(np.diff(rows.x[0]) >= 0)
    mixing = sparse.csc_array(rows.mixing[::-1], (len(rows.response),) * 2)
    assert mixing.has_sorted_indices
    merged = rows.response - mixing @ (rows.root_precision * network(rows.x.T)) - coefficients @ rows.linear
    return rows, (np.sum(observations.whiten(observations.response - f) ** 2) - merged @ merged) / 2


DAYS = np.arange(20_000.0)
LONG = {
    "a trend": lambda rng: {"places": DAYS / 20_000},
    "a trend with gaps": lambda rng: {"places": (times := DAYS + DAYS // 900 * 400) / times[-1], "times": times},
    "a trend of many series": lambda rng: {"places": DAYS // 50 / 400, "times": DAYS // 50, "series": DAYS % 50},
    "a season": lambda rng: {"places": DAYS / 365.2425 % 1},
    "another input": lambda rng: {"places": rng.random(20_000)},
    "a skewed input": lambda rng: {"places": rng.random(20_000) ** 6},
    "a varying coefficient": lambda rng: {"places": DAYS / 20_000, "factors": rng.choice([-1, 0, 0.5], 20_000)},
}


@pytest.mark.parametrize("name", LONG)
def test_a_long_series_merges_into_few_rows_that_keep_the_likelihood_for_the_narrowest_units(name):
    case = {"times": DAYS} | LONG[name](rng := np.random.default_rng(seeded(0)))
    rows, error = lagging_error(**case | {"places": case["places"][:, None]}, shortest=0.02, rng=rng)
    assert len(rows.response) <= 220
    assert error == pytest.approx(0, abs=0.12)  # its sd over seeds is up to 0.025


def test_a_noise_that_is_all_but_a_random_walk_keeps_its_likelihood():
    rng = np.random.default_rng(seeded(0))
    rows, error = lagging_error(DAYS[:, None] / 20_000, DAYS, 0.02, rng, timescale=1e3)
    assert len(rows.response) <= 220
    assert error == pytest.approx(0, abs=0.4)  # its sd over seeds is 0.09


def test_places_that_differ_by_rounding_error_alone_are_one_point():
    rows, error = lagging_error(DAYS[:, None] / 7 % 1, DAYS, 0.02, np.random.default_rng(seeded(0)))
    assert np.count_nonzero(rows.root_precision) <= 14  # rounding may split a place in two
    assert error == pytest.approx(0, abs=1e-4)


@given(st.lists(st.integers(0, 8), min_size=1, max_size=40), st.sampled_from([1, 2]), st.sampled_from([0, 0.3, 1]))
def test_short_series_keep_their_likelihood_exactly_however_few_rows_the_smooth_covers(values, inputs, share):
    rng = np.random.default_rng(seeded(0))
    places = np.array(values)[:, None] / 8 if inputs == 1 else np.column_stack(np.divmod(values, 3)) / 2
    covered = rng.random(len(values)) < share
    assert lagging_error(places, np.arange(len(values)), 0.2, rng, covered)[1] == pytest.approx(0, abs=1e-6)


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 60))
def test_the_envelope_factorises_a_matrix_of_any_rank(seed, size, rank):
    rng = np.random.default_rng(seeded(seed))
    design = rng.normal(size=(rank, size)) * (rng.random((rank, size)) < 0.15)
    matrix, right = design.T @ design, rng.normal(size=(2, rank)) @ design
    envelope = Envelope.of(np.argmax((matrix != 0) | np.eye(size, dtype=bool), axis=1))
    at = np.repeat(np.arange(size), np.diff(envelope.starts)), envelope.columns()
    factorise(envelope, entries := matrix[at], solved := right.copy())
    root = sparse.coo_array((entries, at), (size, size)).toarray()
    assert_close(root @ root.T, matrix, atol=1e-6)
    assert_close(solved @ root.T, right, atol=1e-6)
