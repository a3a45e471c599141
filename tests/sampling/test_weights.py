"""The joint conditional, and rows with group effects integrated out, against dense linear algebra."""

import numpy as np
import pandas as pd
import pytest
from additive import MODELS, ROWS, smooth, stated
from helpers import assert_agree, assert_close, bind, independent_mean, z_score
from scipy import linalg, stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.binding.draws import Draws
from porbnet_stan.numerics.units import REACH
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.sampling.collapsed import effects, elimination, weights
from porbnet_stan.sampling.collapsed.frontal import log_marginal
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.collapsed.state import regression_of
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Observations

EVERYTHING = stated(
    {
        "s(w, by=k)": smooth(slope_sd=0.5),
        "s(v, period=4)": smooth(4, learned=True),
        "s(u, log(v))": pn.Smooth(intensity=pn.ConstantIntensity(lengthscale=[0.6, 1.5]), amplitude=0.5),
        "u:k": 0.4,
        "(1 + u + v | g)": pn.priors.Gamma(shape=4, rate=8),
        "(s(v) | h)": 0.3,
        "(1 | k)": 0.6,
    }
)


def started(model, table=ROWS, seed=0):
    """The sampler, a state, and observations with uneven precisions."""
    rng, sampler = (
        np.random.default_rng(seeded(seed)),
        CollapsedSampler(Problem.of(bind(model, None, None, table)), "resident"),
    )
    state = sampler.initial_state(sampler.prior.rough_start(rng), rng)
    return sampler, state, Observations(rng.uniform(0.5, 4, len(table)), rng.normal(size=len(table)))


def covariance_of_units(rows, own):
    shifts = np.arange(-40, 41) if rows.smooth.periodic else [0]
    distances = (rows.places[:, None] - own.centers - shift for shift in shifts)
    units = sum(np.exp(-0.5 * np.sum((each * own.network.inverse_widths) ** 2, axis=2)) for each in distances)
    units = units * rows.covered[:, None] * rows.smooth.weight_sd(own.values)
    return units @ units.T


def covariance_of_effects(rows, state):
    columns = rows.columns @ rows.term.root(state.groups[rows.number].values)
    return columns @ columns.T * (rows.codes[:, None] == rows.codes)


def prior_covariance(summands, state):
    total = summands.linear.T @ summands.linear + sum(covariance_of_effects(each, state) for each in summands.groups)
    return total + sum(map(covariance_of_units, summands.smooths, state.smooths))


@pytest.mark.parametrize("seed", range(3))
def test_the_joint_marginal_likelihood_is_that_of_a_multivariate_normal(seed):
    sampler, state, (precision, y, *_) = started(EVERYTHING, seed=seed)
    (block,) = weights.choose_blocks(sampler.summands, state, None)
    joint = weights.JointWeights(sampler.summands, block, state, Observations(precision, y))
    noise = state.values["noise_sd"] ** 2 / precision
    exact = stats.multivariate_normal(cov=prior_covariance(sampler.summands, state) + np.diag(noise)).logpdf(y)
    assert joint.log_marginal(state) == pytest.approx(exact - stats.norm(0, noise**0.5).logpdf(y).sum(), abs=1e-6)


@pytest.mark.parametrize("model", [EVERYTHING, stated({"s(u)": smooth()})], ids=["everything", "lone"])
def test_a_flattened_conditional_is_that_of_less_precise_observations(model):
    sampler, state, observations = started(model)
    given = sampler.summands, *weights.choose_blocks(sampler.summands, state, None), state
    flattened = weights.conditional_weights(*given, observations).flattened(0.25)
    fresh = weights.conditional_weights(*given, observations._replace(precision=0.25 * observations.precision))
    found, expected = (each.mean_and_draw(state, np.random.default_rng(seeded(0))) for each in (flattened, fresh))
    assert_close([*map(sampler.summands.f, found)], [*map(sampler.summands.f, expected)], atol=1e-7)


