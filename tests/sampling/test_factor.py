"""The front and the factor against dense linear algebra, and each move that uses them on its own."""

import numpy as np
import pytest
from helpers import assert_agree, assert_close, assert_detected, chain_mean, independent_mean, z_score
from hypothesis import given
from hypothesis import strategies as st
from scipy import interpolate, stats
from scipy.special import expit

from porbnet_stan.numerics.grid import draw_process, inverse_widths_at, make_grid
from porbnet_stan.sampling.collapsed import birth_death, columns, factor, front, thinning
from porbnet_stan.sampling.collapsed.regression import TOLERANCE, Regression, reach_of

REGION = np.array([[-0.2, 1.2], [0.0, 1.0], [-0.1, 1.0]])
ASPECTS = {1: np.ones(1), 2: np.array([2.0, 0.5]), 3: np.array([2.0, 0.4, 1.25])}
KINDS = st.sampled_from(["plain", "circle", "serial"])
INPUTS = st.sampled_from([1, 2, 3])


def regression(rng, inputs, rows=40, kind="plain"):
    """With a bias and one covariate. Under a serial noise, the earlier rows lie anywhere."""
    x, root = rng.random((inputs, rows)), rng.uniform(1, 8, rows)
    x[0].sort()
    linear = root * np.vstack([np.full(rows, 0.5), rng.normal(size=rows)])
    data = Regression(x, 0.8 * root, root * rng.normal(size=rows), linear, ASPECTS[inputs], 0.8)
    if kind == "serial":
        earlier = (np.arange(rows) + rng.integers(-9, 5, rows)).clip(0, rows - 1)
        return data._replace(lag=rng.random(rows) * root, earlier=earlier, band=(4, 9))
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
    earlier = data.lag[:, None] * units[data.earlier] if len(data.lag) else 0
    return np.column_stack([data.height[:, None] * units - earlier, data.linear.T])


def dense_log_marginal(data, centers, inverse_widths):
    columns = design(data, centers, inverse_widths)
    covariance = np.eye(len(columns)) + columns @ columns.T
    return stats.multivariate_normal(cov=covariance).logpdf(data.response) - stats.norm.logpdf(data.response).sum()


@given(st.integers(0, 10_000), st.integers(0, 60), st.sampled_from([1, 40, 130]), INPUTS, KINDS)
def test_the_front_gives_the_marginal_likelihood(seed, count, rows, inputs, kind):
    rng = np.random.default_rng(seed)
    data = regression(rng, inputs, rows, kind)
    units = random_units(rng, count, data)
    assert front.log_marginal(data, *units) == pytest.approx(dense_log_marginal(data, *units), abs=1e-5)


@pytest.mark.parametrize("inputs", [1, 2, 3])
@pytest.mark.parametrize("signal", [0.1, 3, 100])
def test_the_tails_that_are_left_out_cost_less_than_the_tolerance(inputs, signal):
    rng = np.random.default_rng(0)
    for _ in range(10):
        data = regression(rng, inputs, rows=600)
        data = data._replace(height=signal * data.height)
        centers, _ = random_units(rng, 80, data)
        units = centers, (80 / 1.2) ** (1 / inputs) * rng.uniform(0.7, 2, 80)
        data = data._replace(response=rng.normal(design(data, *units) @ rng.normal(size=82)))
        short = data._replace(reach=reach_of(data.height))
        assert short.reach < data.reach
        assert front.log_marginal(short, *units) == pytest.approx(front.log_marginal(data, *units), abs=TOLERANCE)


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
    rng = np.random.default_rng(seed)
    data = regression(rng, inputs, kind=kind)
    work, units, value = updated(rng, data, count, moves=60)
    assert value == pytest.approx(front.log_marginal(data, *units), abs=1e-5)
    whole = np.roll(design(data, *units), 2, axis=1)
    fresh = np.linalg.cholesky(np.eye(whole.shape[1]) + whole.T @ whole).T
    assert_close(np.triu(work.R[: len(fresh), : len(fresh)]), fresh, atol=1e-6)


def test_rounding_error_does_not_grow_over_many_updates_with_almost_no_noise():
    rng = np.random.default_rng(0)
    data = regression(rng, 1, rows=200)
    data = data._replace(height=1e3 * data.height)
    _, units, value = updated(rng, data, 60, moves=5000)
    assert value == pytest.approx(front.log_marginal(data, *units), abs=1e-2)


def by_the_front(rng, data, count):
    units = random_units(rng, count, data)

    def draw(noise):
        weights, coefficients = front.draw_weights(data, *units, noise)
        return np.append(weights / data.weight_sd, coefficients)

    return units, draw


def by_the_factor(rng, data, count):
    work, units, _ = updated(rng, data, count, moves=10)

    def draw(noise):
        factor.turn_into_weights(work, values := noise.copy())
        return np.roll(values, -2)

    return units, draw


