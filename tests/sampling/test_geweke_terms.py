"""Geweke's test for additive models. The reference is `sample_prior`, which test_additive_prior.py checks."""

from dataclasses import replace

import bugs
import numpy as np
import pytest
from additive import MODELS, ROWS
from helpers import assert_agree, assert_detected, bind, chain_mean, fresh_surrogate, independent_mean, wrap, z_score
from seeds import seeded

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.simulate import simulate_prior
from porbnet_stan.data.design import Points
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.sampling.collapsed import effects, elimination, predictor_moves, summands, weights
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.nuts import NUTS
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Merger

SWEEPS = 1500  # CI runs this many, which is enough to catch the bugs that are planted below.


def moments(curves, points, y):
    """Bounded or light-tailed functions of each term, and of the terms and the data together."""
    named = dict(curves.counts()) | {name: np.log(each) for name, each in curves.draws.family.items() if each.ndim == 1}
    for number, (term, draws) in enumerate(curves.terms):
        for name, values in term.reported(draws).items():
            named[name] = values if name.startswith(("gp_mean", "group_correlation")) else np.log(values)
        values = term.evaluate(draws, points) * np.ones_like(y)
        # A season's widest units add to the bias a tail so heavy that no chain of this length would explore it.
        named[f"size of term {number}"] = np.tanh(np.abs(values).mean(axis=1) / 2)
        named[f"term {number} with y"] = np.mean(np.tanh(values) * np.tanh(y - 1), axis=1)
    mean, variance = curves.observation(points).moments()
    named["residuals"] = np.mean(np.tanh(np.abs(y - mean) / np.sqrt(variance)), axis=1)
    named = {name: values for name, values in named.items() if np.ptp(values) > 0}
    return named | {f"{name}^2": values**2 for name, values in named.items()}


def geweke(name, sweeps, monkeypatch):
    if name == "counts":  # the terms then take turns, as they do in large models
        monkeypatch.setattr(effects, "MOST_CROSSED", 2)
        monkeypatch.setattr(weights, "MOST_JOINT_UNITS", 9)
    rng, bound = np.random.default_rng(seeded(1)), bind(MODELS[name], None, None, ROWS)
    sampler = CollapsedSampler(Problem.of(bound), "resident")
    likelihood, family = sampler.likelihood, bound.family.specification
    points = Points(likelihood.x, known=likelihood.known)
    state, tuning = sampler.initial_state(sampler.prior.rough_start(rng), rng), sampler.initial_tuning()
    tuning = replace(tuning, steps={name: 0.35 if NUTS in name else step for name, step in tuning.steps.items()})
    if name == "two learned smooths":
        tuning = replace(tuning, paces=(1.0, 0.6))

    draws, responses = [sampler.draw(state, {}, rng)], []
    with single_thread():
        for _ in range(sweeps):
            responses.append(Ensemble(bound, Draws.collect(draws[-1:])).observation(points).sample(rng)[0])
            likelihood.y[:] = family.to_sampler(responses[-1], {}, bound.y_scaling)[0]
            state, statistics = sampler.sweep(fresh_surrogate(likelihood, state), tuning, rng)
            draws.append(sampler.draw(state, statistics, rng))

    prior = Ensemble(bound, simulate_prior(bound, 3 * sweeps, rng))
    exact = moments(prior, points, prior.observation(points).sample(rng))
    sampled = moments(Ensemble(bound, Draws.collect(draws[51:])), points, np.array(responses[50:]))
    stuck = dict.fromkeys(exact.keys() - sampled.keys(), np.inf)
    return stuck | {name: z_score(chain_mean(sampled[name]), independent_mean(exact[name])) for name in sampled}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "sweeps", [pytest.param(SWEEPS, marks=pytest.mark.slow), pytest.param(8000, marks=pytest.mark.calibration)]
)
def test_sweeps_keep_the_prior(name, sweeps, monkeypatch):
    assert_agree(geweke(name, sweeps, monkeypatch))


def smaller_determinant(right, *arguments):
    factor = right(*arguments)
    return factor._replace(log_root_determinant=0.7 * factor.log_root_determinant)


def heavier_rows(right, rows, observations, *rest):
    return right(rows, observations._replace(precision=3 * observations.precision), *rest)


def slow_while_large(right, moves, state, target, sweep):
    pace = 0.1 if len(state.smooths[1].centers) > 6 else 1.0
    return right(moves, state, target, sweep._replace(tuning=replace(sweep.tuning, paces=(1.0, pace))))


def off_the_circle(right, number, term, x):
    return right(number, replace(term, waves=term.waves._replace(period=5.0)), x)


def without_factors(right, merger, *arguments):
    merger._factors = 1.0
    return right(merger, *arguments)


BUGS = bugs.BUGS | {
    "seasons of another period": (effects.GroupRows, "of", off_the_circle),
    "rows without their multiplier": (Merger, "__call__", without_factors),
    "a pace that follows the state": (predictor_moves.PredictorMoves, "_move_in_turn", slow_while_large),
    "determinant of the effects": (elimination.EffectsPrecision, "factorise", smaller_determinant),
    "spread of the effects": (
        elimination.EffectsFactor,
        "colour",
        lambda right, factor, mean, white: right(factor, mean, 0.6 * white),
    ),
    "precision of partial residuals": (summands.SmoothRows, "merge", heavier_rows),
    "held terms too small": (weights.JointWeights, "_held", lambda right, *rest: 0.5 * right(*rest)),
}


@pytest.mark.calibration
@pytest.mark.parametrize(
    ("name", "bug"),
    [
        ("two learned smooths", "too few units"),
        ("two learned smooths", "a pace that follows the state"),
        ("two learned smooths", "precision of partial residuals"),
        ("slopes and crossed groups", "determinant of the effects"),
        ("slopes and crossed groups", "spread of the effects"),
        ("smooth of the groups", "determinant of the effects"),
        ("smooth of the groups", "too few units"),
        ("coefficients and seasons", "seasons of another period"),
        ("coefficients and seasons", "rows without their multiplier"),
        ("counts", "held terms too small"),
    ],
)
def test_a_wrong_move_is_detected(name, bug, monkeypatch):
    wrap(monkeypatch, *BUGS[bug])
    assert_detected(geweke(name, SWEEPS, monkeypatch))
