"""Geweke's test: sweeps that alternate with fresh data from the model must leave the prior invariant."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from bugs import BUGS
from helpers import (
    INTENSITIES,
    X,
    Y,
    assert_agree,
    assert_detected,
    bind,
    chain_mean,
    exact_prior,
    independent_mean,
    present,
    small_model,
    wrap,
    z_score,
)
from seeds import seeded

from porbnet_stan.binding.draws import Draws
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.sampling.nuts import NUTS
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.samplers import SAMPLERS


def moments(scalars, n_units, f, lengthscale, y):
    """Functions of the parameters, and of the parameters and data together."""
    named = {"K": n_units, "K^2": n_units**2, "K = 0 or 1": n_units < 2}
    for name, values in scalars.items():
        named |= {name: values, f"{name}^2": values**2, f"K {name}": n_units * values}
    for i in (0, 2, 5):
        named |= {f"f{i}": f[:, i], f"|f{i}|": np.abs(f[:, i])}
        if np.ptp(present(lengthscale[:, i])) > 1e-9:
            named |= {f"log l{i}": np.log(lengthscale[:, i]), f"K / l{i}": n_units / lengthscale[:, i]}
    residuals = (y - f) / scalars["noise_sd"][:, None]
    return named | {"roughness": np.abs(f[:, 1] - f[:, 0]), "residuals": np.mean(residuals**2, axis=1)}


@cache
def exact_moments(intensity):
    prior, rng = exact_prior(intensity), np.random.default_rng(seeded(2))
    scalars = {name: values for name, values in prior.items() if name.startswith(("noise", "amplitude", "gp_"))}
    y = rng.normal(prior["f"], prior["noise_sd"][:, None])
    named = moments(scalars, prior["n_units"], prior["f"], prior["lengthscale"], y)
    return {name: independent_mean(values) for name, values in named.items()}


def geweke(sampler_name, intensity, sweeps):
    """The z score of each moment."""
    rng = np.random.default_rng(seeded(1))
    bound = bind(small_model(intensity), X, Y)
    problem = Problem.of(bound)
    prior, sampler = problem.prior, SAMPLERS[sampler_name](problem, "resident")
    state, tuning = (
        sampler.initial_state(prior.rough_start(rng, prior.hyperparameters.medians()), rng),
        sampler.initial_tuning(),
    )
    tuning = replace(tuning, steps={**tuning.steps, NUTS: 0.35})
    draws, responses = [], []
    with single_thread():
        for _ in range(sweeps):
            state, statistics = sampler.sweep(state, tuning, rng)
            draws.append(sampler.draw(state, statistics, rng))
            responses.append(problem.y)
            f = Ensemble(bound, Draws.collect(draws[-1:])).f(bound.design.rows)[0]
            problem = replace(problem, y=rng.normal(f, state.values["noise_sd"]))
            sampler = SAMPLERS[sampler_name](problem, "resident")

    kept = Ensemble(bound, Draws.collect(draws[100:]))
    named = kept.draws.family | kept.draws.terms[0]
    scalars = {each.name: named[each.name] for each in prior.hyperparameters.learned}
    f, lengthscale = kept.f(bound.design.rows), bound.terms[0].lengthscale(kept.draws.terms[0], X[:, None])[..., 0]
    sampled = moments(scalars, named["n_units"], f, lengthscale, np.array(responses[100:]))
    return {name: z_score(chain_mean(sampled[name]), exact) for name, exact in exact_moments(intensity).items()}


# The sweeps that CI runs. Each number is enough to catch the bugs that are planted below.
# For the paper's sampler with a learned intensity, CI relies on test_posterior.py, which catches the same bugs sooner.
SWEEPS = {
    ("collapsed", "matern32"): 6000,
    ("collapsed", "positive_mean"): 4000,
    ("paper", "fixed"): 700,
}


@pytest.mark.slow
@pytest.mark.parametrize("case", SWEEPS, ids="-".join)
def test_sweeps_keep_the_prior(case):
    assert_agree(geweke(*case, SWEEPS[case]))


@pytest.mark.calibration
@pytest.mark.parametrize("intensity", INTENSITIES)
@pytest.mark.parametrize(("sampler", "sweeps"), [("collapsed", 20_000), ("paper", 8000)])
def test_many_sweeps_keep_the_prior(sampler, sweeps, intensity):
    assert_agree(geweke(sampler, intensity, sweeps))


@pytest.mark.calibration
@pytest.mark.parametrize(
    ("sampler", "intensity", "bug"),
    [
        ("collapsed", "matern32", "too many units"),
        ("collapsed", "positive_mean", "too many units"),
        ("collapsed", "matern32", "prior in NUTS"),
        ("paper", "squared_intensity", "birth ratio"),
        ("paper", "fixed", "birth ratio"),
        ("paper", "matern32", "birth ratio"),
        ("paper", "matern32", "thinned birth ratio"),
        ("paper", "matern32", "prior in NUTS"),
    ],
)
def test_a_wrong_move_is_detected(sampler, intensity, bug, monkeypatch):
    wrap(monkeypatch, *BUGS[bug])
    assert_detected(geweke(sampler, intensity, SWEEPS.get((sampler, intensity), 3000)))
