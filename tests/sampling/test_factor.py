"""The frontal factorisation and the updated factor against dense linear algebra."""

from itertools import product

import numpy as np
import pytest
from helpers import assert_close
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from seeds import seeded

from porbnet_stan.sampling.collapsed import columns, factor, frontal
from porbnet_stan.sampling.collapsed.regression import TOLERANCE, Regression, reach_of, suits_single
from porbnet_stan.sampling.rows import Mixing

REGION = np.array([[-0.2, 1.2], [0.0, 1.0], [-0.1, 1.0]])
ASPECTS = {1: np.ones(1), 2: np.array([2.0, 0.5]), 3: np.array([2.0, 0.4, 1.25])}
KINDS = st.sampled_from(["plain", "circle", "serial"])
INPUTS = st.sampled_from([1, 2, 3])


def regression(rng, inputs, rows=40, kind="plain"):
    """With a bias and one covariate. Under a serial noise, each place is mixed into a few rows, near and far."""
    x, root = rng.random((inputs, rows)), rng.uniform(1, 8, rows)
    x[0].sort()
    linear = root * np.vstack([np.full(rows, 0.5), rng.normal(size=rows)])
    data = Regression(x, 0.8 * root, root * rng.normal(size=rows), linear, ASPECTS[inputs], 0.8)
    if kind == "serial":
        into = (np.arange(rows) + rng.integers(-9, 5, (3, rows)) + 50 * (rng.random(rows) < 0.03)).ravel() % rows
        matrix = sparse.csc_array((rng.normal(0, 0.55, 3 * rows), (into, np.tile(np.arange(rows), 3))), (rows, rows))
        return data._replace(mixing=Mixing(matrix.indptr.astype("u4"), matrix.indices.astype("u4"), matrix.data))
    return data._replace(periodic=kind == "circle" and inputs == 1)


def random_units(rng, count, data):
    inputs = len(data.x)
    centers = rng.random((count, 1)) if data.periodic else rng.uniform(*REGION[:inputs].T, (count, inputs))
    return centers, np.exp(rng.uniform(-0.4, 5.5 / inputs, count))


def design(data, centers, inverse_widths):
    units = 0
    for copy in range(-20, 21) if data.periodic else [0]:
        squares = np.sum(((data.x.T[:, None] + copy - centers) * inverse_widths[:, None] * data.aspect) ** 2, axis=2)
        units += np.exp(-0.5 * squares)
    units = data.height[:, None] * units
    if len(data.mixing.starts):
        units = sparse.csc_array(data.mixing[::-1], (len(units), len(units))) @ units
    return np.column_stack([units, data.linear.T])


def dense_log_marginal(data, centers, inverse_widths):
    columns = design(data, centers, inverse_widths)
    covariance = np.eye(len(columns)) + columns @ columns.T
    return stats.multivariate_normal(cov=covariance).logpdf(data.response) - stats.norm.logpdf(data.response).sum()


@given(st.integers(0, 10_000), st.integers(0, 60), st.sampled_from([1, 40, 130]), INPUTS, KINDS)
def test_the_frontal_factorisation_gives_the_marginal_likelihood(seed, count, rows, inputs, kind):
    rng = np.random.default_rng(seeded(seed))
    data = regression(rng, inputs, rows, kind)
    units = random_units(rng, count, data)
    assert frontal.log_marginal(data, *units) == pytest.approx(dense_log_marginal(data, *units), abs=1e-5)


@pytest.mark.parametrize("inputs", [1, 2, 3])
@pytest.mark.parametrize("signal", [0.1, 3, 100])
def test_the_tails_that_are_left_out_cost_less_than_the_tolerance(inputs, signal):
    rng = np.random.default_rng(seeded(0))
    for _ in range(10):
        data = regression(rng, inputs, rows=600)
        data = data._replace(height=signal * data.height)
        centers, _ = random_units(rng, 80, data)
        units = centers, (80 / 1.2) ** (1 / inputs) * rng.uniform(0.7, 2, 80)
        data = data._replace(response=rng.normal(design(data, *units) @ rng.normal(size=82)))
        short = data._replace(reach=reach_of(data.height))
        assert short.reach < data.reach
        assert frontal.log_marginal(short, *units) == pytest.approx(frontal.log_marginal(data, *units), abs=TOLERANCE)


@pytest.mark.parametrize("count", [10, 150])
@pytest.mark.parametrize(("kind", "inputs"), [*product(["plain", "serial"], [1, 2, 3]), ("circle", 1)])
def test_single_precision_costs_less_than_the_tolerance_at_the_strongest_signal_that_it_gets(inputs, count, kind):
    rng, errors = np.random.default_rng(seeded(0)), []
    for _ in range(8):
        data = regression(rng, inputs, rows=300, kind=kind)
        data = data._replace(height=100 * data.height, linear=20 * data.linear)
        units = random_units(rng, count, data)[0], (count / 1.2) ** (1 / inputs) * rng.uniform(0.7, 2, count)
        while not suits_single(data.height, data.response, data.linear, inputs):
            data = data._replace(height=0.9 * data.height, linear=0.9 * data.linear)
        data = data._replace(response=rng.normal(design(data, *units) @ rng.normal(size=count + 2)))
        errors.append(frontal.log_marginal(data._replace(single=True), *units) - frontal.log_marginal(data, *units))
    # If the errors are normal with the tolerance for their sd, the sum of their squares is chi-squared.
    assert 0 < np.sum(np.square(errors)) < TOLERANCE**2 * stats.chi2.isf(1e-6, len(errors))