@pytest.mark.parametrize("apart", [False, True])
def test_joint_draws_have_the_exact_mean_and_covariance(apart, monkeypatch):
    """With blocks that are drawn in turn, each chain starts from a whole draw, which the turns must leave as likely."""
    sampler, state, (precision, y, *_) = started(EVERYTHING)
    summands, rng, observations = sampler.summands, np.random.default_rng(seeded(1)), Observations(precision, y)
    whole = weights.JointWeights(summands, *weights.choose_blocks(summands, state, rng), state, observations)
    states = [whole.draw(state, rng) for _ in range(600)]
    if apart:
        monkeypatch.setattr(effects, "MOST_CROSSED", 2)
        monkeypatch.setattr(weights, "MOST_JOINT_UNITS", 12)
        summands = started(EVERYTHING)[0].summands
        assert len(summands.groupings) == 2
        blocks = [weights.choose_blocks(summands, state, rng)[number % 2] for number in range(len(states))]
        states = [
            weights.JointWeights(summands, b, s, observations).draw(s, rng) for b, s in zip(blocks, states, strict=True)
        ]

    prior = prior_covariance(summands, state)
    covariance = np.linalg.inv(np.linalg.inv(prior) + np.diag(precision / state.values["noise_sd"] ** 2))
    mean = covariance @ (precision * y) / state.values["noise_sd"] ** 2
    white = linalg.solve(linalg.cholesky(covariance, lower=True), (np.array([*map(summands.f, states)]) - mean).T)
    pairs = {(i, j): white[i] * white[j] - (i == j) for i in range(len(y)) for j in range(i + 1)}
    assert_agree(
        {name: z_score(independent_mean(each), (0, 0)) for name, each in (pairs | dict(enumerate(white))).items()}
    )


@pytest.mark.parametrize("number", range(4))
def test_a_smooths_rows_keep_the_likelihood_with_what_they_integrate_out(number):
    sampler, state, (precision, y, *_) = started(EVERYTHING)
    rows = sampler.summands.smooths[number]
    absorbed = rows.groupings.members if rows.groupings else []
    assert [each.term.text for each in absorbed] == ["(1 + u + v | g)"] * (number < 2)
    if absorbed:
        factor = elimination.EffectsPrecision(rows.groupings, Observations(precision, y)).factorise(state, 1.0)
        merged = rows.merge_over_groups(Observations(precision, y), factor)
    else:
        merged = rows.merge(Observations(precision, y))

    rest = np.diag(1 / precision) + rows.linear.T @ rows.linear + sum(covariance_of_effects(g, state) for g in absorbed)
    owns = [started(EVERYTHING, seed=seed)[1].smooths[number] for seed in range(4)]
    exact = [stats.multivariate_normal(cov=rest + covariance_of_units(rows, own)).logpdf(y) for own in owns]
    in_full = (regression_of(rows.smooth, merged, own.values)._replace(single=False, reach=REACH) for own in owns)
    found = [log_marginal(data, own.centers, own.inverse_widths) for data, own in zip(in_full, owns, strict=True)]
    assert_close(np.diff(found), np.diff(exact), atol=1e-6)


@pytest.mark.parametrize("model", [EVERYTHING, *MODELS.values()], ids=["everything", *MODELS])
def test_a_stored_draw_has_the_samplers_f_and_centred_smooths(model):
    sampler, state, _ = started(model)
    bound = bind(model, None, None, ROWS)
    stored = Ensemble(bound, Draws.collect([sampler.draw(state, {}, np.random.default_rng(seeded(0)))]))
    rows = type(bound.design.rows)(sampler.likelihood.x)
    assert_close(stored.f(rows)[0], bound.y_scaling.to_user(sampler.summands.f(state)), atol=1e-7)
    for term, draws in stored.terms:
        if term in sampler.prior.smooths:
            assert term.profile(draws, rows.x).sum() == pytest.approx(0, abs=1e-7)


def test_nested_groups_fill_nothing_and_large_crossed_ones_are_kept_apart():
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"b": np.arange(6000) // 2, "c": rng.integers(1000, size=6000), "y": rng.normal(size=6000)})
    sampler, state, _ = started(pn.Additive("y ~ (1 | a/b) + (1 | c)"), table.assign(a=table.b // 6))
    nested, crossed = sampler.summands.groupings
    assert [[each.term.text for each in one.members] for one in (nested, crossed)] == [
        ["(1 | a:b)", "(1 | a)"],
        ["(1 | c)"],
    ]
    assert (
        elimination.EffectsPrecision(nested, Observations(np.ones(6000), None)).factorise(state, 1.0).root.factor.L.nnz
        == 3000 + 500 + 3000
    )
