"""Fits by Laplace's method, against exact posteriors, the sampler and known curves."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_agree, assert_detected, assert_recovered, flat, independent_mean, posterior_of, wrap, z_score
from scipy import stats
from scipy.special import digamma, expit, polygamma, softmax
from seeds import seeded
from tables import every_column, laplace_fit

import porbnet_stan as pn
from porbnet_stan.laplace.factor import Factor

TABLE = every_column()
FIXED = pn.Smooth(intensity=pn.ConstantIntensity(lengthscale=0.2), amplitude=0.8, slope_sd=0, region=(-1, 2))
KNOWN_SCALES = pn.Additive(
    "y ~ s(x) + a + (1 | g) + (1 | c)",
    family=pn.Gaussian(sd=0.4, weights="weight"),
    priors={"s(x)": FIXED, "a": 2.0, "(1 | g)": 0.5, "(1 | c)": 0.3},
    bias_mean=1.0,
    bias_sd=1.5,
)


def against_the_gaussian_process():
    """With its scales fixed, the model is a GP, whose kernel is written here from the manual alone."""
    x, a, g, c = (TABLE[name].to_numpy() for name in "xagc")
    kernel = 1.5**2 + 0.8**2 * np.exp(-0.5 * (np.subtract.outer(x, x) / 0.2) ** 2) + 4 * np.outer(a == "q", a == "q")
    kernel += 0.5**2 * np.equal.outer(g, g) + 0.3**2 * np.equal.outer(c, c)
    gain = np.linalg.solve(kernel + np.diag(0.4**2 / TABLE.weight), kernel).T
    mean, variance = 1 + gain @ (TABLE.y - 1), np.diag(kernel - gain @ kernel)
    rows = slice(None, None, 12)
    errors = flat(laplace_fit(KNOWN_SCALES, TABLE, draws=8000).sample_function(TABLE[rows])) - mean[rows]
    means, squares = (
        z_score(independent_mean(errors), (0, 0)),
        z_score(independent_mean(errors**2), (variance[rows], 0)),
    )
    return dict(enumerate([*means, *squares]))


def test_a_gaussian_posterior_is_exact():
    assert_agree(against_the_gaussian_process())


def test_that_comparison_catches_draws_that_are_too_narrow(monkeypatch):
    wrap(monkeypatch, Factor, "colour", lambda right, self, white: right(self, white) * (0.9 if white.ndim > 1 else 1))
    assert_detected(against_the_gaussian_process())


@pytest.mark.parametrize("groups", [5, 40])
def test_the_sds_of_groups_and_of_the_noise_are_near_their_exact_posterior(groups):
    """With five groups the posterior of their sd is far from symmetric, even on the log scale."""
    rng = np.random.default_rng(seeded(groups))
    effects = 0.8 * stats.norm.ppf((np.arange(groups) + 0.5) / groups)
    table = pd.DataFrame({"g": np.arange(groups).repeat(6), "y": rng.normal(effects.repeat(6), 0.5)})
    half = pn.priors.HalfNormal(sd=2)
    model = pn.Additive("y ~ (1 | g)", family=pn.Gaussian(sd=half), priors={"(1 | g)": half}, bias_mean=0, bias_sd=1e-3)
    noise, between = np.meshgrid(np.linspace(0.1, 1.5, 300), np.linspace(0.005, 7, 700))
    means, within = table.groupby("g").y.mean().to_numpy(), 5 * table.groupby("g").y.var().sum()
    logs = stats.norm.logpdf(means, 0, np.sqrt(between**2 + noise**2 / 6)[..., None]).sum(axis=-1)
    weights = softmax(logs - 5 * groups * np.log(noise) - within / noise**2 / 2 - (noise**2 + between**2) / 8)
    summary = laplace_fit(model, table).summary()
    for name, values in {"noise_sd": noise, "group_sd[1 | g]": between}.items():
        mean = np.sum(weights * values)
        sd = np.sqrt(np.sum(weights * (values - mean) ** 2))
        assert abs(summary.loc[name, "mean"] - mean) < 0.15 * sd
        assert summary.loc[name, "sd"] == pytest.approx(sd, rel=0.2)


def test_a_rate_from_few_events_is_centred_on_its_mean_and_not_on_its_mode():
    table = pd.DataFrame({"k": [1, 0, 0, 2, 0, 0, 0, 0]})
    fit = laplace_fit(pn.Additive("k ~ 1", family=pn.Poisson(), bias_mean=0, bias_sd=3), table, draws=40_000)
    f = np.linspace(-8, 3, 2000)
    weights = softmax(3 * f - 8 * np.exp(f) - f**2 / 18)
    assert abs(fit.summary().loc["bias", "mean"] - weights @ f) < 0.25 * abs(f[weights.argmax()] - weights @ f)


def test_it_agrees_with_the_sampler(fit, motorcycle):
    quick = laplace_fit(pn.PoRBNet(family=pn.Gaussian()), "times", "accel", data=motorcycle)
    table = pn.compare({"quick": quick, "exact": fit})
    assert table.loc["quick", "mean_distance"] < 0.4
    assert 0.8 < table.loc["quick", "sd_ratio"] < 1.25
    assert abs(table["elpd_loo"].diff().iloc[1]) < 0.04 * len(motorcycle)
    assert np.isnan(table.loc["exact", "mean_distance"])


def observe(family, f, rng):
    noise = rng.normal(0, 0.3, len(f))
    return {
        pn.Gaussian: lambda: f + noise,
        pn.StudentT: lambda: f + 0.3 * rng.standard_t(3, len(f)),
        pn.LogNormal: lambda: np.exp(f + noise),
        pn.Poisson: lambda: rng.poisson(np.exp(f)),
        pn.NegativeBinomial: lambda: rng.negative_binomial(2, 2 / (2 + np.exp(f))),
        pn.Gamma: lambda: rng.gamma(4, np.exp(f) / 4),
        pn.Beta: lambda: rng.beta(15 * expit(f), 15 * expit(-f)),
        pn.Binomial: lambda: rng.binomial(1, expit(f)),
        pn.BetaBinomial: lambda: rng.binomial(20, rng.beta(8 * expit(f), 8 * expit(-f))),
    }[type(family)]()


@pytest.mark.parametrize(
    ("family", "name", "truth", "widest"),
    [
        (pn.StudentT(), "noise_sd", 0.3, 0.04),
        (pn.LogNormal(), "noise_sd", 0.3, 0.02),
        (pn.NegativeBinomial(), "dispersion", 2, 0.8),
        (pn.Gamma(), "shape", 4, 0.4),
        (pn.Beta(), "precision", 15, 1.5),
        (pn.BetaBinomial(trials=20), "precision", 8, 1.3),
    ],
    ids=["heavy", "log-normal", "negative binomial", "gamma", "beta", "beta-binomial"],
)
def test_the_curve_and_a_familys_own_parameter_are_recovered(family, name, truth, widest):
    rng = np.random.default_rng(seeded(0))
    x, at = rng.random(600), np.linspace(0.1, 0.9, 5)
    fit = laplace_fit(pn.PoRBNet(family=family), x, observe(family, np.sin(6 * x), rng))
    assert fit.diagnose().converged
    assert_recovered(fit.sample_function(at, scale="link").values, np.sin(6 * at), 0.2)
    assert_recovered(posterior_of(fit, name), truth, widest)


def test_a_serial_noise_is_recovered():
    rng, x = np.random.default_rng(seeded(0)), np.arange(800.0)
    noise = np.linalg.cholesky(np.exp(-np.abs(np.subtract.outer(x, x)) / 3)) @ rng.normal(0, 0.5, len(x))
    table = pd.DataFrame({"x": x, "y": 2 * np.sin(x / 130) + noise})
    fit = laplace_fit(pn.Additive("y ~ s(x)", family=pn.Gaussian(correlation=pn.AR1(time="x"))), table)
    assert_recovered(posterior_of(fit, "noise_timescale"), 3, 0.8)
    assert_recovered(fit.sample_function(table[50::150]).values, 2 * np.sin(x[50::150] / 130), 0.2)


def test_a_noise_that_varies_is_recovered():
    rng = np.random.default_rng(seeded(0))
    x, at = rng.random(800), np.linspace(0.1, 0.9, 5)
    fit = laplace_fit(pn.PoRBNet(family=pn.Gaussian(varying=True)), x, rng.normal(np.sin(6 * x), 0.1 * np.exp(2 * x)))
    assert_recovered(np.log(fit.sample_noise_sd(at).values), np.log(0.1) + 2 * at, 0.1)


def test_a_formula_for_the_sd_is_recovered():
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"x": rng.random(900), "a": rng.choice(["p", "q"], 900), "g": np.arange(900) % 30})
    logs = -1.5 + np.sin(5 * table.x) + 0.7 * (table.a == "q") + rng.normal(0, 0.4, 30)[table.g]
    model = pn.Additive("y ~ s(x)", family=pn.Gaussian(sd="~ a + s(x) + (1 | g)"))
    fit = laplace_fit(model, table.assign(y=rng.normal(np.sin(6 * table.x), np.exp(logs))))
    assert fit.diagnose().converged
    assert_recovered(fit.sample_function(table[:10], parameter="sd", scale="link").values, logs[:10], 0.2)
    assert_recovered(fit.sample_function(table[:10]).values, np.sin(6 * table.x[:10]), 0.06)


def test_sds_by_a_factor_allow_for_the_degrees_of_freedom_that_f_takes():
    """Each pair of rows has a mean of its own, so the likelihood's own mode would be too small by a factor of √2."""
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"pair": np.arange(400) // 2, "a": np.repeat(["p", "q"], 200)})
    table["y"] = rng.normal(rng.normal(0, 100, 200)[table.pair], np.where(table.a == "p", 1, 3))
    family = pn.Gaussian(sd=pn.Formula("~ a", priors={"a": 20.0}, bias_mean=0, bias_sd=20))
    fit = laplace_fit(pn.Additive("y ~ (1 | pair)", family=family, priors={"(1 | pair)": 100.0}), table, draws=4000)
    logs = flat(fit.sample_function(pd.DataFrame({"a": ["p", "q"]}), parameter="sd", scale="link"))
    squares = table.groupby(["a", "pair"]).y.var().groupby("a").sum().to_numpy()
    # The variance is those squares over a chi-squared value with 100 degrees of freedom.
    mean, sd = (np.log(squares / 2) - digamma(50)) / 2, np.sqrt(polygamma(1, 50)) / 2
    assert_agree(dict(enumerate(z_score(independent_mean(logs), (mean, 0)))))
    assert logs.std(axis=0) == pytest.approx([sd, sd], rel=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("family", [pn.Gaussian(), pn.Poisson(), pn.Binomial()], ids=lambda each: type(each).__name__)
def test_bands_cover_curves_that_are_drawn_from_the_prior(family):
    x, rng = np.linspace(0, 1, 150), np.random.default_rng(seeded(0))
    model = pn.PoRBNet(family=family).sample_prior(x, draws=1, seed=0).model
    model = pn.PoRBNet(
        intensity=model.intensity,
        amplitude=model.amplitude,
        region=model.region,
        bias_mean=0.5,
        bias_sd=0.5,
        family=family,
    )
    shares = []
    for f in flat(model.sample_prior(x, draws=40, seed=seeded(2)).sample_function(x, scale="link")):
        if np.ptp(y := observe(family, f, rng)):
            band = laplace_fit(model, x, y, draws=400).predict(x, scale="link")
            shares.append(np.mean((band["lower"] < f) & (f < band["upper"])))
    assert_agree({"coverage": z_score(independent_mean(shares), (0.9, 0))})
    assert independent_mean(shares)[1] < 0.03