@pytest.mark.parametrize(("widest", "single"), [(2.5, True), (1.0, False), (0.1, False)])
def test_a_circle_gets_single_precision_only_while_no_unit_overlaps_itself(widest, single):
    rng = np.random.default_rng(seeded(0))
    data = regression(rng, 1, rows=300, kind="circle")
    units = rng.random((12, 1)), widest * np.linspace(1, 3, 12)
    error = frontal.log_marginal(data._replace(single=True), *units) - frontal.log_marginal(data, *units)
    assert abs(error) < TOLERANCE
    assert (error != 0) == single


def updated(rng, data, count, moves):
    """Make random births, deaths and shifts. Returns the factor, its units, and the sum of the gains."""
    work, column, units = factor.allocate(data.response, 100), columns.make_column(len(data.response)), []
    value, size = 0.0, 0
    for move in ["linear"] * 2 + ["birth"] * count + list(rng.choice(["birth", "death", "shift"], moves)):
        if move != "linear" and move != ("birth" if not units else "death" if size >= 90 else move):
            continue
        (center,), (inverse_width,) = random_units(rng, 1, data)
        if move == "linear":
            entries = columns.load_linear(column, data.linear[size])
        else:
            entries = columns.load_unit(column, data, center, inverse_width)
        precision, shift = factor.try_column(work, size, column, entries)
        if move in ("death", "shift"):
            place, inspected = rng.integers(2, size), size
            old_precision, old_shift = factor.inspect_column(work, size, place)
            shared = factor.overlap(work, size, place)
            value -= factor.gain(old_precision, old_shift)
        if move != "death":
            extra = (shared**2 * old_precision, shared * old_shift) if move == "shift" else (0, 0)
            value += factor.gain(precision + extra[0], shift + extra[1])
            factor.append(work, size, column, entries, precision, shift)
            size, units = size + 1, units + [(*center, inverse_width)] * (move != "linear")
        if move in ("death", "shift"):
            factor.remove(work, size, place, inspected)
            size, units = size - 1, units[: place - 2] + units[place - 1 :]
    units = np.reshape(units, (-1, len(data.x) + 1))
    return work, (units[:, :-1].copy(), units[:, -1].copy()), value


@given(st.integers(0, 10_000), st.integers(0, 40), INPUTS, KINDS)
def test_rank_one_updates_match_a_fresh_factorisation(seed, count, inputs, kind):
    rng = np.random.default_rng(seeded(seed))
    data = regression(rng, inputs, kind=kind)
    work, units, value = updated(rng, data, count, moves=60)
    assert value == pytest.approx(frontal.log_marginal(data, *units), abs=1e-5)
    whole = np.roll(design(data, *units), 2, axis=1)
    fresh = np.linalg.cholesky(np.eye(whole.shape[1]) + whole.T @ whole).T
    assert_close(np.triu(work.R[: len(fresh), : len(fresh)]), fresh, atol=1e-6)


def test_a_factor_that_restarts_with_another_response_is_like_a_new_one():
    rng = np.random.default_rng(seeded(0))
    data = regression(rng, 1)
    work, _, _ = updated(rng, data, 20, moves=40)
    data.response[:] = rng.normal(0, 5, len(data.response))
    factor.restart(work, data.linear)
    column, units, value = columns.make_column(len(data.response)), random_units(rng, 9, data), 0.0
    for size, (center, inverse_width) in enumerate(zip(*units, strict=True), 2):
        entries = columns.load_unit(column, data, center, inverse_width)
        factor.append(work, size, column, entries, *(tried := factor.try_column(work, size, column, entries)))
        value += factor.gain(*tried)
    without = dense_log_marginal(data, *random_units(rng, 0, data))
    assert value == pytest.approx(dense_log_marginal(data, *units) - without, abs=1e-5)


def test_rounding_error_does_not_grow_over_many_updates_with_almost_no_noise():
    rng = np.random.default_rng(seeded(0))
    data = regression(rng, 1, rows=200)
    data = data._replace(height=1e3 * data.height)
    _, units, value = updated(rng, data, 60, moves=5000)
    assert value == pytest.approx(frontal.log_marginal(data, *units), abs=1e-2)


def by_the_frontal_factorisation(rng, data, count):
    units = random_units(rng, count, data)

    def draw(noise):
        weights, coefficients = frontal.draw_weights(data, *units, noise)
        return np.append(weights / data.weight_sd, coefficients)

    return units, draw


def by_the_factor(rng, data, count):
    work, units, _ = updated(rng, data, count, moves=10)

    def draw(noise):
        factor.turn_into_weights(work, values := noise.copy())
        return np.roll(values, -2)

    return units, draw


@pytest.mark.parametrize("method", [by_the_frontal_factorisation, by_the_factor])
@pytest.mark.parametrize("inputs", [1, 2])
@pytest.mark.parametrize("count", [0, 1, 9, 50])
def test_weights_come_from_their_exact_conditional(method, count, inputs):
    rng = np.random.default_rng(seeded(count))
    data = regression(rng, inputs)
    units, draw = method(rng, data, count)
    whole = design(data, *units)
    mean, identity = draw(np.zeros(whole.shape[1])), np.eye(whole.shape[1])
    root = np.column_stack([draw(unit) - mean for unit in identity])
    covariance = np.linalg.inv(identity + whole.T @ whole)
    assert_close(mean, covariance @ whole.T @ data.response, atol=1e-6)
    assert_close(root @ root.T, covariance, atol=1e-7)
