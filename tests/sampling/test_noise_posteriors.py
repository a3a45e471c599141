"""Fits with awkward noise against posteriors found by weighting draws from the prior with SciPy's likelihoods."""

import bugs
import numpy as np
import pytest
from additive import NOISE, ROWS, smooth, stated
from helpers import assert_agree, assert_detected, bind, chain_mean, quietly, small_model, wrap, z_score
from scipy import stats
from scipy.special import expit, log_wright_bessel, softmax
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.binding.simulate import simulate_prior
from porbnet_stan.families import hurdle, ordinal, tweedie, weibull, zeros
from porbnet_stan.priors import Gamma, HalfNormal, LogNormal, Normal
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.sampling.collapsed import correction, elimination, modelled, smooth_moves, surrogate
from porbnet_stan.sampling.collapsed.likelihoods import coupled, serial, uneven

TABLE = ROWS.assign(
    t=[4.2, 1.0, 1.5, 4.0, 0.0, 7.0, 6.5, 8.0],
    weight=[1.0, 2.0, 0.5, 1.0, 3.0, 1.5, 0.7, 1.0],
    error=[0.1, 0.9, 0.0, 0.4, 1.2, 0.3, 0.0, 0.5],
    status=["none", "left", "right", "none", "right", "none", "left", "right"],
)
REAL = np.array([1.1, -0.7, -0.3, 0.9, 0.6, -0.4, -0.8, 0.5])
COUNTS = np.array([1, 0, 9, 0, 1, 1, 2, 0])
AMOUNTS = np.array([2.9, 0.5, 2.1, 0.0, 1.7, 0.0, 0.3, 0.8])
SERIAL = pn.AR1(time="t", by="k", timescale=LogNormal(median=1.5, sigma=0.5))
SLOW_SERIAL = pn.AR1(time="t", by="k", timescale=LogNormal(median=4, sigma=1))
SLOPES = [Gamma(shape=6, rate=2), Gamma(shape=4, rate=2)]
WEIGHTS, N = TABLE.weight.to_numpy(), TABLE.n.to_numpy()


def bounded(distribution, y):
    sides = [TABLE.status == "left", TABLE.status == "right"]
    return np.select(sides, [distribution.logcdf(y), distribution.logsf(y)], distribution.logpdf(y)).sum(axis=1)


def correlated(y, f, noise_sd, noise_timescale):
    t, series = TABLE.t.to_numpy(), TABLE.k.to_numpy(str)
    correlation = np.exp(-np.abs(t[:, None] - t) / noise_timescale[..., None]) * (series[:, None] == series)
    sd, residuals = noise_sd / WEIGHTS**0.5, (y - f)[..., None]
    covariance = sd[:, :, None] * sd[:, None] * correlation
    return -0.5 * (
        np.linalg.slogdet(covariance)[1] + np.sum(residuals * np.linalg.solve(covariance, residuals), (1, 2))
    )


def inflated(y, counts, probability):
    return np.log(probability * (y == 0) + (1 - probability) * counts.pmf(y)).sum(axis=1)


def over_a_hurdle(y, counts, probability):
    return np.log(np.where(y == 0, probability, (1 - probability) * counts.pmf(y) / counts.sf(0))).sum(axis=1)


def censored_over_a_hurdle(y, f, noise_sd, probability):
    sizes, sides = stats.lognorm(noise_sd, scale=np.exp(f)), [y == 0, TABLE.status == "left", TABLE.status == "right"]
    own = np.select(sides, [0, sizes.cdf(y), sizes.sf(y)], sizes.pdf(y))
    return np.log(probability * (sides[0] | sides[1].to_numpy()) + (1 - probability) * own).sum(axis=1)


def compound(y, f, power, dispersion):
    rate, shape = np.exp((2 - power) * f) / dispersion / (2 - power), (2 - power) / (power - 1)
    sizes, rows = y / (dispersion * (power - 1) * np.exp((power - 1) * f)), y > 0
    series = log_wright_bessel(shape, 0, (rate * sizes**shape)[:, rows]) - np.log(y[rows])
    return series.sum(axis=1) - np.sum(rate + sizes, axis=1)


