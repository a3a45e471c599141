"""Geweke's test for each family, for covariates and for several inputs.

The reference is `sample_prior`, which tests/models/test_prior.py checks. Observations are simulated here, from the
families' definitions.
"""

from dataclasses import replace

import bugs
import numpy as np
import pandas as pd
import pytest
from helpers import (
    X,
    assert_agree,
    assert_detected,
    bind,
    chain_mean,
    fresh_surrogate,
    independent_mean,
    present,
    small_model,
    surface_model,
    wrap,
    z_score,
)
from scipy import stats
from scipy.special import expit
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.joint_prior import JointPrior
from porbnet_stan.binding.simulate import simulate_prior
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.priors import Gamma, LogNormal
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.sampling.collapsed import surrogate
from porbnet_stan.sampling.collapsed.likelihoods import base, likelihood_for, noise, student_t
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.nuts import NUTS
from porbnet_stan.sampling.problem import Problem

TABLE = pd.DataFrame(
    {
        "x1": X,
        "x2": [0.3, 1.0, 0.0, 0.0, 0.6, 0.9],
        "x3": [1.0, 0.2, 0.5, 0.5, 0.0, 0.7],
        "y": [0, 1, 1, 0, 1, 0],
        "z": [0.5, -1.0, 0.2, 1.1, 0.0, -0.3],
        "group": list("abbaca"),
        "se": [0.1, 0.9, 0.0, 0.4, 1.2, 0.3],
        "n": [1, 3, 6, 2, 1, 4],  # with many more trials the chain has rare long stays, which its standard errors miss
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
    """Draws of f and of the noise's sd, which is taken to be one for counts."""
    return curves.f(curves.design.rows), curves.noise_sd(curves.x.values) if "noise_sd" in curves.draws.family else 1.0


def observe(family, f, sd, values, rng):
    match family:
        case pn.Binomial():
            return rng.binomial(TABLE.n, expit(f))
        case pn.NegativeBinomial():
            size = values["dispersion"][:, None]
            return rng.negative_binomial(size, size / (size + TABLE.exposure.to_numpy() * np.exp(f)))
        case pn.StudentT():
            return f + sd * rng.standard_t(values["df"][:, None], f.shape)
    return rng.normal(f, sd) + (rng.normal(0, TABLE.se, f.shape) if family.known_sd else 0)


def moments(curves, y):
    """Functions of the parameters, and of the parameters and data together. None has heavy tails."""
    (smooth, _, *linear), (f, sd) = curves.draws.terms, link_and_noise(curves)
    named = {"K": smooth["n_units"], "K^2": smooth["n_units"] ** 2}
    for each in JointPrior.of(curves.bound).hyperparameters.learned:
        values = (smooth | curves.draws.family)[each.name]
        # The amplitude's prior has mass near zero, which would give its logarithm a heavy tail.
        values = values if each.name.startswith(("gp_mean", "lengthscale", "aspect", "amplitude")) else np.log(values)
        named |= {each.name: values, f"{each.name}^2": values**2}
    coefficients = [column for term in linear for column in term["coefficients"].T]
    named |= {f"coefficient {i}^2": each**2 for i, each in enumerate(coefficients)}
    lengthscale, sd = (
        stats.gmean(curves.bound.terms[0].lengthscale(smooth, curves.x.values), axis=2),
        sd * np.ones_like(f),
    )
    for i in (0, 2, 5):
        named |= {f"f{i}": f[:, i], f"|f{i}|": np.abs(f[:, i]), f"f y {i}": np.tanh(f[:, i]) * np.tanh(y[:, i])}
        candidates = {f"l{i}": lengthscale[:, i], f"sd{i}": sd[:, i], f"sd ratio {i}": sd[:, i] / sd[:, 1]}
        for name, values in candidates.items():
            if np.ptp(present(values)) > 1e-9:
                named |= {f"log {name}": np.log(values), f"log {name}^2": np.log(values) ** 2}
    return named | {"residuals": np.mean(np.tanh(np.abs(y - curves.family.link.inverse(f)) / sd), axis=1)}


def geweke(name, sweeps):
    model, rng = MODELS[name], np.random.default_rng(seeded(1))
    sweeps *= 2 if name == "varying" else 1  # the noise's variation mixes slowly
    bound = bind(model, ["x1", "x2", "x3"][: np.size(model.region) // 2], "y", TABLE)

    def simulate(draws):
        curves = Ensemble(bound, draws)
        return curves, observe(model.family, *link_and_noise(curves), draws.family, rng).astype(float)

    problem = Problem.of(bound)
    sampler = CollapsedSampler(problem, "resident")
    start = sampler.prior.rough_start(rng, sampler.prior.hyperparameters.medians())
    state, tuning = sampler.initial_state(start, rng), sampler.initial_tuning()
    tuning = replace(tuning, steps={**tuning.steps, NUTS: 0.35})
    draws, responses = [], []
    with single_thread():
        for _ in range(sweeps):
            y = simulate(Draws.collect([sampler.draw(state, {}, rng)]))[1][0]
            sampler.likelihood = likelihood_for(
                replace(problem, y=bound.y_scaling.to_sampler(y) if model.family.link.is_identity else y)
            )
            state, statistics = sampler.sweep(fresh_surrogate(sampler.likelihood, state), tuning, rng)
            draws.append(sampler.draw(state, statistics, rng))
            responses.append(y)

    sampled = moments(Ensemble(bound, Draws.collect(draws[100:])), np.array(responses[100:]))
    exact = moments(*simulate(simulate_prior(bound, 4 * sweeps, rng)))
    return {name: z_score(chain_mean(sampled[name]), independent_mean(exact[name])) for name in exact}


SWEEPS = 3000  # CI runs this many, which is enough to catch the bugs that are planted below.


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "sweeps", [pytest.param(SWEEPS, marks=pytest.mark.slow), pytest.param(8000, marks=pytest.mark.calibration)]
)
def test_sweeps_keep_the_prior(name, sweeps):
    assert_agree(geweke(name, sweeps))


def larger_errors(right, family, y, known, scaling):
    return right(family, y, {"known_sd": 2 * known["known_sd"]}, scaling)


def wider_variation(right, design, start, conditional, *rest):
    return right(design, start, conditional._replace(prior_sd=1.15 * conditional.prior_sd), *rest)


def larger_covariates(right, likelihood, problem):
    right(likelihood, replace(problem, covariates=1.3 * problem.covariates))


BUGS = bugs.BUGS | {
    "mixing variables": (student_t.StudentLikelihood, "_mixing", lambda right, *rest: 1.25 * right(*rest)),
    "prior of the variation": (noise, "move_position", wider_variation),
    "auxiliary observation off center": (surrogate, "draw_auxiliary", lambda right, f, *rest: right(f + 3.0, *rest)),
    "tilted slice": (base, "slice_step", lambda right, density, *rest: right(lambda v: density(v) + v / 2, *rest)),
    "larger errors": (pn.Gaussian, "_to_sampler", larger_errors),
    "larger covariates": (base.Likelihood, "__init__", larger_covariates),
}


@pytest.mark.calibration
@pytest.mark.parametrize(
    ("name", "bug"),
    [
        ("student", "mixing variables"),
        ("varying", "prior of the variation"),
        ("negative binomial", "tilted slice"),
        ("binomial", "auxiliary observation off center"),
        ("known errors", "larger errors"),
        ("covariates", "larger covariates"),
        ("two inputs", "too few units"),
        ("two inputs, fixed intensity", "too many units"),
        ("three inputs", "too few units"),
    ],
)
def test_a_wrong_move_is_detected(name, bug, monkeypatch):
    wrap(monkeypatch, *BUGS[bug])
    assert_detected(geweke(name, SWEEPS))
