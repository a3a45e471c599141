"""Whole fits, against an exact posterior and against each other."""

from functools import cache

import numpy as np
import pytest
from bugs import BUGS
from helpers import X, Y, assert_agree, assert_detected, chain_mean, exact_prior, quick_fit, small_model, wrap, z_score

import porbnet_stan as pn

PAPER_DRAWS = 800


@cache
def exact_posterior(intensity):
    """By weighting prior draws with their marginal likelihood."""
    prior = exact_prior(intensity)
    covariance = prior["covariance"] + prior["noise_sd"][:, None, None] ** 2 * np.eye(len(X))
    solved = np.linalg.solve(covariance, Y)
    weights = np.exp(-0.5 * (solved @ Y + np.linalg.slogdet(covariance)[1]))
    weights /= weights.sum()
    f = np.einsum("nij,nj->ni", prior["covariance"], solved)
    named = compared(prior, f, prior["lengthscale"])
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


def z_scores(intensity, **options):
    sampled = estimates(quick_fit(small_model(intensity), X, Y, warmup=100, **options), X)
    return {name: z_score(sampled[name], exact) for name, exact in exact_posterior(intensity).items()}


@pytest.mark.slow
@pytest.mark.parametrize("intensity", ["squared_intensity", "matern32"])
@pytest.mark.parametrize(
    ("sampler", "engine", "draws"),
    [
        ("collapsed", "resident", 2000),
        ("paper", "resident", PAPER_DRAWS),
        pytest.param("collapsed", "cmdstanpy", 600, marks=pytest.mark.calibration),
        pytest.param("paper", "cmdstanpy", 600, marks=pytest.mark.calibration),
    ],
)
def test_a_fit_has_the_exact_posterior(intensity, sampler, engine, draws):
    assert_agree(z_scores(intensity, sampler=sampler, engine=engine, draws=draws))


@pytest.mark.calibration
@pytest.mark.parametrize(
    ("intensity", "bug"),
    [
        ("squared_intensity", "birth ratio"),
        ("matern32", "birth ratio"),
        ("matern32", "thinned birth ratio"),
        ("matern32", "prior in NUTS"),
    ],
)
def test_a_wrong_move_in_the_papers_sampler_is_detected(intensity, bug, monkeypatch):
    wrap(monkeypatch, *BUGS[bug])
    assert_detected(z_scores(intensity, sampler="paper", engine="resident", draws=PAPER_DRAWS))


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["collapsed", "paper"])
def test_a_model_that_often_has_no_units_and_learns_no_scale(sampler):
    """Then NUTS has nothing to move. With almost no amplitude, the data leave K at its Poisson prior."""
    model = small_model(pn.ConstantIntensity(lengthscale=3.0), family=pn.Gaussian(sd=1.0), amplitude=1e-4)
    n_units = quick_fit(model, X, Y, sampler=sampler, draws=1000).to_arviz(["posterior"])["posterior"]["n_units"]
    rate = np.sqrt(2) / (1.2 * 3.0) * 1.5
    assert_agree({k: z_score(chain_mean(n_units == k), (np.exp(-rate) * rate**k, 0)) for k in (0, 1)})


@pytest.mark.calibration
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


@pytest.mark.calibration
def test_both_engines_agree_on_the_motorcycle_data(motorcycle, fit):
    other = quick_fit(pn.PoRBNet(), motorcycle.times, motorcycle.accel, engine="cmdstanpy", warmup=150, draws=500)
    resident, cmdstanpy = estimates(fit, [5, 21, 32, 50]), estimates(other, [5, 21, 32, 50])
    assert_agree({name: z_score(resident[name], cmdstanpy[name]) for name in resident})
