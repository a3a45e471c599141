"""The pieces that the families' moves are made of."""

import numpy as np
import pandas as pd
import pytest
from helpers import X, assert_agree, bind, chain_mean, independent_mean, small_model, z_score
from scipy import stats
from scipy.special import expit

import porbnet_stan as pn
from porbnet_stan.sampling.collapsed.likelihoods.polya_gamma import draw_polya_gamma
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.collapsed.weights import Block
from porbnet_stan.sampling.problem import Problem


@pytest.mark.parametrize("shape", [1e-5, 0.3, 1, 2.5, 24, 25, 1000.5, 1e9])
@pytest.mark.parametrize("tilt", [0.0, -1.5, 12.0, 40.0])
def test_polya_gamma_variables_have_the_exact_mean_and_laplace_transform(shape, tilt):
    """At the largest shape the mean's standard error is a ten-millionth of it."""
    values = draw_polya_gamma(np.full(20_000, float(shape)), np.full(20_000, tilt), np.random.default_rng(0))
    mean = shape * (np.tanh(tilt / 2) / (2 * tilt) if tilt else 0.25)
    variance = shape * np.sum((2 * np.pi**2 * (np.arange(10_000) + 0.5) ** 2 + tilt**2 / 2) ** -2.0)
    z_scores = {"mean": z_score((values.mean(), np.sqrt(variance / len(values))), (mean, 0))}
    if shape > 0.1:
        z_scores["variance"] = z_score(independent_mean((values - mean) ** 2), (variance, 0))
    if 0.1 < shape < 100:
        transform = (np.cosh(tilt / 2) / np.cosh(np.sqrt(tilt**2 / 4 + 1 / mean))) ** shape
        z_scores["transform"] = z_score(independent_mean(np.exp(-2 * values / mean)), (transform, 0))
    assert values.min() > 0
    assert_agree(z_scores)


@pytest.mark.parametrize("shape", [0.3, 1.0, 24.0, 1e6])
@pytest.mark.parametrize("tilt", [49.0, 51.0, -178.0, 1e3, 1e6])
def test_a_large_tilt_has_the_exact_mean_variance_and_laplace_transform(shape, tilt):
    """Separated data or a wide prior reach these tilts."""
    values = draw_polya_gamma(np.full(10_000, shape), np.full(10_000, tilt), np.random.default_rng(0))
    mean, variance = shape * np.tanh(tilt / 2) / (2 * tilt), shape / (2 * abs(tilt) ** 3)
    z_scores = {
        "mean": z_score((values.mean(), np.sqrt(variance / len(values))), (mean, 0)),
        "variance": z_score(independent_mean((values - mean) ** 2), (variance, 0)),
    }
    if shape < 100:
        at, before = np.sqrt(tilt**2 / 4 + 1 / mean), abs(tilt) / 2
        transform = np.exp(shape * (np.logaddexp(before, -before) - np.logaddexp(at, -at)))
        z_scores["transform"] = z_score(independent_mean(np.exp(-2 * values / mean)), (transform, 0))
    assert_agree(z_scores)


def test_the_weights_own_move_samples_their_posterior():
    """The Pólya-Gamma step is left out, so that it cannot hide a wrong ratio. The answer is by quadrature."""
    table = pd.DataFrame({"x": X, "y": [0, 0, 1, 0, 4, 0], "n": [3, 9, 2, 1, 5, 20]})
    bound = bind(small_model("fixed", family=pn.Binomial(trials="n"), bias_sd=2.0), "x", "y", table)
    sampler, rng = (CollapsedSampler(Problem.of(bound), "resident"), np.random.default_rng(0))
    state = sampler.initial_state(bound.hyperparameters.medians(), rng)
    own = state.smooths[0]._replace(centers=np.array([[0.7]]), inverse_widths=np.array([5.0]), weights=np.zeros(1))
    state = state.with_smooth(0, own)
    chain = []
    for _ in range(6000):
        state = sampler.likelihood._move_weights(state, Block([0], None), rng)[0]
        chain.append([state.smooths[0].weights[0], 2 * state.coefficients[0]])

    weight, bias = np.meshgrid(*[np.linspace(-8, 8, 401)] * 2)
    chance = expit(bias[..., None] + weight[..., None] * np.exp(-12.5 * (X - 0.7) ** 2))
    density = stats.binom(table.n, chance).pmf(table.y).prod(axis=-1) * stats.norm(0, 2).pdf(bias)
    density *= stats.norm(0, sampler.prior.smooth.weight_sd(own.values)).pdf(weight)
    assert_agree(
        {
            (i, power): z_score(
                chain_mean(np.array(chain)[:, i] ** power), (np.average(exact**power, weights=density), 0)
            )
            for i, exact in enumerate([weight, bias])
            for power in (1, 2)
        }
    )
