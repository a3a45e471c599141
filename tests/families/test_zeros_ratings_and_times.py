"""The families with zeros, of ratings and of times, as a user meets them."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_agree,
    assert_close,
    assert_detected,
    assert_recovered,
    assert_same_table,
    chain_mean,
    flat,
    independent_mean,
    posterior_of,
    quietly,
    wrap,
    z_score,
)
from scipy import integrate, stats
from scipy.special import expit
from seeds import seeded
from tables import laplace_fit

import porbnet_stan as pn
from porbnet_stan.cli import main
from porbnet_stan.laplace.coupling import Coupling
from porbnet_stan.sklearn import PoRBNetRegressor

GRADES = ["_none", "$5 or $6", "<fair>", "good"]


def simulate(rows=400):
    rng = np.random.default_rng(seeded(0))
    x, z, e = rng.random(rows), rng.normal(size=rows), rng.uniform(0.5, 2, rows)
    mean, kept, ends = np.exp(np.sin(6 * x)), rng.random(rows) > expit(z - 0.5), rng.exponential(3, rows)
    times, codes = mean * rng.weibull(1.5, rows), np.digitize(rng.logistic(2 * np.log(mean)), [-1, 0, 1.5])
    return pd.DataFrame({"x": x, "z": z, "e": e, "g": rng.choice(["$a", "_b"], rows), "alive": times > ends}).assign(
        counts=kept * rng.poisson(2 * e * mean),
        clumps=(rng.random(rows) > 0.3) * rng.negative_binomial(2, 1 / (1 + 2 * mean)),
        costs=kept * rng.lognormal(np.log(mean), 0.5),
        claims=1e5 * rng.gamma(rng.poisson(2 * mean**0.5), mean**0.5 / 2),
        grade=pd.Categorical.from_codes(codes, GRADES, ordered=True),
        time=np.minimum(times, ends),
    )


TABLE = simulate()
FAMILIES = {
    "counts": pn.ZeroInflated(pn.Poisson(exposure="e"), probability="~ z + x"),
    "clumps": pn.ZeroInflated(pn.NegativeBinomial()),
    "costs": pn.Hurdle(pn.LogNormal(), probability="~ z"),
    "claims": pn.Tweedie(dispersion="~ z"),
    "grade": pn.Ordinal(),
    "time": pn.Weibull(censored="alive"),
}


def model_of(y):
    return pn.Additive(f"{y} ~ s(x) + g", family=FAMILIES[y])


@cache
def fitted(y):
    return laplace_fit(model_of(y), TABLE, draws=600)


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


@cache
def sampled(y):
    return quietly(model_of(y).fit, TABLE, chains=1, cores=1, warmup=150, draws=500, seed=seeded(1), progress=False)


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
    quick = compared(fitted(y))
    assert_agree(errors_beyond_the_allowance(quick, sampled(y)))
    narrower = {name: (each + each.mean()) / 2 for name, each in quick.items()}
    assert_detected(errors_beyond_the_allowance(narrower, sampled(y)))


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


def test_the_response_is_the_mean_of_y_with_its_zeros():
    rows = TABLE[:5]
    for y, factor in {"counts": 1, "costs": np.exp(posterior_of(fitted("costs"), "noise_sd").T ** 2 / 2)}.items():
        f, zero = (
            flat(fitted(y).sample_function(rows, **each)) for each in ({"scale": "link"}, {"parameter": "probability"})
        )
        assert_close(flat(fitted(y).sample_function(rows.drop(columns="e"))), (1 - zero) * np.exp(f) * factor)
    assert_close(
        fitted("counts").predict(rows)["mean"] * rows.e, fitted("counts").predict(rows, kind="observation")["mean"]
    )
    assert len(fitted("counts").predict(rows[["x", "g"]], scale="link")) == 5
    with pytest.raises(ValueError, match="no column 'z'"):
        fitted("counts").predict(rows[["x", "g"]])


def test_a_hurdles_rate_is_that_at_the_usual_exposure():
    table = TABLE.assign(e=2e5)
    fit = laplace_fit(pn.Additive("counts ~ x", family=pn.Hurdle(pn.Poisson(exposure="e"))), table, draws=50)
    assert_close(2e5 * fit.predict(table[:3])["mean"], fit.predict(table[:3], kind="observation")["mean"])


@pytest.mark.parametrize("y", ["counts", "grade"])
def test_slopes_averages_and_shapes_are_those_of_the_mean_of_y(y):
    fit, at, x = fitted(y), {"g": "_b"} | ({"z": 0.3} if y == "counts" else {}), np.linspace(0.1, 0.9, 801)
    grid, along = pd.DataFrame({"x": x, **at}), {"wrt": "x", "at": at, "between": (0.1, 0.9)}
    curves = flat(fit.sample_function(grid))
    slopes = np.gradient(curves, x, axis=1)
    for order, expected in enumerate([slopes, np.gradient(slopes, x, axis=1)], 1):
        found = flat(fit.sample_function(grid[5::100], derivative=order, wrt="x"))
        assert_close(found, expected[:, 5::100], atol=3e-3 * np.abs(expected).max())
    assert_close(fit.sample_maximum(**along)["height"][0], curves.max(axis=1), rtol=1e-4)
    assert_close(fit.sample_integral(**along)[0], integrate.simpson(curves, x=x), rtol=1e-4)
    assert_close(
        fit.sample_crossing(height=1.4, **along | {"between": (0.3, 0.8)})[0],
        x[200 + np.argmax(curves[:, 200:] < 1.4, axis=1)],
        atol=1.1e-3,
    )
    average = flat(fit.sample_function(TABLE.assign(x=0.4))).mean(axis=1)
    assert_close(flat(fit.sample_function(pd.DataFrame({"x": [0.4]}), average=True))[:, 0], average)
    band = fit.predict(grid[::20], band="simultaneous")
    inside = (curves[:, ::20] >= band["lower"].to_numpy()) & (curves[:, ::20] <= band["upper"].to_numpy())
    assert inside.all(axis=1).mean() == pytest.approx(0.9, abs=0.01)


@cache
def warped(y):
    return laplace_fit(pn.PoRBNet(family=FAMILIES[y], warp=(0, 1)), np.sinh(9 * TABLE.x), TABLE[y], draws=100)


@pytest.mark.parametrize("y", ["clumps", "grade"])
def test_the_mean_of_y_is_in_the_users_x_under_a_warp_and_far_beyond_the_data(y):
    fit, x = warped(y), np.geomspace(2, 1e6, 4001)
    curves = flat(fit.sample_function(x))
    slopes = x[100::400] * np.gradient(curves, x, axis=1)[:, 100::400]
    found = x[100::400] * flat(fit.sample_function(x[100::400], derivative=1))
    assert_close(found, slopes, atol=3e-3 * np.abs(slopes).max())
    assert_close(fit.sample_integral(between=(2, 1e6))[0], integrate.simpson(curves, x=x), rtol=1e-4)
    assert_close(fit.sample_maximum(between=(2, 1e6))["height"][0], curves.max(axis=1), rtol=1e-3)
    assert fit.predict([1e12], scale="link")["sd"].item() > 2 * fit.predict([50], scale="link")["sd"].item()


def test_stacked_probabilities_follow_a_warp():
    axes = warped("grade").plot().axes[0]
    assert axes.get_xscale() == "function"
    assert np.sum(np.unique(axes.collections[0].get_paths()[0].vertices[:, 0]) < 10) > 50


def test_a_probability_of_zero_is_not_ranked_beside_a_density_there():
    fits = {
        type(each).__name__: laplace_fit(pn.Additive("costs ~ x", family=each), TABLE, draws=100)
        for each in (pn.Hurdle(pn.Gamma()), pn.Tweedie(), pn.Gaussian())
    }
    with pytest.raises(ValueError, match="'Gaussian' and 'Hurdle', one gives y a probability"):
        pn.compare(fits)
    assert len(pn.compare({name: fits[name] for name in ("Hurdle", "Tweedie")})) == 2


def test_a_surfaces_mean_is_integrated_over_both_inputs():
    prior = pn.PoRBNet(family=pn.Hurdle(pn.Gamma(), probability="~ z")).sample_prior(
        ["x", "z"], "costs", data=TABLE, draws=5, seed=seeded(0)
    )
    x, z = np.meshgrid(*[np.linspace(0.2, 0.8, 61)] * 2)
    values = flat(prior.sample_function(pd.DataFrame({"x": x.ravel(), "z": z.ravel()}))).reshape(5, 61, 61)
    expected = integrate.simpson(integrate.simpson(values, dx=0.01), dx=0.01)
    assert_close(prior.sample_integral(between=[(0.2, 0.8)] * 2)[0], expected, rtol=1e-3)
    with pytest.raises(ValueError, match="Pass wrt="):
        prior.sample_maximum()


@pytest.mark.parametrize("y", FAMILIES)
def test_quantiles_are_those_of_new_observations(y):
    rows, asked = TABLE[:3], [0.05, 0.5, 0.95]
    draws = np.vstack([flat(fitted(y).sample_observations(rows, seed=seeded(seed))) for seed in range(4)])
    for tail, quantiles in fitted(y).predict_quantiles(rows, asked).items():
        error = 4.5 * np.sqrt(tail * (1 - tail) / len(draws))
        assert np.all(np.mean(draws < quantiles.to_numpy(), axis=0) < tail + error)
        assert np.all(np.mean(draws <= quantiles.to_numpy(), axis=0) > tail - error)


@pytest.mark.parametrize("y", FAMILIES)
def test_a_saved_fit_gives_the_same_answers(y, tmp_path):
    fitted(y).save(tmp_path / "fit.nc")
    again = pn.load(tmp_path / "fit.nc")
    assert (again.model, repr(again)) == (fitted(y).model, repr(fitted(y)))
    assert_same_table(again.predict(TABLE[:3]), fitted(y).predict(TABLE[:3]))
    assert_close(again.log_predictive_density(TABLE[:9], y), fitted(y).log_predictive_density(TABLE[:9], y))


@pytest.mark.parametrize(("y", "text"), [("counts", "A rootogram"), ("grade", "stacked"), ("time", "survival curve")])
def test_the_report_has_the_familys_own_picture(y, text, tmp_path):
    fitted(y).report(tmp_path / "fit.html")
    assert text in (page := (tmp_path / "fit.html").read_text())
    assert "<fair>" not in page


def test_probabilities_follow_the_cutpoints_and_are_stacked_under_their_own_names():
    fit, rows = fitted("grade"), TABLE[3:7]
    edges = np.pad(posterior_of(fit, "cutpoint")[0], [(0, 0), (1, 0)])
    below = expit(edges[:, None] - flat(fit.sample_function(rows, scale="link"))[..., None]).mean(axis=0)
    assert_same_table(
        table := fit.predict_probabilities(rows), pd.DataFrame(np.diff(below, prepend=0, append=1), rows.index, GRADES)
    )
    assert_close(fit.predict(rows)["mean"], table @ np.arange(4))
    assert_close(np.exp(fit.log_predictive_density(rows, ["good"] * 4)), table["good"])
    axes = fit.plot_probabilities(wrt="g", at={"x": 0.3})
    expected = fit.predict_probabilities(pd.DataFrame({"x": 0.3, "g": ["$a", "_b"]}))
    assert_close([bar.get_height() for bar in axes.patches], expected.T.to_numpy().ravel())
    assert [(t.get_text(), t.get_parse_math()) for t in axes.get_legend().get_texts()] == [
        (g, False) for g in GRADES[::-1]
    ]
    assert (
        len(laplace_fit(pn.PoRBNet(family=pn.Ordinal()), TABLE.x, TABLE.grade, draws=20).plot().axes[0].collections)
        == 4
    )


def test_a_rootograms_bars_hang_from_what_the_fit_expects():
    axes = fitted("counts").plot_rootogram()
    bars, expected = axes.containers[0], axes.lines[0].get_ydata()
    assert_close([bar.get_height() ** 2 for bar in bars], np.bincount(TABLE.counts)[: len(bars)], atol=1e-9)
    assert_close([bar.get_y() + bar.get_height() for bar in bars], expected, atol=1e-9)
    zeros = np.exp(fitted("counts").log_predictive_density(TABLE, 0 * TABLE.counts)).sum()
    assert expected[0] ** 2 == pytest.approx(zeros, rel=0.03)


def test_survival_curves_are_the_weibulls_with_their_bands():
    fit, rows = fitted("time"), pd.DataFrame({"x": 0.3, "g": ["$a", "_b"]})
    axes = fit.plot_survival(rows)
    times, mean = axes.lines[1].get_data()
    own = stats.weibull_min(posterior_of(fit, "shape").T, scale=flat(fit.sample_function(rows[1:])))
    assert_close(mean, own.sf(times).mean(axis=0), atol=1e-12)
    assert ([each.get_text() for each in axes.get_legend().get_texts()], len(axes.collections)) == (
        ["g = $a", "g = _b"],
        2,
    )
    average, steps = (each.get_data() for each in fit.plot_survival().lines)
    assert_close(np.interp([0.5, 1, 2], *average), np.interp([0.5, 1, 2], *steps), atol=0.07)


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


def test_the_status_behind_the_censoring_is_not_offered_as_a_term():
    fit = laplace_fit(model_of("time"), TABLE[["time", "x", "g", "alive"]].assign(status=2 - TABLE.alive), draws=100)
    assert "status" not in str(fit.diagnose())


@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        (pn.Tweedie(), {"cost": [0, -1, 2, 1]}, "'cost'.* 1 negative value, the first in row 1"),
        (pn.Tweedie(exposure="n"), {"n": [1, 0, 1, 1]}, "'cost'.* 1 impossible"),
        (pn.Hurdle(pn.Gamma()), {"cost": [0, -1, 2, 1]}, "'cost'.* 1 negative.*zero or more"),
        (pn.Hurdle(pn.Beta()), {"cost": [0, 0.5, 0, 2]}, "'cost'.* 1 out of range"),
        (pn.Hurdle(pn.Poisson()), {"cost": [0, 0.5, 2, 1]}, "'cost'.* 1 fractional"),
        (pn.Hurdle(pn.Weibull(censored="n")), {"n": [True, False, False, True]}, "'cost'.* 1 censored zero"),
        (pn.ZeroInflated(pn.Binomial(trials="n")), {"n": [1, 1, 1, 1]}, "'cost'.* 1 too large"),
        (pn.Weibull(), {}, r"'cost'.* 2 zero values.*Hurdle\(Weibull\(\)\)"),
        (pn.Ordinal(), {"cost": list("abab")}, "'cost'.*'a', 'b', but not their order.*categories="),
        (pn.Ordinal(), {"cost": pd.Categorical(list("abab"))}, "'cost'.*not their order"),
        (pn.Ordinal(), {"cost": [1, 1.5, 2, 1]}, "'cost'.* 1 fractional"),
        (pn.Ordinal(), {"cost": [3, 3, 3, 3]}, "'cost'.* at least two categories"),
        (pn.Ordinal(), {"cost": [0, 1, 2, 900]}, "'cost'.* more than 30 categories"),
        (pn.Ordinal(categories=[0, 1]), {}, "'cost'.* 1 unknown value, the first in row 3. It is 2,"),
    ],
)
def test_bad_values_are_named(no_stan, family, changes, message):
    table = pd.DataFrame({"x": [1, 2, 3, 4], "cost": [0, 1, 0, 2], "n": 3} | changes)
    with pytest.raises(ValueError, match=message):
        pn.PoRBNet(family=family).fit("x", "cost", data=table)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pn.ZeroInflated(pn.Gamma()), r"takes one of .*pn.Poisson\(\), not Gamma\(\)"),
        (lambda: pn.ZeroInflated(pn.Tweedie()), "not Tweedie"),
        (lambda: pn.ZeroInflated(pn.Poisson), "not <class"),
        (lambda: pn.ZeroInflated(pn.Binomial()), "single trial"),
        (lambda: pn.Hurdle(pn.Gaussian()), "not Gaussian"),
        (lambda: pn.Hurdle(pn.Hurdle(pn.Gamma())), "not Hurdle"),
        (lambda: pn.Hurdle(pn.LogNormal(varying=True)), "as a formula"),
        (lambda: pn.Hurdle(pn.Gamma(), probability=1), "probability must lie strictly between 0 and 1"),
        (lambda: pn.Hurdle(pn.Gamma(), probability=pn.priors.Normal(mean=5, sd=0.1)), "probability.*almost no mass"),
        (lambda: pn.Tweedie(power=2), "power must lie strictly between 1 and 2"),
        (lambda: pn.Tweedie(power="~ x"), "power must be a number or a prior"),
        (lambda: pn.Ordinal(gap=0), "gap must be positive"),
        (lambda: pn.Ordinal(categories="abc"), "categories must be a list"),
        (lambda: pn.Ordinal(categories=["a", "b", "a"]), "a category twice"),
        (lambda: pn.PoRBNet(family=pn.Ordinal()).sample_prior([1, 2, 3]), "needs its categories="),
        (lambda: fitted("time").predict_probabilities(TABLE), "Only Ordinal"),
        (lambda: fitted("time").plot_rootogram(), "for counts"),
        (lambda: fitted("counts").plot_survival(), "for positive times"),
        (lambda: fitted("grade").plot_probabilities(wrt="z"), "wrt must name"),
    ],
)
def test_bad_options_and_requests(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.filterwarnings("ignore::porbnet_stan.MisfitWarning")
def test_scikit_learn_predicts_the_mean_of_y():
    regressor = PoRBNetRegressor(pn.PoRBNet(family=FAMILIES["clumps"]), method="laplace", draws=100, random_state=1)
    regressor.set_params(model__family__counts__dispersion=2.0).fit(TABLE[["x"]], TABLE.clumps)
    assert "dispersion" not in regressor.fit_.summary().index
    assert_close(regressor.predict(TABLE[["x"]]), regressor.fit_.predict(TABLE.x.to_numpy())["mean"])


@pytest.mark.parametrize(
    ("y", "flags"),
    [
        ("counts", ["--family", "poisson", "--exposure", "e", "--zeros", "inflated", "--probability", "~ z + x"]),
        ("grade", ["--family", "ordinal", "--categories", *GRADES]),
    ],
)
def test_the_command_gives_the_librarys_fit(y, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("data.csv", index=False)
    settings = ["--method=laplace", "--draws=600", f"--seed={seeded(1)}", "--cores=1", "--save=fit.nc"]
    assert main(["fit", "data.csv", "--formula", model_of(y).formula, *flags, *settings]) == 0
    assert main(["predict", "fit.nc", "data.csv", "--output", "out.csv"]) == 0
    written = pd.read_csv("out.csv")
    assert_close(written["mean"], fitted(y).predict(TABLE)["mean"], rtol=1e-3)
    if y == "grade":
        assert_close(written.filter(like="probability_"), fitted(y).predict_probabilities(TABLE), rtol=1e-3)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--family", "gamma", "--zeros", "inflated"], "needs one of --family"),
        (["--family", "gamma", "--probability", "~ z"], "needs --zeros"),
        (["--family", "ordinal"], "--categories"),
    ],
)
def test_the_command_names_what_is_lacking(flags, words, tmp_path, capsys):
    TABLE.to_csv(tmp_path / "data.csv", index=False)
    assert main(["fit", str(tmp_path / "data.csv"), "--x", "x", "--y", "grade", *flags]) == 1
    assert words in capsys.readouterr().err
