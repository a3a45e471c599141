"""The distributions with zeros, of ratings and of times, against SciPy's and against their own definitions."""

import numpy as np
import pytest
from helpers import assert_agree, assert_close, independent_mean, z_score
from scipy import integrate, special, stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.numerics.wright import log_wright

F = np.array([[-1.5, 0.2, 1.0, 2.0]])
VALUES = {"probability": 0.3, "dispersion": 1.7, "shape": 2.5, "precision": 6.0, "noise_sd": 0.6, "power": 1.4}
VALUES |= {"gap_1": 0.7, "gap_2": 1.5}
KNOWN = {"exposure": np.array([1.0, 2.0, 0.5, 3.0]), "trials": np.array([3.0, 8.0, 2.0, 20.0])}
MEANS, RATINGS = KNOWN["exposure"] * np.exp(F), pn.Ordinal(categories=[-2, -1, 0, 3])
COUNTS = {
    pn.Poisson(): stats.poisson(MEANS),
    pn.NegativeBinomial(): stats.nbinom(1.7, 1.7 / (1.7 + MEANS)),
    pn.Binomial(trials="n"): stats.binom(KNOWN["trials"], special.expit(F)),
    pn.BetaBinomial(trials="n"): stats.betabinom(KNOWN["trials"], 6 * special.expit(F), 6 * special.expit(-F)),
}
AMOUNTS = {
    pn.Gamma(): stats.gamma(2.5, scale=np.exp(F) / 2.5),
    pn.LogNormal(): stats.lognorm(0.6, scale=np.exp(F)),
    pn.Weibull(): stats.weibull_min(2.5, scale=np.exp(F)),
    pn.Beta(): stats.beta(6 * special.expit(F), 6 * special.expit(-F)),
}
# Each family with a value of y for every row.
CASES = {pn.ZeroInflated(each): [0, 3, 0, 9] for each in COUNTS}
CASES |= {pn.Hurdle(each): [1, 3, 0, 9] for each in [*COUNTS][:2]} | {pn.Hurdle(e): [0.2, 0, 0.9, 0.5] for e in AMOUNTS}
CASES |= {pn.Tweedie(): [0, 0.4, 3.0, 12.0], pn.Weibull(): [0.1, 0.4, 3.0, 12.0], RATINGS: [-2, 3, 0, -1]}
each_case = pytest.mark.parametrize("family", CASES, ids=lambda each: f"{type(each).__name__} {[*CASES].index(each)}")


def at(family, f=F, **changes):
    values = {name: np.full((len(f), 1), value) for name, value in (VALUES | changes).items()}
    return family.distribution(f, values, KNOWN)


@pytest.mark.parametrize("inner", [*COUNTS, *AMOUNTS], ids=lambda each: type(each).__name__)
def test_the_families_with_zeros_are_their_definitions(inner):
    own = (COUNTS | AMOUNTS)[inner]
    if "ZeroInflated" in inner.wrappers:
        y = np.array([0.0, 3, 0, 9])
        assert_close(np.exp(at(pn.ZeroInflated(inner)).log_density(y)), 0.3 * (y == 0) + 0.7 * own.pmf(y))
        assert_close(at(pn.ZeroInflated(inner)).cdf(y), 0.3 + 0.7 * own.cdf(y))
    if "Hurdle" in inner.wrappers:
        y = np.array(CASES[pn.Hurdle(inner)], float)
        density = (own.pmf if inner.discrete else own.pdf)(y) / own.sf(0)
        assert_close(np.exp(at(pn.Hurdle(inner)).log_density(y)), np.where(y == 0, 0.3, 0.7 * density))
        assert_close(at(pn.Hurdle(inner)).cdf(y), 1 - 0.7 * own.sf(y) / own.sf(0))


