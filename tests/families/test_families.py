"""Each family as a user meets it: what it recovers, what it predicts and what it refuses."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_agree,
    assert_close,
    assert_recovered,
    assert_same_table,
    flat,
    independent_mean,
    posterior_of,
    present,
    quick_fit,
    z_score,
)
from scipy import stats
from scipy.special import expit
from seeds import seeded

import porbnet_stan as pn

GRID = np.linspace(0.02, 0.98, 49)


def curve(x):
    return np.sin(7 * x)


def noise_sd(x):
    return 0.05 * np.exp(2.5 * x)


def simulate(rows=300):
    rng = np.random.default_rng(seeded(0))
    x = rng.random(rows)
    n, pop, se = rng.integers(1, 15, rows), rng.uniform(1, 6, rows), rng.uniform(0.05, 0.6, rows)
    return pd.DataFrame({"x": x, "n": n, "pop": pop, "se": se}).assign(
        even=rng.normal(curve(x), 0.2),
        uneven=rng.normal(curve(x), noise_sd(x)),
        measured=rng.normal(curve(x), np.hypot(se, 0.2)),
        heavy=curve(x) + 0.2 * rng.standard_t(3, rows),
        successes=rng.binomial(n, expit(curve(x))),
        events=rng.negative_binomial(4, 4 / (4 + pop * np.exp(curve(x)))),
        averages=rng.normal(curve(x), 0.5 / np.sqrt(n)),
        skewed=rng.lognormal(curve(x), 0.4),
        sizes=rng.gamma(5, np.exp(curve(x)) / 5),
        shares=(shares := rng.beta(12 * expit(curve(x)), 12 * expit(-curve(x)))),
        clumped=rng.binomial(40, shares),
        arrivals=rng.poisson(pop * np.exp(curve(x))),
    )


TABLE = simulate()
FAMILIES = {
    "uneven": pn.Gaussian(varying=True),
    "measured": pn.Gaussian(known_sd="se"),
    "heavy": pn.StudentT(),
    "successes": pn.Binomial(trials="n"),
    "events": pn.NegativeBinomial(exposure="pop"),
    "averages": pn.Gaussian(weights="n"),
    "skewed": pn.LogNormal(),
    "sizes": pn.Gamma(),
    "shares": pn.Beta(),
    "clumped": pn.BetaBinomial(trials=40),
    "arrivals": pn.Poisson(exposure="pop"),
}


def fit_to(y, family, table=TABLE):
    return quick_fit(pn.PoRBNet(family=family), "x", y, data=table, warmup=100, draws=100)


@pytest.fixture(scope="module")
def fits():
    return {y: fit_to(y, family) for y, family in FAMILIES.items()}


def in_scipy(fit, rows):
    """The distribution of y at each draw and row, from the public draws."""
    mean, posterior = flat(fit.sample_function(rows)), fit.to_arviz(["posterior"])["posterior"]
    own = {name: each.values.reshape(-1, 1) for name, each in posterior.data_vars.items() if each.ndim == 2}
    match fit.model.family:
        case pn.Poisson():
            return stats.poisson(rows["pop"].to_numpy() * mean)
        case pn.LogNormal():
            return stats.lognorm(own["noise_sd"], scale=mean)
        case pn.Gamma():
            return stats.gamma(own["shape"], scale=mean / own["shape"])
        case pn.Beta():
            return stats.beta(mean * own["precision"], (1 - mean) * own["precision"])
        case pn.BetaBinomial():
            return stats.betabinom(40, mean * own["precision"], (1 - mean) * own["precision"])
        case pn.Gaussian(weights="n"):
            return stats.norm(mean, own["noise_sd"] / np.sqrt(rows.n.to_numpy()))
        case pn.Binomial():
            return stats.binom(rows.n, mean)
        case pn.NegativeBinomial():
            size = own["dispersion"]
            return stats.nbinom(size, size / (size + rows["pop"].to_numpy() * mean))
        case pn.StudentT():
            return stats.t(own["df"], mean, flat(fit.sample_noise_sd(rows)))
    known = rows.se.to_numpy() if fit.model.family.known_sd else 0
    return stats.norm(mean, np.hypot(flat(fit.sample_noise_sd(rows)), known))


@pytest.mark.parametrize("y", FAMILIES)
def test_the_curve_and_the_familys_own_parameter_are_recovered(fits, y):
    assert_recovered(fits[y].sample_function(GRID[::3], scale="link"), curve(GRID[::3]), widest=0.15)
    truths = {"measured": ("noise_sd", 0.2), "heavy": ("df", 3), "events": ("dispersion", 4)}
    truths |= {"averages": ("noise_sd", 0.5), "skewed": ("noise_sd", 0.4), "sizes": ("shape", 5)}
    truths |= {"shares": ("precision", 12), "clumped": ("precision", 12)}
    if y in truths:
        name, truth = truths[y]
        assert_recovered(np.log(posterior_of(fits[y], name)), np.log(truth), widest=0.4)


@pytest.mark.parametrize("y", FAMILIES)
def test_log_likelihoods_are_those_of_the_family_itself(fits, y):
    exact, groups = in_scipy(fits[y], TABLE), fits[y].to_arviz()
    expected = (exact.logpmf if hasattr(exact.dist, "pmf") else exact.logpdf)(TABLE[y].to_numpy())
    assert_close(groups["log_likelihood"]["y"].values.reshape(expected.shape), expected, atol=1e-8)
    totals = groups["sample_stats"]["total_log_likelihood"].values.ravel()
    assert_close(totals, expected.sum(axis=1), atol=1e-4)
    assert_close(fits[y].log_predictive_density(TABLE, y), np.log(np.exp(expected).mean(axis=0)))


@pytest.mark.parametrize("y", FAMILIES)
def test_observations_are_predicted_from_the_mixture_over_draws(fits, y):
    rows = TABLE[:6]
    table, exact = fits[y].predict(rows, kind="observation", level=0.8), in_scipy(fits[y], rows)
    for end, tail in (("lower", 0.1), ("upper", 0.9)):
        if hasattr(exact.dist, "pmf"):
            assert np.all(exact.cdf(table[end] - 1).mean(0) < tail)
            assert np.all(exact.cdf(table[end]).mean(0) >= tail)
        else:
            assert_close(exact.cdf(table[end]).mean(0), tail, atol=1e-6)
    assert_close(table["mean"], exact.mean().mean(0))
    assert_close(table["sd"] ** 2, exact.mean().var(0) + exact.var().mean(0))
    below = flat(fits[y].sample_observations(rows, seed=seeded(1))) <= table["mean"].to_numpy()
    assert_agree(dict(enumerate(z_score(independent_mean(below), (exact.cdf(table["mean"]).mean(0), 0)))))


@pytest.mark.parametrize(("y", "inverse_link"), [("successes", expit), ("events", np.exp), ("heavy", np.positive)])
def test_the_response_scale_is_the_inverse_link_of_each_draw(fits, y, inverse_link):
    response = inverse_link(fits[y].sample_function(GRID, scale="link"))
    assert_close(fits[y].sample_function(GRID), response)
    assert_close(fits[y].predict(GRID)["mean"], flat(response).mean(0))


def test_a_varying_noise_is_recovered_and_plotted(fits):
    assert_recovered(np.log(fits["uneven"].sample_noise_sd(GRID[::3])), np.log(noise_sd(GRID[::3])), widest=0.2)
    panel = fits["uneven"].plot().axes[2]
    x, median = panel.lines[0].get_data()
    assert_close(median, np.median(flat(fits["uneven"].sample_noise_sd(x)), axis=0))
    assert (panel.get_ylabel(), len(panel.collections)) == ("noise sd", 1)
    plt.close("all")


@pytest.mark.slow
def test_letting_a_constant_noise_vary_costs_little():
    constant, varying = (fit_to("even", pn.Gaussian(varying=each)) for each in (False, True))
    new = simulate(3000).query("0.02 < x < 0.98")
    assert (
        present(constant.log_predictive_density(new, "even") - varying.log_predictive_density(new, "even"))
    ).mean() < 0.01
    assert "family=" not in str(constant.diagnose())


def test_residuals_that_grow_call_for_a_varying_noise():
    table = simulate(1500)  # in so many rows, no chance pattern is large enough to report
    assert "family=Gaussian(sd='~ s(x)')" in str(fit_to("uneven", pn.Gaussian(), table).diagnose())
    assert "family=" not in str(fit_to("uneven", FAMILIES["uneven"], table).diagnose())


@pytest.mark.slow
def test_gross_outliers_hardly_move_a_student_fit_and_are_noticed_by_a_gaussian_one():
    rng, spoiled = np.random.default_rng(seeded(1)), TABLE.copy()
    spoiled.loc[::20, "even"] += rng.choice([-1, 1], 15) * rng.uniform(3, 10, 15)

    def error(fit):
        return np.sqrt(np.mean((present(fit.predict(GRID))["mean"] - curve(GRID)) ** 2))

    clean, gaussian = error(fit_to("even", pn.StudentT())), fit_to("even", pn.Gaussian(), spoiled)
    assert error(fit_to("even", pn.StudentT(), spoiled)) < 1.5 * clean < error(gaussian)
    assert "family=StudentT()" in str(gaussian.diagnose())


@pytest.mark.slow
def test_known_errors_can_be_all_of_the_noise():
    fit = fit_to("measured", pn.Gaussian(sd=0, known_sd="se"))
    band, function = fit.predict(TABLE[:5], kind="observation"), fit.predict(TABLE[:5])
    assert_close(band["sd"], np.hypot(function["sd"], TABLE.se[:5]))
    assert "noise_sd" not in fit.summary().index


@pytest.mark.parametrize("y", ["successes", "events"])
def test_counts_are_plotted_as_rates(fits, y):
    top = fits[y].plot().axes[0]
    size = {"successes": "n", "events": "pop"}[y]
    assert_close(top.lines[-1].get_ydata(), TABLE[y] / TABLE[size])
    assert top.get_ylabel() == f"{y} / {size}"
    plt.close("all")


def test_a_binary_response_may_be_booleans():
    model, truth = pn.PoRBNet(family=pn.Binomial()), TABLE.even > 0
    fits = [quick_fit(model, TABLE.x, y) for y in (truth, truth.astype(int))]
    assert_same_table(*(fit.predict(GRID) for fit in fits))


@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        (pn.Binomial(), {"y": [0, 1, 2, 1]}, "y has 1 too large.*trials="),
        (pn.Binomial(trials="n"), {"y": [0, 0.5, 1, 1]}, "1 fractional.*not their share"),
        (pn.Binomial(trials="n"), {"n": [3, 0, 3, 3]}, "1 too large.*row 1"),
        (pn.Binomial(trials="N"), {}, "no column 'N' for trials="),
        (pn.NegativeBinomial(), {"y": [0, -1, 2, 1]}, "1 negative.*counts"),
        (pn.NegativeBinomial(exposure="n"), {"n": [1, 0, -1, 2]}, "'n'.* 1 negative"),
        (pn.Gaussian(known_sd="n"), {"n": [1, -1, 1, 1]}, "'n'.* 1 negative"),
        (pn.Gaussian(known_sd="n", sd=0), {"n": [1, 0, 1, 1]}, "'n'.* 1 zero"),
        (pn.Gaussian(known_sd="n"), {"n": [1, None, 1, 1]}, "'n'.* 1 missing"),
        (pn.Gamma(), {}, "2 zero values, the first in row 0.*NegativeBinomial"),
        (pn.LogNormal(), {"y": [1, -1, 2, 1]}, "1 negative value, the first in row 1.*Gaussian"),
        (pn.Beta(), {"y": [0.2, 1, 0.4, 0.3]}, "1 extreme.*row 1.*BetaBinomial"),
        (pn.Beta(), {"y": [20, 10, 40, 30]}, "4 out of range.*percentages"),
        (pn.BetaBinomial(trials="n"), {"y": [0, 4, 1, 1]}, "1 too large"),
        (pn.Poisson(), {"y": [0, 1.5, 1, 1]}, "1 fractional.*exposure="),
        (pn.StudentT(weights="n"), {"n": [1, 0, 1, 1]}, "'n'.* 1 zero or negative"),
        (pn.Gaussian(censored="n"), {"n": [1, 0, 1, 1]}, "'n'.* 4 unknown.*Surv"),
        (pn.Gaussian(censored="n"), {"n": ["none", "left", "interval", "none"]}, "1 unknown value, the first in row 2"),
        (pn.Gaussian(correlation=pn.AR1(time="n")), {"n": [1, 5, 2, 5]}, "Rows 1 and 3 .* same time.*by="),
        (pn.Gaussian(correlation=pn.AR1(time="n", by="x")), {}, "No series of by='x' has two rows"),
    ],
)
def test_values_outside_the_familys_range_are_named(no_stan, family, changes, message):
    table = pd.DataFrame({"x": [1, 2, 3, 4], "y": [0, 1, 0, 1], "n": [3, 3, 3, 3]} | changes)
    with pytest.raises(ValueError, match=message):
        pn.PoRBNet(family=family).fit("x", "y", data=table)


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [(pn.Gaussian, "varying", "yes"), (pn.Gaussian, "varying_sd", 1.0), (pn.Gaussian, "known_sd", [0.1, 0.2]),
     (pn.Gaussian, "sd", 0), (pn.StudentT, "df", 0), (pn.StudentT, "df", pn.priors.HalfNormal(sd=0.1)),
     (pn.Binomial, "trials", 2.5), (pn.Binomial, "trials", 0), (pn.NegativeBinomial, "exposure", 2.0),
     (pn.NegativeBinomial, "dispersion", -1), (pn.Gamma, "shape", 0), (pn.Beta, "precision", "high"),
     (pn.Gaussian, "correlation", 0.8), (pn.Gaussian, "weights", [1, 2]), (pn.LogNormal, "censored", True),
     (pn.Poisson, "weights", "w"), (pn.StudentT, "correlation", pn.AR1(time="t"))],
)  # fmt: skip
def test_bad_options(kind, option, value):
    with pytest.raises((ValueError, TypeError), match=option):
        kind(**{option: value})


@pytest.mark.parametrize(
    ("options", "x", "uncovered"),
    [
        ({"family": pn.Gaussian(varying=True)}, "x", "varying=True"),
        ({"family": pn.Gaussian(known_sd="se")}, "x", "known_sd="),
        ({"family": pn.Gaussian(weights="n")}, "x", "weights="),
        ({"family": pn.Gaussian(correlation=pn.AR1(time="x"))}, "x", "correlation="),
        ({"family": pn.StudentT()}, "x", "family=StudentT"),
        ({"family": pn.NegativeBinomial()}, "x", "family=NegativeBinomial"),
        ({"linear": ["se"]}, "x", "linear="),
        ({}, ["x", "se"], "more than one input"),
    ],
)
def test_the_papers_sampler_names_what_it_does_not_cover(no_stan, options, x, uncovered):
    with pytest.raises(ValueError, match=f"does not cover {uncovered}"):
        pn.PoRBNet(**options).fit(x, "events", data=TABLE, sampler="paper")


def test_requests_that_the_family_cannot_answer(fits):
    with pytest.raises(TypeError, match="'n' beside x"):
        fits["successes"].predict(GRID, kind="observation")
    with pytest.raises(ValueError, match="too large"):
        fits["successes"].log_predictive_density(TABLE, TABLE.n + 1)
    with pytest.raises(ValueError, match="no noise sd"):
        fits["events"].sample_noise_sd(GRID)
    with pytest.raises(ValueError, match="probability and the other a density"):
        pn.compare({"counts": fits["events"], "normal": quick_fit(pn.PoRBNet(), TABLE.x, TABLE.events)})