@pytest.mark.parametrize("method", [by_the_front, by_the_factor])
@pytest.mark.parametrize("inputs", [1, 2])
@pytest.mark.parametrize("count", [0, 1, 9, 50])
def test_weights_come_from_their_exact_conditional(method, count, inputs):
    rng = np.random.default_rng(count)
    data = regression(rng, inputs)
    units, draw = method(rng, data, count)
    whole = design(data, *units)
    mean, identity = draw(np.zeros(whole.shape[1])), np.eye(whole.shape[1])
    root = np.column_stack([draw(unit) - mean for unit in identity])
    covariance = np.linalg.inv(identity + whole.T @ whole)
    assert_close(mean, covariance @ whole.T @ data.response, atol=1e-6)
    assert_close(root @ root.T, covariance, atol=1e-7)


def three_rows(inputs):
    x = np.array([[0.1, 0.3, 0.8], [0.2, 0.6, 0.5]])[:inputs]
    return Regression(x, np.full(3, 3.0), np.array([4.0, -2.0, 1.0]), np.full((1, 3), 1.5), ASPECTS[inputs], 1.0)


def counts(centers, grid, bins):
    return np.histogramdd(centers, bins, list(zip(grid.low, grid.high, strict=True)))[0].ravel()


def against_importance_sampling(chain, values, log_weights):
    weights = np.exp(log_weights) / np.exp(log_weights).sum()
    mean = weights @ values
    error = np.linalg.norm(weights[:, None] * (values - mean), axis=0)
    return {i: z_score(chain_mean(each), (mean[i], error[i])) for i, each in enumerate(np.transpose(chain))}


@pytest.mark.slow
@pytest.mark.parametrize(("table", "shape", "bins"), [([0.5, 7, 0.4, 3], [4], 7), ([0.5, 9, 1, 3, 0.2, 6], [3, 2], 3)])
def test_births_deaths_and_shifts_alone_sample_the_centers_posterior(table, shape, bins):
    """NUTS is left out, so that it cannot hide a wrong ratio."""
    rng, data = np.random.default_rng(0), three_rows(len(shape))
    table, grid = np.array(table), make_grid(REGION[: len(shape)], shape)
    draws = [draw_process(table, grid, rng) for _ in range(40_000)]
    log_weights = [front.log_marginal(data, each, inverse_widths_at(table, grid, each, 1.5)) for each in draws]

    centers, chain = draws[0], []
    for _ in range(15_000):
        centers, _ = birth_death.move_units(data, centers, table, grid, 1.5, 5.0, 100.0, 1.0, rng)
        chain.append(counts(centers, grid, bins))
    assert_agree(against_importance_sampling(chain, np.array([counts(c, grid, bins) for c in draws]), log_weights))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("blind", "judge"), [(False, assert_agree), pytest.param(True, assert_detected, marks=pytest.mark.calibration)]
)
def test_flips_alone_sample_the_posterior_of_g_and_the_centers(blind, judge):
    """Flips that are blind to the units' likelihood must fail."""
    rng, data, grid = np.random.default_rng(0), three_rows(1), make_grid(REGION[:1], [3])
    values, log_weights = [], []
    for g in rng.normal(size=(40_000, 3)):
        centers = draw_process(6 * expit(g), grid, rng)
        values.append([*g, *counts(centers, grid, 3)])
        log_weights.append(front.log_marginal(data, centers, inverse_widths_at(6 * expit(g), grid, centers, 1.5)))

    seen, chain = data._replace(height=0 * data.height) if blind else data, []
    for steps in rng.normal(0, 0.7, (6000, 10, 3)):
        centers, g, _ = thinning.flip_points(seen, centers, np.exp(-g), 6.0, grid, 1.5, g, steps, np.exp(-steps), rng)
        chain.append([*g, *counts(centers, grid, 3)])
    judge(against_importance_sampling(chain, np.array(values), log_weights))


@pytest.mark.slow
@pytest.mark.parametrize("shape", [[3], [3, 2], [2, 3, 2]])
def test_rethinning_turns_one_poisson_process_into_another(shape):
    rng, region = np.random.default_rng(0), REGION[: len(shape)]
    (old, new), grid, bins = (
        rng.uniform(1, 20, (2, np.prod(shape))),
        make_grid(region, shape),
        4 // (len(shape) // 3 + 1),
    )
    draws = (thinning.rethin(draw_process(old, grid, rng), old, new, grid, rng) for _ in range(10_000))
    found = np.array([counts(each, grid, bins) for each in draws])
    # The interpolant is multilinear within a bin, so its mean there is its value in the middle.
    middles = np.stack(np.meshgrid(*(np.linspace(*side, 2 * bins + 1)[1::2] for side in region), indexing="ij"), -1)
    heights = interpolate.interpn(list(map(np.linspace, *region.T, shape)), new.reshape(shape), middles)
    expected = heights.ravel() * np.prod(np.ptp(region, axis=1) / bins)
    assert_agree(dict(enumerate(z_score(independent_mean(found), (expected, 0)))))
    assert_agree(dict(enumerate(z_score(independent_mean((found - expected) ** 2), (expected, 0)))))
