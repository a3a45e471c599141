"""Whole fits, against an exact posterior and against each other."""

from functools import cache

import numpy as np
import oracle
import pytest
from helpers import X, Y, assert_agree, chain_mean, quick_fit, small_model, z_score

import porbnet_stan as pn


@cache
def exact_posterior(intensity):
    """By weighting prior draws with their marginal likelihood."""
    prior = oracle.simulate(small_model(intensity), X, 60_000, np.random.default_rng(0))
    covariance = prior["covariance"] + prior["noise_sd"][:, None, None] ** 2 * np.eye(len(X))
    solved = np.linalg.solve(covariance, Y)
    weights = np.exp(-0.5 * (solved @ Y + np.linalg.slogdet(covariance)[1]))
    weights /= weights.sum()
    prior["f"] = np.einsum("nij,nj->ni", prior["covariance"], solved)
    named = compared(prior, prior["f"], prior["lengthscale"])
    return {name: (weights @ v, np.linalg.norm(weights * (v - weights @ v))) for name, v in named.items()}


def compared(scalars, f, lengthscale):
    names = ("n_units", "noise_sd", "amplitude", "gp_mean", "gp_sd", "gp_lengthscale")
    named = {name: np.asarray(scalars[name]) for name in names if name in scalars}
    for i in range(f.shape[-1]):
        named |= {f"f{i}": f[..., i], f"log l{i}": np.log(lengthscale[..., i])}
    return named


def estimates(fit, x):
    posterior = fit.to_arviz(["posterior"])["posterior"]
    named = compared(posterior, fit.sample_function(x).values, fit.sample_lengthscale(x).values)
    return {name: chain_mean(values) for name, values in named.items()}


@pytest.mark.parametrize("intensity", ["squared_intensity", "matern32"])
@pytest.mark.parametrize(
    ("sampler", "engine", "draws"),
    [
        ("collapsed", "resident", 2000),
        ("paper", "resident", 800),
        pytest.param("collapsed", "cmdstanpy", 600, marks=pytest.mark.slow),
        pytest.param("paper", "cmdstanpy", 600, marks=pytest.mark.slow),
    ],
)
def test_a_fit_has_the_exact_posterior(intensity, sampler, engine, draws):
    fit = quick_fit(small_model(intensity), X, Y, sampler=sampler, engine=engine, warmup=100, draws=draws)
    sampled = estimates(fit, X)
    assert_agree({name: z_score(sampled[name], exact) for name, exact in exact_posterior(intensity).items()})


@pytest.mark.parametrize("sampler", ["collapsed", "paper"])
def test_a_model_that_often_has_no_units_and_learns_no_scale(sampler):
    """Then NUTS has nothing to move. With almost no amplitude, the data leave K at its Poisson prior."""
    model = small_model(pn.ConstantIntensity(lengthscale=3.0), family=pn.Gaussian(sd=1.0), amplitude=1e-4)
    n_units = quick_fit(model, X, Y, sampler=sampler, draws=1000).to_arviz(["posterior"])["posterior"]["n_units"]
    rate = np.sqrt(2) / (1.2 * 3.0) * 1.5
    assert_agree({k: z_score(chain_mean(n_units == k), (np.exp(-rate) * rate**k, 0)) for k in (0, 1)})


@pytest.mark.slow
def test_both_samplers_agree_on_the_motorcycle_data(motorcycle):
    model = pn.PoRBNet(intensity=pn.CoxIntensity(min_lengthscale=3.0))
    collapsed, paper = (
        estimates(
            quick_fit(model, motorcycle.times, motorcycle.accel, sampler=sampler, warmup=400, draws=3000),
            [5, 21, 32, 50],
        )
        for sampler in ("collapsed", "paper")
    )
    assert_agree({name: z_score(collapsed[name], paper[name]) for name in collapsed})


@pytest.mark.slow
def test_both_engines_agree_on_the_motorcycle_data(motorcycle, fit):
    other = quick_fit(pn.PoRBNet(), motorcycle.times, motorcycle.accel, engine="cmdstanpy", warmup=150, draws=500)
    resident, cmdstanpy = estimates(fit, [5, 21, 32, 50]), estimates(other, [5, 21, 32, 50])
    assert_agree({name: z_score(resident[name], cmdstanpy[name]) for name in resident})