@each_case
def test_draws_have_the_distributions_moments_and_levels(family):
    y, own = np.array(CASES[family], float), at(family)
    draws = at(family, F.repeat(40_000, axis=0)).sample(np.random.default_rng(seeded(0)))
    (mean, variance), (low, high) = own.moments(), own.levels(y)
    scores = [
        *z_score(independent_mean(draws), (mean[0], 0)),
        *z_score(independent_mean((draws - mean) ** 2), (variance[0], 0)),
    ]
    for hits, level in ((draws < y, low[0]), (draws <= y, high[0])):
        scores += [*(hits.mean(axis=0) - level) / np.sqrt((level * (1 - level) + 1e-4) / len(draws))]
    assert_agree(dict(enumerate(scores)))


@each_case
@pytest.mark.parametrize("sides", [None, [1, 0, -1, -1]], ids=["exact", "censored"])
def test_derivatives_agree_with_differences(family, sides):
    y, takes_sides = np.array(CASES[family], float), "censored" in getattr(family, "inner", family).options
    known = KNOWN | ({"censored": np.array(sides)} if sides and takes_sides else {})
    below, here, above = (family.log_likelihood(at(family, F + step), y, known) for step in (-1e-4, 0, 1e-4))
    slope, curvature, _ = family.derivatives(at(family), y, known)
    assert_close(slope, (above - below) / 2e-4, atol=1e-5)
    assert_close(curvature, (2 * here - below - above) / 1e-8, atol=1e-4)


@pytest.mark.parametrize("a", [0.01, 0.3, 1.0, 4.0, 99.0])
def test_the_series_is_scipys_and_holds_where_that_overflows(a):
    peaks = np.array([1e-8, 0.3, 2, 30, 300, 5000])
    log_x, j = (1 + a) * np.log(peaks) + a * np.log(a), np.arange(1, 8000)[:, None]
    every_term = special.logsumexp(j * log_x - special.gammaln(j + 1) - special.gammaln(a * j), axis=0)
    assert_close(log_wright(a, log_x), every_term, rtol=1e-11)
    if a < 10:
        assert_close(log_wright(a, log_x), special.log_wright_bessel(a, 0, np.exp(log_x)), rtol=1e-8)


@pytest.mark.parametrize(("power", "dispersion"), [(1.1, 1.0), (1.5, 0.002), (1.6, 3.0), (1.98, 0.3)])
def test_tweedies_density_integrates_to_its_distribution_function(power, dispersion):
    own = at(pn.Tweedie(), power=power, dispersion=dispersion)[:, 1:2]
    logs = np.linspace(-40, 1, 40_001)
    densities = np.exp(own[:, np.zeros(len(logs), int)].log_density(np.exp(logs))[0] + logs)
    lump = np.exp(own.log_density(np.zeros(1)))
    assert_close(own.cdf(np.exp(logs[-1:])), lump + integrate.simpson(densities, x=logs), atol=1e-6)


def test_far_tails_keep_their_digits():
    far, ones = np.array([[-600.0, -60, 60, 600]]), np.ones(4)
    assert_close(
        at(RATINGS, far).log_density(np.array([3, 0, -1, -2])),
        [[-602.2, -60.7 + np.log(1 - np.exp(-1.5)), -60 + np.log(np.expm1(0.7)), -600]],
    )
    times = at(pn.Weibull(), np.array([[-4.0, 0, 20, 400]]))
    assert_close(times.log_tail(ones, np.array([1, -1, -1, -1])), [[-np.exp(10), np.log(1 - np.exp(-1)), -50, -1000]])
    # As the mean vanishes, the odds of a 2 to a 1 are half of it, times 1 + 1 / dispersion.
    for inner, factor in ((pn.Poisson(), 1), (pn.NegativeBinomial(), 1 + 1 / 1.7)):
        rare = at(pn.Hurdle(inner), np.full((1, 4), -60.0))
        assert_close(rare.log_density(2 * ones)[0], np.log(0.7 * factor * KNOWN["exposure"] / 2) - 60)
        assert_close(rare.moments()[0], 0.7)
