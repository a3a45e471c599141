"""Fits with awkward noise against posteriors found by weighting draws from the prior with SciPy's likelihoods."""

import bugs
import numpy as np
import pytest
from additive import NOISE, ROWS, smooth, stated
from helpers import assert_agree, assert_detected, bind, chain_mean, quietly, small_model, wrap, z_score
from scipy import stats
from scipy.special import expit, softmax
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.binding.simulate import simulate_prior
from porbnet_stan.priors import Gamma, HalfNormal, LogNormal
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.sampling.collapsed import correction
from porbnet_stan.sampling.collapsed.likelihoods import serial, surrogate, uneven

TABLE = ROWS.assign(
    t=[4.2, 1.0, 1.5, 4.0, 0.0, 7.0, 6.5, 8.0],
    weight=[1.0, 2.0, 0.5, 1.0, 3.0, 1.5, 0.7, 1.0],
    status=["none", "left", "right", "none", "right", "none", "left", "right"],
)
REAL = np.array([1.1, -0.7, -0.3, 0.9, 0.6, -0.4, -0.8, 0.5])
COUNTS = np.array([1, 0, 9, 0, 1, 1, 2, 0])
SERIAL = pn.AR1(time="t", by="k", timescale=LogNormal(median=1.5, sigma=0.5))
SLOPES = [Gamma(shape=6, rate=2), Gamma(shape=4, rate=2)]
WEIGHTS, N = TABLE.weight.to_numpy(), TABLE.n.to_numpy()


def bounded(distribution, y):
    sides = [TABLE.status == "left", TABLE.status == "right"]
    return np.select(sides, [distribution.logcdf(y), distribution.logsf(y)], distribution.logpdf(y)).sum(axis=1)


def correlated(y, f, noise_sd, noise_timescale):
    t, series = TABLE.t.to_numpy(), TABLE.k.to_numpy(str)
    correlation = np.exp(-np.abs(t[:, None] - t) / noise_timescale[..., None]) * (series[:, None] == series)
    covariance, residuals = (
        noise_sd[..., None] ** 2 * correlation / np.outer(WEIGHTS, WEIGHTS) ** 0.5,
        (y - f)[..., None],
    )
    return -0.5 * (
        np.linalg.slogdet(covariance)[1] + np.sum(residuals * np.linalg.solve(covariance, residuals), (1, 2))
    )


# Each case is a model, its y, and the log likelihood given y, f and the family's parameters.
CASES = {
    "serial, lone smooth": (
        small_model("matern32", family=pn.Gaussian(sd=NOISE, correlation=SERIAL, weights="weight")),
        REAL,
        correlated,
    ),
    "serial, several terms": (
        stated(
            {"s(u, by=k)": smooth(slope_sd=0.5), "(1 | h)": HalfNormal(sd=0.7)},
            pn.Gaussian(sd=Gamma(shape=10, rate=5), correlation=SERIAL, weights="weight"),
        ),
        2 * REAL,
        correlated,
    ),
    "censored student": (
        stated(
            {"s(u)": smooth()},
            pn.StudentT(sd=Gamma(shape=4, rate=6), df=Gamma(shape=3, rate=0.7), censored="status", weights="weight"),
        ),
        REAL,
        lambda y, f, noise_sd, df: bounded(stats.t(df, f, noise_sd / WEIGHTS**0.5), y),
    ),
    "censored log-normal": (
        small_model("lengthscale", family=pn.LogNormal(sd=Gamma(shape=4, rate=6), censored="status")),
        np.exp(REAL),
        lambda y, f, noise_sd: bounded(stats.lognorm(noise_sd, scale=np.exp(f)), y),
    ),
    "gamma, lone smooth": (
        small_model(
            "matern32", family=pn.Gamma(shape=LogNormal(median=0.6, sigma=0.5)), amplitude=Gamma(shape=8, rate=3)
        ),
        np.exp(1.5 * REAL),
        lambda y, f, shape: stats.gamma(shape, scale=np.exp(f) / shape).logpdf(y).sum(axis=1),
    ),
    "beta-binomial, slopes": (
        stated({"k": 2.0, "(1 + u | g)": SLOPES}, pn.BetaBinomial(trials="n", precision=LogNormal(median=8, sigma=1))),
        COUNTS,
        lambda y, f, precision: stats.betabinom(N, precision * expit(f), precision * expit(-f)).logpmf(y).sum(axis=1),
    ),
    "poisson, crossed groups": (
        stated({"s(u)": smooth(), "(1 | g)": HalfNormal(sd=1.5), "(1 | h)": HalfNormal(sd=1)}, pn.Poisson()),
        COUNTS // 2,
        lambda y, f: stats.poisson(np.exp(f)).logpmf(y).sum(axis=1),
    ),
}


def quantities(curves):
    """The family's parameters by name, and all that is compared."""
    own = curves.bound.family.hyperparameters.report(curves.draws.family)
    named = {name: np.log(each) for name, each in own.items()} | curves.counts()
    for term, draws in curves.terms:
        named |= {name: each for name, each in term.reported(draws).items() if name.startswith(("group", "amplitude"))}
    named |= {f"f{i}": each for i, each in enumerate(curves.f(curves.design.rows).T)}
    return own, named | {f"{name}^2": (each - 0.2) ** 2 for name, each in named.items()}


