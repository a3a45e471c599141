"""The sparse factor and its rank-one updates, against dense linear algebra."""

import numpy as np
import pytest
from helpers import assert_agree, chain_mean, independent_mean, z_score
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from porbnet_stan.sampling.collapsed import birth_death, factor, thinning
from porbnet_stan.sampling.table import draw_process

REGION = (-0.2, 1.2)


def regression(rng, rows=40):
    root_precision = rng.uniform(1, 8, rows)
    return factor.Regression(
        np.sort(rng.random(rows)), root_precision, root_precision * rng.normal(size=rows), 0.8, 0.5
    )


def random_units(rng, count):
    return rng.uniform(*REGION, count), np.exp(rng.uniform(0, 5.5, count))


def design(data, centers, scales):
    units = data.weight_sd * np.exp(-0.5 * ((data.x[:, None] - centers) * scales) ** 2)
    return data.root_precision[:, None] * np.column_stack([units, np.full(len(data.x), data.bias_sd)])


def dense_log_marginal(data, centers, scales):
    columns = design(data, centers, scales)
    covariance = np.eye(len(data.x)) + columns @ columns.T
    return stats.multivariate_normal(cov=covariance).logpdf(data.response) - stats.norm.logpdf(data.response).sum()


@given(st.integers(0, 10_000), st.integers(0, 60))
def test_the_factorisation_gives_the_marginal_likelihood(seed, count):
    rng = np.random.default_rng(seed)
    data, units = regression(rng), random_units(rng, count)
    value = factor.factorise(factor.allocate(count + 1, 40), data, *units)
    assert value == pytest.approx(dense_log_marginal(data, *units), abs=1e-5)


@given(st.integers(0, 10_000), st.integers(0, 20))
def test_rank_one_updates_match_a_fresh_factorisation(seed, count):
    rng = np.random.default_rng(seed)
    data, work, scratch = regression(rng), factor.allocate(100, 40), np.empty(100)
    value = factor.factorise(work, data, *random_units(rng, count))
    living, size = list(range(count)), count + 1
    for _ in range(60):
        if living and rng.random() < 0.5:
            slot = living.pop(rng.integers(len(living)))
            value -= factor.gain(*factor.inspect_unit(work, size, slot, scratch))
            factor.remove(work, size, slot, scratch)
        else:
            (center,), (scale,) = random_units(rng, 1)
            precision, shift = factor.try_unit(work, data, size, center, scale, scratch)
            value += factor.gain(precision, shift)
            factor.append(work, size, scratch, precision, shift)
            living.append(size)
            size += 1

    centers, scales = work.centers[living], work.scales[living]
    assert value == pytest.approx(factor.factorise(factor.allocate(100, 40), data, centers, scales), abs=1e-6)
    slots = [*living, count]
    order = np.argsort(slots)
    columns = design(data, centers, scales)[:, order]
    fresh = np.linalg.cholesky(np.eye(len(slots)) + columns.T @ columns).T
    np.testing.assert_allclose(np.triu(work.R[np.ix_(np.sort(slots), np.sort(slots))]), fresh, atol=1e-6)


@pytest.mark.parametrize("count", [0, 1, 9])
def test_weights_come_from_their_exact_conditional(count):
    rng = np.random.default_rng(count)
    data, units = regression(rng), random_units(rng, count)

    def whitened(noise):
        centers, scales, weights, bias, squares = factor.draw_weights(data, *units, noise)
        values, columns = (
            np.append(weights / data.weight_sd, bias / data.bias_sd),
            design(data, centers, scales),
        )
        assert squares == pytest.approx(np.sum((data.response - columns @ values) ** 2))
        return values, columns

    mean, columns = whitened(np.zeros(count + 1))
    root = np.column_stack([whitened(unit)[0] - mean for unit in np.eye(count + 1)])
    covariance = np.linalg.inv(np.eye(count + 1) + columns.T @ columns)
    np.testing.assert_allclose(mean, covariance @ columns.T @ data.response, atol=1e-7)
    np.testing.assert_allclose(root @ root.T, covariance, atol=1e-7)


def test_births_deaths_and_shifts_alone_sample_the_centers_posterior():
    """NUTS is left out, so that it cannot hide a wrong ratio. The exact answer is by importance sampling."""
    rng = np.random.default_rng(0)
    data = factor.Regression(np.array([0.1, 0.3, 0.8]), np.full(3, 3.0), np.array([4.0, -2.0, 1.0]), 1.0, 0.5)
    table = np.array([0.5, 7.0, 0.4, 3.0])

    def counts(centers):
        return np.histogram(centers, np.linspace(*REGION, 8))[0]

    draws = [draw_process(table, REGION, rng) for _ in range(60_000)]
    weights = np.exp([thinning.log_marginal(data, each, table, REGION, 1.5) for each in draws])
    weights, values = weights / weights.sum(), np.array([counts(each) for each in draws])
    mean = weights @ values
    error = np.linalg.norm(weights[:, None] * (values - mean), axis=0)

    centers, chain = draws[0], []
    for _ in range(20_000):
        centers, _ = birth_death.move_units(data, centers, table, REGION, 1.5, 5.0, 1.0, rng)
        chain.append(counts(centers))
    assert_agree({i: z_score(chain_mean(each), (mean[i], error[i])) for i, each in enumerate(np.transpose(chain))})


def test_rethinning_turns_one_poisson_process_into_another():
    rng = np.random.default_rng(0)
    old, new, edges = np.array([9.0, 1.0, 6.0]), np.array([1.0, 8.0, 5.0]), np.linspace(*REGION, 9)
    counts = np.array(
        [
            np.histogram(thinning.rethin(draw_process(old, REGION, rng), old, new, REGION, rng), edges)[0]
            for _ in range(20_000)
        ]
    )
    expected = np.interp((edges[1:] + edges[:-1]) / 2, np.linspace(*REGION, 3), new) * np.diff(edges)
    assert_agree(dict(enumerate(z_score(independent_mean(counts), (expected, 0)))))
    assert_agree(dict(enumerate(z_score(independent_mean((counts - expected) ** 2), (expected, 0)))))