def rated(y, f, gap_1, gap_2):
    edges = np.hstack([gap_1 - np.inf, 0 * gap_1, gap_1, gap_1 + gap_2, gap_1 + np.inf])
    return np.log(expit(edges[:, y + 1] - f) - expit(edges[:, y] - f)).sum(axis=1)


def formula(priors, bias_mean=-0.3, bias_sd=0.5):
    return pn.Formula("~ " + " + ".join(priors), priors=priors, bias_mean=bias_mean, bias_sd=bias_sd)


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
    "serial, a trend and a season": (
        stated(
            {"s(u)": smooth(slope_sd=0.5), "s(t, period=3)": smooth(3), "k": 7.0},
            pn.Gaussian(sd=Gamma(shape=10, rate=6), correlation=SERIAL, weights="weight"),
        ),
        1.5 * REAL + 8 * (TABLE.k == "q").to_numpy(),
        correlated,
    ),
    "serial and varying": (
        small_model(
            "lengthscale",
            family=pn.Gaussian(
                sd=Gamma(shape=20, rate=10),
                varying=True,
                varying_sd=Gamma(shape=6, rate=12),
                correlation=pn.AR1(time="t", by="k", timescale=LogNormal(median=4, sigma=0.3)),
                weights="weight",
            ),
        ),
        np.array([2.1, 1.7, 1.3, 2.9, 1.6, -2.4, -2.8, -1.5]),
        lambda y, f, varying_sd, **noise: correlated(y, f, **noise),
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
    "smooth and groups in the sd": (
        stated(
            {"(1 | h)": HalfNormal(sd=0.5)},
            pn.Gaussian(sd=formula({"s(u)": smooth(learned=True), "(1 | g)": HalfNormal(sd=1)}), known_sd="error"),
        ),
        REAL * np.exp(2 * TABLE.w.to_numpy() - 1),
        lambda y, f, noise_sd: stats.norm(f, np.hypot(noise_sd, TABLE.error.to_numpy())).logpdf(y).sum(axis=1),
    ),
    "censored student, sd by level": (
        stated(
            {"v": 0.1},
            pn.StudentT(sd=formula({"k": 0.8}), df=Gamma(shape=3, rate=0.7), censored="status", weights="weight"),
        ),
        REAL,
        lambda y, f, noise_sd, df: bounded(stats.t(df, f, noise_sd / WEIGHTS**0.5), y),
    ),
    "serial, groups in the sd": (
        stated(
            {"v": 0.1},
            pn.Gaussian(
                sd=formula({"(1 | h)": 0.8, "(1 | k)": 0.2}, bias_sd=0.2),
                correlation=SLOW_SERIAL,
                weights="weight",
            ),
        ),
        REAL,
        correlated,
    ),
    "smooth shape": (
        stated({"k": 0.5}, pn.Gamma(shape=formula({"s(v)": smooth(9)}, bias_mean=0.5))),
        np.exp(1.5 * REAL),
        lambda y, f, shape: stats.gamma(shape, scale=np.exp(f) / shape).logpdf(y).sum(axis=1),
    ),
    "inflated negative binomial": (
        small_model(
            "matern32",
            family=pn.ZeroInflated(pn.NegativeBinomial(exposure="n", dispersion=LogNormal(median=2, sigma=1))),
        ),
        COUNTS,
        lambda y, f, dispersion, probability: inflated(
            y, stats.nbinom(dispersion, dispersion / (dispersion + N * np.exp(f))), probability
        ),
    ),
    "inflated, smooth probability": (
        stated({"s(u)": smooth()}, pn.ZeroInflated(pn.Binomial(trials="n"), probability=formula({"s(v)": smooth(9)}))),
        COUNTS,
        lambda y, f, probability: inflated(y, stats.binom(N, expit(f)), probability),
    ),
    "hurdle of counts": (
        small_model("lengthscale", family=pn.Hurdle(pn.Poisson(), probability=Gamma(shape=2, rate=3))),
        COUNTS // 2 + COUNTS % 2,
        lambda y, f, probability: over_a_hurdle(y, stats.poisson(np.exp(f)), probability),
    ),
    "censored hurdle": (
        small_model("lengthscale", family=pn.Hurdle(pn.LogNormal(sd=Gamma(shape=4, rate=6), censored="status"))),
        AMOUNTS,
        censored_over_a_hurdle,
    ),
    "tweedie": (
        small_model(
            "lengthscale", family=pn.Tweedie(power=Normal(mean=1.5, sd=0.15), dispersion=LogNormal(median=1, sigma=0.5))
        ),
        AMOUNTS,
        compound,
    ),
    "ordinal, no lowest": (
        small_model("lengthscale", family=pn.Ordinal(gap=Gamma(shape=2, rate=2), categories=range(4)), bias_sd=1.5),
        np.array([3, 1, 1, 2, 3, 1, 2, 2]),
        rated,
    ),
    "censored weibull": (
        small_model("matern32", family=pn.Weibull(shape=LogNormal(median=1.5, sigma=0.5), censored="status")),
        np.exp(REAL),
        lambda y, f, shape: bounded(stats.weibull_min(shape, scale=np.exp(f)), y),
    ),
}


