"""Geweke's test: sweeps that alternate with fresh data from the model must leave the prior invariant."""

from dataclasses import replace
from functools import cache

import numpy as np
import oracle
import pytest
from helpers import (
    INTENSITIES,
    X,
    Y,
    assert_agree,
    assert_detected,
    bind,
    chain_mean,
    independent_mean,
    small_model,
    z_score,
)

from porbnet_stan.binding.draws import Draws
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.sampling.collapsed import smooth_moves
from porbnet_stan.sampling.nuts import NUTS
from porbnet_stan.sampling.paper import birth_death, thinning
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.samplers import SAMPLERS


def moments(scalars, n_units, f, lengthscale, y):
    """Functions of the parameters, and of the parameters and data together."""
    named = {"K": n_units, "K^2": n_units**2, "K = 0 or 1": n_units < 2}
    for name, values in scalars.items():
        named |= {name: values, f"{name}^2": values**2, f"K {name}": n_units * values}
    for i in (0, 2, 5):
        named |= {f"f{i}": f[:, i], f"|f{i}|": np.abs(f[:, i])}
        if np.ptp(lengthscale[:, i]) > 1e-9:
            named |= {f"log l{i}": np.log(lengthscale[:, i]), f"K / l{i}": n_units / lengthscale[:, i]}
    residuals = (y - f) / scalars["noise_sd"][:, None]
    return named | {"roughness": np.abs(f[:, 1] - f[:, 0]), "residuals": np.mean(residuals**2, axis=1)}


@cache
def exact_moments(intensity):
    rng = np.random.default_rng(0)
    prior = oracle.simulate(small_model(intensity), X, 40_000, rng)
    scalars = {name: values for name, values in prior.items() if name.startswith(("noise", "amplitude", "gp_"))}
    y = rng.normal(prior["f"], prior["noise_sd"][:, None])
    named = moments(scalars, prior["n_units"], prior["f"], prior["lengthscale"], y)
    return {name: independent_mean(values) for name, values in named.items()}


def geweke(sampler_name, intensity, sweeps):
    """The z score of each moment."""
    rng = np.random.default_rng(1)
    bound = bind(small_model(intensity), X, Y)
    problem = Problem.of(bound)
    prior, sampler = problem.prior, SAMPLERS[sampler_name](problem, "resident")
    state, tuning = (
        sampler.initial_state(prior.hyperparameters.medians(), rng),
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
    f, lengthscale = kept.f(bound.design.rows), kept.lengthscale(X)[..., 0]
    sampled = moments(scalars, named["n_units"], f, lengthscale, np.array(responses[100:]))
    return {name: z_score(chain_mean(sampled[name]), exact) for name, exact in exact_moments(intensity).items()}


def test_the_default_sampler_keeps_the_prior_with_every_hyperparameter_learned():
    assert_agree(geweke("collapsed", "matern32", 6000))


@pytest.mark.slow
@pytest.mark.parametrize("intensity", INTENSITIES)
@pytest.mark.parametrize(("sampler", "sweeps"), [("collapsed", 20_000), ("paper", 8000)])
def test_sweeps_keep_the_prior(sampler, sweeps, intensity):
    assert_agree(geweke(sampler, intensity, sweeps))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "intensity"),
    [
        (birth_death, "squared_intensity"),
        (birth_death, "fixed"),
        (birth_death, "matern32"),
        (thinning, "matern32"),
    ],
)
def test_a_wrong_birth_ratio_in_the_papers_sampler_is_detected(module, intensity, monkeypatch):
    right = module.log_birth_ratio
    monkeypatch.setattr(module, "log_birth_ratio", lambda *arguments: right(*arguments) + 0.25)
    assert_detected(geweke("paper", intensity, 4000))


@pytest.mark.slow
def test_a_wrong_birth_ratio_in_the_collapsed_sampler_is_detected(monkeypatch):
    right = smooth_moves.move_units

    def wrong(data, centers, table, grid, s0, *rest):
        return right(data, centers, 1.1 * table, grid, s0 / 1.1, *rest)  # the same widths, but Λ is off

    monkeypatch.setattr(smooth_moves, "move_units", wrong)
    assert_detected(geweke("collapsed", "matern32", 6000))
