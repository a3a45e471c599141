"""The families with zeros, of ratings and of times recover what made their data."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_agree,
    assert_close,
    assert_detected,
    assert_recovered,
    chain_mean,
    flat,
    independent_mean,
    posterior_of,
    quietly,
    wrap,
    z_score,
)
from outcomes import FAMILIES, TABLE, fitted, model_of
from scipy import stats
from scipy.special import expit
from seeds import seeded
from tables import laplace_fit

import porbnet_stan as pn
from porbnet_stan.laplace.coupling import Coupling


@pytest.mark.parametrize(
    ("y", "name", "truth", "widest"),
    [
        ("clumps", "probability", 0.3, 0.06),
        ("costs", "noise_sd", 0.5, 0.04),
        ("claims", "power", 1.5, 0.04),
        ("time", "shape", 1.5, 0.1),
    ],
)
def test_a_familys_own_parameter_is_recovered(y, name, truth, widest):
    assert fitted(y).diagnose().converged
    assert_recovered(posterior_of(fitted(y), name), truth, widest)


def test_cutpoints_are_recovered_and_named_after_their_categories():
    assert_recovered(posterior_of(fitted("grade"), "cutpoint"), [1.0, 2.5], 0.25)
    assert [*fitted("grade").summary().filter(like="cut", axis=0).index] == [
        "cutpoint[$5 or $6|<fair>]",
        "cutpoint[<fair>|good]",
    ]


def with_higher_counts():
    """At a rate under one, extra zeros leave f bounded on one side only, and the approximation's band too narrow."""
    rng = np.random.default_rng(seeded(1))
    kept = rng.random(len(TABLE)) > expit(TABLE.z - 0.5)
    return TABLE.assign(counts=kept * rng.poisson(8 * TABLE.e * np.exp(np.sin(6 * TABLE.x))))


def compared(fit):
    """Draws of f and of the log of the response at some rows, and of the family's own parameters, by name."""
    values = {
        "f": flat(fit.sample_function(TABLE[:8], scale="link")),
        "mean": np.log(flat(fit.sample_function(TABLE[:8]))),
    }
    posterior = fit.to_arviz(["posterior"])["posterior"]
    for name in (each for each in posterior.data_vars if re.match("prob|pow|disp|cut|shape|noise", each)):
        values[name] = posterior[name].values.reshape(fit.ensemble.n_draws, -1)
    return {f"{name} {n}": draws for name, each in values.items() for n, draws in enumerate(each.T)}


def errors_beyond_the_allowance(quick, exact):
    """An approximation may miss a mean by a fifth of an sd, and an sd by a fifth. The rest is in standard errors."""
    scores = {}
    for name, draws in compared(exact).items():
        both = quick[name], draws
        means, variances = [*map(chain_mean, both)], [chain_mean((each - each.mean()) ** 2) for each in both]
        log_sds = [(np.log(variance) / 2, error / variance / 2) for variance, error in variances]
        for what, (own, other), allowed in (("mean", means, 0.2 * draws.std()), ("sd", log_sds, 0.2)):
            scores[f"{what} of {name}"] = max(abs(own[0] - other[0]) - allowed, 0) / np.hypot(own[1], other[1])
    return scores


@pytest.mark.slow
@pytest.mark.parametrize("y", FAMILIES)
def test_the_approximation_agrees_with_the_sampler(y):
    model, table = model_of(y), with_higher_counts()
    quick = compared(laplace_fit(model, table, draws=600))
    sampled = quietly(model.fit, table, chains=1, cores=1, warmup=150, draws=500, seed=seeded(1), progress=False)
    assert_agree(errors_beyond_the_allowance(quick, sampled))
    narrower = {name: (each + each.mean()) / 2 for name, each in quick.items()}
    assert_detected(errors_beyond_the_allowance(narrower, sampled))