def quantities(curves):
    """The family's parameters by name, with the shape (draws, 1) or (draws, rows), and all that is compared."""
    bound, rows = curves.bound, curves.design.rows
    constant = bound.family.hyperparameters.report(curves.draws.family)
    own, named = {name: each[:, None] for name, each in constant.items()}, {n: np.log(v) for n, v in constant.items()}
    named |= curves.counts()
    if bound.family.variation:
        own["noise_sd"] = curves.noise_sd(rows.x)
        named |= {f"log sd at row {i}": each for i, each in enumerate(np.log(own["noise_sd"].T))}
    for option in bound.predictors:
        for term, draws in curves.for_parameter(option).terms:
            scales = {n: each for n, each in term.reported(draws).items() if n.startswith(("group", "amplitude"))}
            scales |= {n: np.log(each) for n, each in term.reported(draws).items() if n.startswith("lengthscale")}
            named |= {f"{option} {name}": each for name, each in scales.items()}
        f = curves.for_parameter(option).f(rows)
        named |= {f"{option} at row {i}": each for i, each in enumerate(f.T)}
        own |= {bound.family.modelled[option].name: bound.predictors[option].link.inverse(f)} if option else {}
    return own, named | {f"{name}^2": (each - 0.2) ** 2 for name, each in named.items()}


def z_scores(case, draws):
    model, y, log_likelihood = CASES[case]
    table = TABLE.assign(y=y)
    x, y_name = (None, None) if isinstance(model, pn.Additive) else ("u", "y")
    bound = bind(model, x, y_name, table)
    prior = Ensemble(bound, simulate_prior(bound, 15 * draws, np.random.default_rng(seeded(0))))
    own, exact = quantities(prior)
    with np.errstate(divide="ignore"):
        weights = softmax(log_likelihood(y, prior.f(bound.design.rows), **own))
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

    wrap(monkeypatch, surrogate.Expansion, "surrogate", shifted)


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


def weaker_lag(right, *arguments):
    observations = right(*arguments)
    return observations._replace(lag=0.5 * observations.lag)


def nothing_held(right, likelihood, *rest):
    return likelihood.y, right(likelihood, *rest)[1]


def taken_as_independent(right, *arguments):
    residuals = right(*arguments)
    return residuals._replace(correlations=0 * residuals.correlations)


def narrower_effects(right, factor, projection, white):
    return right(factor, projection, 0.6 * white)


def expanded_where_it_stands(right, parameter, own, *rest):
    return right(parameter, own._replace(latent=own.latent | {"f": parameter.summands.f(own)}), *rest)


