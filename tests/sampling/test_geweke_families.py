"""Geweke's test for each family, for covariates and for several inputs.

The reference is `sample_prior`, which tests/test_prior.py checks. Observations are simulated here, from the
families' definitions.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import (
    X,
    assert_agree,
    assert_detected,
    chain_mean,
    independent_mean,
    resolved,
    small_model,
    surface_model,
    z_score,
)
from porbnet_stan.sampling.likelihoods import counts, noise
from scipy.special import expit

import porbnet_stan as pn
from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.simulate import simulate_prior
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.parameters.hyperparameters import SHAPE
from porbnet_stan.priors import Gamma, LogNormal
from porbnet_stan.results.chains import PoRBNetCurves
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.sampler import NUTS

TABLE = pd.DataFrame(
    {
        "x1": X,
        "x2": [0.3, 1.0, 0.0, 0.0, 0.6, 0.9],
        "x3": [1.0, 0.2, 0.5, 0.5, 0.0, 0.7],
        "y": [0, 1, 1, 0, 1, 0],
        "z": [0.5, -1.0, 0.2, 1.1, 0.0, -0.3],
        "group": list("abbaca"),
        "se": [0.1, 0.9, 0.0, 0.4, 1.2, 0.3],
        "n": [1, 3, 30, 2, 1, 5],
        "exposure": [0.5, 2.0, 1.0, 4.0, 0.3, 1.0],
    }
)
SD, VARYING = Gamma(shape=10, rate=14), {"varying": True, "varying_sd": Gamma(shape=3, rate=4)}
LINEAR = {"linear": ["z", "group"], "linear_sd": [0.7, 0.4]}
MODELS = {
    "varying": small_model("lengthscale", family=pn.Gaussian(sd=SD, **VARYING)),
    "known errors": small_model("lengthscale", family=pn.Gaussian(sd=SD, known_sd="se", **VARYING)),
    "student": small_model("lengthscale", family=pn.StudentT(sd=SD, df=Gamma(shape=3, rate=0.7), **VARYING)),
    "binomial": small_model("matern32", family=pn.Binomial(trials="n"), bias_mean=-0.7, **LINEAR),
    "negative binomial": small_model(
        "lengthscale",
        family=pn.NegativeBinomial(exposure="exposure", dispersion=LogNormal(median=2, sigma=0.8)),
        bias_mean=0.4,
        amplitude=Gamma(shape=12, rate=20),
    ),
    "covariates": small_model("lengthscale", **LINEAR),
    "two inputs": surface_model("matern32", 2),
    "two inputs, fixed intensity": surface_model("fixed", 2, family=pn.Gaussian(sd=SD, **VARYING), **LINEAR),
    "three inputs": surface_model("lengthscale", 3),
}


def link_and_noise(curves):
    return curves._f(curves._design.rows, "link"), curves._noise_sd(curves._x.values)


def observe(family, f, sd, shape, rng):
    match family:
        case pn.Binomial():
            return rng.binomial(TABLE.n, expit(f))
        case pn.NegativeBinomial():
            return rng.negative_binomial(shape, shape / (shape + TABLE.exposure.to_numpy() * np.exp(f)))
        case pn.StudentT():
            return f + sd * rng.standard_t(shape, f.shape)
    return rng.normal(f, sd) + (rng.normal(0, TABLE.se, f.shape) if family.known_sd else 0)


def moments(curves, y):
    """Functions of the parameters, and of the parameters and data together. None has heavy tails."""
    draws, (f, sd) = curves._draws, link_and_noise(curves)
    named = {"K": draws.n_units, "K^2": draws.n_units**2}
    for i in curves._resolved.prior.scales.learned:
        values = draws.scales[:, i] if i == 2 or i > SHAPE else np.log(draws.scales[:, i])
        named |= {f"scale {i}": values, f"scale {i}^2": values**2}
    named |= {f"coefficient {i}^2": each**2 for i, each in enumerate(draws.coefficients.T)}
    lengthscale, sd = curves._local_lengthscale(curves._x.values), sd * np.ones(6)
    for i in (0, 2, 5):
        named |= {f"f{i}": f[:, i], f"|f{i}|": np.abs(f[:, i]), f"f y {i}": np.tanh(f[:, i]) * np.tanh(y[:, i])}
        candidates = {f"l{i}": lengthscale[:, i], f"sd{i}": sd[:, i], f"sd ratio {i}": sd[:, i] / sd[:, 1]}
        for name, values in candidates.items():
            if np.ptp(values) > 1e-9:
                named |= {f"log {name}": np.log(values), f"log {name}^2": np.log(values) ** 2}
    return named | {"residuals": np.mean(np.tanh(np.abs(y - curves._family._inverse_link(f)) / sd), axis=1)}


def geweke(name, sweeps):
    model, rng = MODELS[name], np.random.default_rng(1)
    bound = resolved(model, ["x1", "x2", "x3"][: np.size(model.region) // 2], "y", TABLE)

    def simulate(draws):
        curves = PoRBNetCurves(bound, draws, 1)
        return curves, observe(model.family, *link_and_noise(curves), draws.scales[:, SHAPE, None], rng).astype(float)

    problem, likelihood = bound.problem(), model.family._likelihood
    sampler = CollapsedSampler(problem, "resident", likelihood)
    state, tuning = sampler.initial_state(bound.prior.scales.medians(), rng), sampler.initial_tuning()
    tuning = replace(tuning, steps={**tuning.steps, NUTS: 0.35})
    draws, responses = [], []
    with single_thread():
        for _ in range(sweeps):
            y = simulate(Draws.collect([sampler.draw(state, {}, rng)]))[1][0]
            sampler.likelihood = likelihood(
                replace(problem, y=y if model.family._link else bound.y_scaling.to_sampler(y))
            )
            state, statistics = sampler.sweep(state, tuning, rng)
            draws.append(sampler.draw(state, statistics, rng))
            responses.append(y)

    sampled = moments(PoRBNetCurves(bound, Draws.collect(draws[100:]), 1), np.array(responses[100:]))
    exact = moments(*simulate(simulate_prior(bound.prior, 30_000, rng)))
    return {name: z_score(chain_mean(sampled[name]), independent_mean(exact[name])) for name in exact}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_sweeps_keep_the_prior(name):
    assert_agree(geweke(name, 8000))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "owner", "attribute", "bug"),
    [
        ("student", noise.StudentLikelihood, "_mixing", lambda right, *rest: 1.25 * right(*rest)),
        ("varying", noise, "walk_coefficients", lambda right, values, sd, *rest: right(values, 1.15 * sd, *rest)),
        ("negative binomial", counts, "draw_polya_gamma", lambda right, size, *rest: right(1.5 * size, *rest)),
    ],
    ids=["mixing variables", "prior of the variation", "Polya-Gamma shape"],
)
def test_a_wrong_move_is_detected(name, owner, attribute, bug, monkeypatch):
    right = getattr(owner, attribute)
    monkeypatch.setattr(owner, attribute, lambda *arguments: bug(right, *arguments))
    assert_detected(geweke(name, 3000))