def against_quadrature():
    """The errors in the sds of f, of the log odds and of the log of the mean, for low counts with two biases alone."""
    y = np.repeat(np.arange(7), [1490, 296, 148, 49, 13, 3, 1])
    family = pn.ZeroInflated(pn.Poisson(), probability=pn.Formula("~ 1", bias_mean=0, bias_sd=2))
    fit = laplace_fit(pn.Additive("y ~ 1", family=family, bias_mean=0, bias_sd=1), pd.DataFrame({"y": y}), draws=8000)
    f, odds = np.meshgrid(np.linspace(-0.5, 0.5, 300), np.linspace(-0.6, 1.2, 300))
    terms = [
        n * np.log(expit(odds) * (k == 0) + expit(-odds) * stats.poisson.pmf(k, np.exp(f)))
        for k, n in enumerate(np.bincount(y))
    ]
    weights = np.exp((logs := sum(terms) - f**2 / 2 - odds**2 / 8) - logs.max()).ravel()
    exact = np.cov([each.ravel() for each in (f, odds, f + np.log(expit(-odds)))], aweights=weights, ddof=0)
    draws = [
        posterior_of(fit, "bias"),
        posterior_of(fit, "probability:bias"),
        np.log(fit.sample_function(TABLE[:1]).values),
    ]
    return np.abs(np.log([each.std() for each in draws] / np.sqrt(exact.diagonal())))


def test_the_approximation_couples_f_to_the_probability(monkeypatch):
    assert against_quadrature().max() < 0.12
    wrap(
        monkeypatch,
        Coupling,
        "whites",
        lambda right, *rest: [rest[-1].standard_normal(each.shape) for each in right(*rest)],
    )
    assert against_quadrature().min() > 0.12


def test_prior_draws_have_the_stated_share_of_zeros():
    model = pn.PoRBNet(family=pn.Hurdle(pn.Gamma(), probability=pn.priors.HalfNormal(sd=0.8)))
    draws = flat(model.sample_prior(TABLE.x[:20], draws=1500, seed=seeded(0)).sample_observations(TABLE.x[:20], seed=1))
    expected = stats.truncnorm(0, 1 / 0.8, scale=0.8).mean()
    assert_agree({"zeros": z_score(independent_mean(np.mean(draws == 0, axis=1)), (expected, 0))})


@pytest.mark.parametrize(
    ("y", "family", "categories"),
    [
        ([1, 2, 5, 4], pn.Ordinal(), [1, 2, 3, 4, 5]),
        ([-1.0, 0.0, 1.0, 1.0], pn.Ordinal(), [-1, 0, 1]),
        ([0, 25, 100, 50], pn.Ordinal(), [0, 25, 50, 75, 100]),
        (pd.Categorical(["b", "c", "c", "b"], ["z", "c", "b", "a"], ordered=True), pn.Ordinal(), ["z", "c", "b", "a"]),
        (["low", "high", "low", "low"], pn.Ordinal(categories=["low", "mid", "high"]), ["low", "mid", "high"]),
    ],
)
def test_every_category_keeps_its_column_and_gets_its_share(y, family, categories):
    table = pd.concat([pd.DataFrame({"y": y})] * 100, ignore_index=True)
    fit = laplace_fit(pn.Additive("y ~ 1", family=family), table)
    shares = fit.predict_probabilities(table[:1]).iloc[0]
    assert list(shares.index) == categories == list(fit.model.family.categories)
    assert_close(shares, [np.mean(table.y == each) for each in categories], atol=0.02)
    assert fit.predict_quantiles(table[:1], 0.1).iloc[0, 0] == fit.ensemble.y.values.min()


@pytest.mark.parametrize(
    "family", [pn.ZeroInflated(pn.Poisson()), pn.Hurdle(pn.Gamma()), pn.Tweedie()], ids=lambda each: type(each).__name__
)
def test_a_table_with_no_zeros_is_fitted(family):
    table = TABLE.assign(y=np.random.default_rng(seeded(0)).poisson(40 * np.exp(TABLE.x)))
    fit = laplace_fit(pn.Additive("y ~ x", family=family), table, draws=200)
    assert fit.predict(table)["mean"].mean() == pytest.approx(table.y.mean(), rel=0.02)
    assert fit.predict_quantiles(table[:3], 0.02).gt(0).all(axis=None)


def test_a_row_with_no_exposure_says_nothing_of_the_zeros():
    table = pd.concat([TABLE, TABLE.assign(e=0.0, counts=0)], ignore_index=True)
    model = pn.Additive("counts ~ 1", family=pn.Hurdle(pn.Poisson(exposure="e")))
    fit = laplace_fit(model, table)
    assert fit.summary().loc["probability", "mean"] == pytest.approx(np.mean(TABLE.counts == 0), abs=0.01)
    assert_close(fit.log_predictive_density(table[-3:], "counts"), 0, atol=1e-12)