def no_zeros_among_the_counts(right, own, of_other, has_zero):
    return right(own, np.where(has_zero, -np.inf, of_other), has_zero)


def no_zeros_below_a_bound(right, own, y, side):
    return np.log1p(-own.probability) + own.other.log_tail(y, side)


BUGS = bugs.BUGS | {
    "half the units": (smooth_moves, "move_points", bugs.scaled_births(0.5)),
    "spread of the effects": (elimination.EffectsFactor, "colour", narrower_effects),
    "surrogate that follows the state": (modelled.ModelledParameter, "expand", expanded_where_it_stands),
    "weaker lag": (serial.SerialNoise, "_observations", weaker_lag),
    "timescale blind to the other terms": (serial.SerialNoise, "_freed", nothing_held),
    "variation blind to the correlation": (serial.SerialNoise, "_residuals", taken_as_independent),
    "values at their bounds": (uneven, "draw_above", lambda right, bounds, *rest: bounds),
    "tails too light": (uneven, "log_tail", lambda right, bounds, df: right(2 * bounds, df)),
    "surrogate half corrected": (correction.Correction, "log_ratios", lambda right, *rest: right(*rest) / 2),
    "smooth's moves left uncorrected": (correction.Correction, "accepts", lambda right, *rest: True),
    "tilted ridge": (coupled.Ridge, "_log_density", lambda right, ridge, place: right(ridge, place) + place[-1] / 2),
    "drift left in the bias": (coupled.Ridge, "_bias", lambda right, ridge, position, values: position[0]),
    "no zeros among the counts": (zeros.WithZeros, "_mix", no_zeros_among_the_counts),
    "counts not truncated": (
        hurdle.PositiveCounts,
        "log_density",
        lambda right, own, y: right(own, y) + np.log(own._mass),
    ),
    "no zeros below a bound": (hurdle.AmountsWithZeros, "log_tail", no_zeros_below_a_bound),
    "series too flat": (tweedie, "log_wright", lambda right, a, log_x: right(a, log_x - 0.5)),
    "ratings too sharp": (ordinal.Ratings, "log_density", lambda right, *rest: 1.5 * right(*rest)),
    "bounds taken as times": (weibull.WeibullTimes, "log_tail", lambda right, own, y, side: own.log_density(y)),
}


@pytest.mark.calibration
@pytest.mark.parametrize(
    ("case", "bug"),
    [
        ("serial, lone smooth", "weaker lag"),
        ("serial, several terms", "weaker lag"),
        ("serial, a trend and a season", "timescale blind to the other terms"),
        ("serial and varying", "variation blind to the correlation"),
        ("censored student", "values at their bounds"),
        ("censored log-normal", "tails too light"),
        ("gamma, lone smooth", "surrogate half corrected"),
        ("gamma, lone smooth", "smooth's moves left uncorrected"),
        ("beta-binomial, slopes", "surrogate half corrected"),
        ("poisson, crossed groups", "surrogate half corrected"),
        ("smooth and groups in the sd", "half the units"),
        ("smooth and groups in the sd", "spread of the effects"),
        ("smooth and groups in the sd", "surrogate that follows the state"),
        ("censored student, sd by level", "tails too light"),
        ("serial, groups in the sd", "weaker lag"),
        ("smooth shape", "smooth's moves left uncorrected"),
        ("inflated negative binomial", "tilted ridge"),
        ("inflated, smooth probability", "no zeros among the counts"),
        ("hurdle of counts", "counts not truncated"),
        ("censored hurdle", "no zeros below a bound"),
        ("tweedie", "series too flat"),
        ("ordinal, no lowest", "ratings too sharp"),
        ("ordinal, no lowest", "drift left in the bias"),
        ("censored weibull", "bounds taken as times"),
    ],
)
def test_a_wrong_move_is_detected(case, bug, monkeypatch):
    wrap(monkeypatch, *BUGS[bug])
    assert_detected(z_scores(case, DRAWS))
