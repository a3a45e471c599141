"""The factor and its rank-one updates against dense linear algebra, and each move that uses them on its own."""

import numpy as np
import pytest
from helpers import assert_agree, assert_close, assert_detected, chain_mean, independent_mean, z_score
from hypothesis import given
from hypothesis import strategies as st
from scipy import interpolate, stats
from scipy.special import expit

from porbnet_stan.numerics.grid import draw_process, inverse_widths_at, make_grid
from porbnet_stan.sampling.collapsed import birth_death, factor, thinning

REGION = np.array([[-0.2, 1.2], [0.0, 1.0], [-0.1, 1.0]])
ASPECTS = {1: np.ones(1), 2: np.array([2.0, 0.5]), 3: np.array([2.0, 0.4, 1.25])}
INPUTS = st.sampled_from([1, 2, 3])


def regression(rng, inputs, rows=40):
    """With a bias and one covariate."""
    x, root = rng.random((inputs, rows)), rng.uniform(1, 8, rows)
    x[0].sort()
    linear = root * np.vstack([np.full(rows, 0.5), rng.normal(size=rows)])
    return factor.Regression(x, 0.8 * root, root * rng.normal(size=rows), linear, ASPECTS[inputs], 0.8)


def random_units(rng, count, inputs):
    return rng.uniform(*REGION[:inputs].T, (count, inputs)), np.exp(rng.uniform(0, 5.5 / inputs, count))


def design(data, centers, inverse_widths):
    squares = np.sum(((data.x.T[:, None] - centers) * inverse_widths[:, None] * data.aspect) ** 2, axis=2)
    return np.column_stack([data.height[:, None] * np.exp(-0.5 * squares), data.linear.T])


def dense_log_marginal(data, centers, inverse_widths):
    columns = design(data, centers, inverse_widths)
    covariance = np.eye(len(columns)) + columns @ columns.T
    return stats.multivariate_normal(cov=covariance).logpdf(data.response) - stats.norm.logpdf(data.response).sum()


@given(st.integers(0, 10_000), st.integers(0, 60), INPUTS)
def test_the_factorisation_gives_the_marginal_likelihood(seed, count, inputs):
    rng = np.random.default_rng(seed)
    data, units = regression(rng, inputs), random_units(rng, count, inputs)
    assert factor.log_marginal(data, *units) == pytest.approx(dense_log_marginal(data, *units), abs=1e-5)


@given(st.integers(0, 10_000), st.integers(0, 20), INPUTS)
def test_rank_one_updates_match_a_fresh_factorisation(seed, count, inputs):
    rng = np.random.default_rng(seed)
    data, scratch = regression(rng, inputs), np.empty(100)
    work = factor.allocate(100, data)
    value = factor.factorise(work, data, *random_units(rng, count, inputs))
    living, size = list(range(count)), count + 2
    for _ in range(60):
        if living and rng.random() < 0.5:
            slot = living.pop(rng.integers(len(living)))
            value -= factor.gain(*factor.inspect_unit(work, size, slot, scratch))
            factor.remove(work, size, slot, scratch)
        else:
            (center,), (inverse_width,) = random_units(rng, 1, inputs)
            precision, shift = factor.try_unit(work, data, size, center, inverse_width, scratch)
            value += factor.gain(precision, shift)
            factor.append(work, size, scratch, precision, shift)
            living.append(size)
            size += 1

    centers, inverse_widths = work.centers[living], work.inverse_widths[living]
    assert value == pytest.approx(factor.log_marginal(data, centers, inverse_widths), abs=1e-6)
    slots = [*living, count, count + 1]
    columns = design(data, centers, inverse_widths)[:, np.argsort(slots)]
    fresh = np.linalg.cholesky(np.eye(len(slots)) + columns.T @ columns).T
    assert_close(np.triu(work.R[np.ix_(np.sort(slots), np.sort(slots))]), fresh, atol=1e-6)


@pytest.mark.parametrize("inputs", [1, 2])
@pytest.mark.parametrize("count", [0, 1, 9])
def test_weights_come_from_their_exact_conditional(count, inputs):
    rng = np.random.default_rng(count)
    data, units = regression(rng, inputs), random_units(rng, count, inputs)

    def whitened(noise):
        centers, inverse_widths, weights, coefficients = factor.draw_weights(data, *units, noise)
        return np.append(weights / data.weight_sd, coefficients), design(data, centers, inverse_widths)

    mean, columns = whitened(np.zeros(count + 2))
    root = np.column_stack([whitened(unit)[0] - mean for unit in np.eye(count + 2)])
    covariance = np.linalg.inv(np.eye(count + 2) + columns.T @ columns)
    assert_close(mean, covariance @ columns.T @ data.response, atol=1e-6)
    assert_close(root @ root.T, covariance, atol=1e-7)


def three_rows(inputs):
    x = np.array([[0.1, 0.3, 0.8], [0.2, 0.6, 0.5]])[:inputs]
    return factor.Regression(x, np.full(3, 3.0), np.array([4.0, -2.0, 1.0]), np.full((1, 3), 1.5), ASPECTS[inputs], 1.0)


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
    log_weights = [factor.log_marginal(data, each, inverse_widths_at(table, grid, each, 1.5)) for each in draws]

    centers, chain = draws[0], []
    for _ in range(15_000):
        centers, _ = birth_death.move_units(data, centers, table, grid, 1.5, 5.0, 1.0, rng)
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
        log_weights.append(factor.log_marginal(data, centers, inverse_widths_at(6 * expit(g), grid, centers, 1.5)))

    seen, chain = data._replace(height=0 * data.height) if blind else data, []
    for steps in rng.normal(0, 0.7, (6000, 10, 3)):
        centers, g, _ = thinning.flip_points(seen, centers, g, 6.0, grid, 1.5, g, steps, steps, rng)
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