def z_scores(case, draws):
    model, y, log_likelihood = CASES[case]
    table = TABLE.assign(y=y)
    x, y_name = (None, None) if isinstance(model, pn.Additive) else ("u", "y")
    bound = bind(model, x, y_name, table)
    prior = Ensemble(bound, simulate_prior(bound, 15 * draws, np.random.default_rng(seeded(0))))
    own, exact = quantities(prior)
    weights = softmax(log_likelihood(y, prior.f(bound.design.rows), **{name: v[:, None] for name, v in own.items()}))
    assert 1 / np.sum(weights**2) > 100

    options = {"chains": 1, "cores": 1, "warmup": 150, "draws": draws, "seed": seeded(1), "progress": False}
    sampled = quantities(quietly(model.fit_design, bound.design, **options).ensemble)[1]
    return {
        name: z_score(chain_mean(sampled[name]), (mean := weights @ each, np.linalg.norm(weights * (each - mean))))
        for name, each in exact.items()
    }


@pytest.fixture(autouse=True)
def poor_surrogate(monkeypatch):
    """Any surrogate must give the exact posterior, and a good one would hide a wrong correction."""

    def shifted(right, *arguments):
        observations = right(*arguments)
        return observations._replace(response=observations.response + 0.6)

    wrap(monkeypatch, surrogate, "_surrogate", shifted)


DRAWS = 1500  # CI runs this many, which is enough to catch the bugs that are planted below.


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "draws", [pytest.param(DRAWS, marks=pytest.mark.slow), pytest.param(8000, marks=pytest.mark.calibration)]
)
def test_the_posterior_is_exact(case, draws):
    assert_agree(z_scores(case, draws))


@pytest.mark.parametrize("family", [pn.Binomial(), pn.Poisson()], ids=str)
def test_no_events_under_a_very_wide_prior_leave_its_lower_half(family):
    """The rows only bound f, far from where most of the posterior lies. The answer is by quadrature."""
    model = pn.Additive("y ~ 1", family=family, bias_mean=0.0, bias_sd=300.0)
    fit = quietly(model.fit, TABLE.assign(y=0), chains=1, cores=1, draws=600, seed=seeded(1), progress=False)
    sampled, f = chain_mean(fit.sample_function(TABLE[:1], scale="link").values.ravel()), np.linspace(-1800, 20, 20_000)
    costs = np.logaddexp(0, f) if isinstance(family, pn.Binomial) else np.exp(f)
    assert_agree({"f": z_score(sampled, (softmax(stats.norm(0, 300).logpdf(f) - len(TABLE) * costs) @ f, 0))})


def z_scores_of_flatter_steps(monkeypatch):
    """Every sweep ends in a step under the flatter surrogate. The answer, for a lone intercept, is by quadrature."""
    monkeypatch.setattr(correction, "_FLATTER_SHARE", 1.0)
    model = pn.Additive("y ~ 1", family=pn.Poisson(), bias_mean=0.0, bias_sd=3.0)
    fit = quietly(model.fit, TABLE.assign(y=COUNTS), chains=1, cores=1, draws=DRAWS, seed=seeded(1), progress=False)
    sampled, f = fit.sample_function(TABLE[:1], scale="link").values.ravel(), np.linspace(-5, 5, 2000)
    weights = softmax(stats.norm(0, 3).logpdf(f) + stats.poisson(np.exp(f[:, None])).logpmf(COUNTS).sum(axis=1))
    mean = weights @ f
    return {
        "f": z_score(chain_mean(sampled), (mean, 0)),
        "variance": z_score(chain_mean((sampled - mean) ** 2), (weights @ (f - mean) ** 2, 0)),
    }


def test_the_flatter_step_is_exact(monkeypatch):
    assert_agree(z_scores_of_flatter_steps(monkeypatch))


@pytest.mark.calibration
def test_a_flatter_step_judged_by_the_usual_ratio_is_detected(monkeypatch):
    def judged_unflattened(right, summands, flatter, *rest):
        wrong, usual = right(summands, flatter, *rest), flatter._replace(precision=4 * flatter.precision)
        wrong.log_ratios = right(summands, usual, *rest).log_ratios
        return wrong

    wrap(monkeypatch, correction, "Correction", judged_unflattened)
    assert_detected(z_scores_of_flatter_steps(monkeypatch))


def weaker_lag(right, likelihood, values):
    observations = right(likelihood, values)
    return observations._replace(lag=0.5 * observations.lag)


BUGS = bugs.BUGS | {
    "weaker lag": (serial.SerialNoise, "_observations", weaker_lag),
    "values at their bounds": (uneven, "draw_above", lambda right, bounds, *rest: bounds),
    "tails too light": (uneven, "log_tail", lambda right, bounds, df: right(2 * bounds, df)),
    "surrogate half corrected": (correction.Correction, "log_ratios", lambda right, *rest: right(*rest) / 2),
    "smooth's moves left uncorrected": (correction.Correction, "accepts", lambda right, *rest: True),
}


@pytest.mark.calibration
@pytest.mark.parametrize(
    ("case", "bug"),
    [
        ("serial, lone smooth", "weaker lag"),
        ("serial, several terms", "weaker lag"),
        ("censored student", "values at their bounds"),
        ("censored log-normal", "tails too light"),
        ("gamma, lone smooth", "surrogate half corrected"),
        ("gamma, lone smooth", "smooth's moves left uncorrected"),
        ("beta-binomial, slopes", "surrogate half corrected"),
        ("poisson, crossed groups", "surrogate half corrected"),
    ],
)
def test_a_wrong_move_is_detected(case, bug, monkeypatch):
    wrap(monkeypatch, *BUGS[bug])
    assert_detected(z_scores(case, DRAWS))
