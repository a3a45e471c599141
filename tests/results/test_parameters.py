"""Every answer about f is also one about a parameter that has a formula."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_recovered, posterior_of, quietly
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.cli import main

RNG = np.random.default_rng(seeded(0))
TABLE = pd.DataFrame({"x": RNG.random(400), "z": RNG.random(400), "sex": ["F", "M"] * 200, "lab": list("abcde") * 80})
TRUE_SD = np.where(TABLE.sex == "M", 3, 1) * np.exp(1.5 * TABLE.z)
TABLE["y"] = RNG.normal(100 + 20 * np.sin(5 * TABLE.x), TRUE_SD)
NEW = pd.DataFrame({"x": [0.2, 0.5, 0.8], "z": [0.1, 0.5, 0.9], "sex": ["F", "M", "M"], "lab": "a"}, index=[7, 8, 9])
FAMILY = pn.Gaussian(sd="~ sex + s(z) + (1 | lab)")
QUICK = {"method": "laplace", "draws": 300, "cores": 1, "progress": False, "seed": seeded(1)}


@cache
def fitted(plain=False):
    if plain:
        return quietly(pn.PoRBNet(family=FAMILY).fit, "x", "y", data=TABLE, **QUICK)
    return quietly(pn.Additive("y ~ s(x)", family=FAMILY).fit, TABLE, **QUICK)


either = pytest.mark.parametrize("plain", [False, True], ids=["Additive", "PoRBNet"])


@either
def test_each_answer_needs_only_its_own_columns_and_is_in_the_users_units(plain):
    fit, own = fitted(plain), NEW.drop(columns="x")
    assert_recovered(posterior_of(fit, "sd:coefficient")[..., 0], np.log(3), widest=0.12)
    sd = fit.sample_function(own, parameter="sd")
    assert_close(fit.predict(own, parameter="sd")["mean"], sd.mean(["chain", "draw"]))
    assert_close(fit.sample_noise_sd(own), sd)
    assert sd.mean(["chain", "draw"]).values == pytest.approx([1, 3, 3] * np.exp(1.5 * NEW.z.to_numpy()), rel=0.45)
    ratio = fit.contrast(own.assign(sex="M"), own.assign(sex="F"), parameter="sd", scale="link")
    assert_close(ratio["mean"], [fit.summary().loc["sd:coefficient[sex=M]", "mean"]] * 3)
    assert fit.predict(NEW[["z"]], parameter="sd", terms="s(z)", derivative=1)["mean"][8] > 0
    assert list(fit.predict(NEW[["x"]]).index) == [7, 8, 9]
    assert fit.sample_lengthscale(NEW[["z"]], parameter="sd").shape == (1, 300, 3)
    with pytest.raises(ValueError, match="There is no column 'z'"):
        fit.predict(NEW.drop(columns="z"), kind="observation")
    assert np.isfinite(fit.predict_quantiles(NEW.assign(z=5.0), 0.5)).all(axis=None)


def test_quantiles_and_densities_are_those_of_the_mixture_over_the_draws():
    fit = fitted()
    noise = stats.norm(fit.sample_function(NEW).values[0], fit.sample_function(NEW, parameter="sd").values[0])
    quantiles = fit.predict_quantiles(NEW, [0.97, 0.03, 0.5])
    assert (list(quantiles.index), list(quantiles)) == ([7, 8, 9], [0.97, 0.03, 0.5])
    for probability, values in quantiles.items():
        assert_close(noise.cdf(values.to_numpy()).mean(axis=0), [probability] * 3, atol=1e-6)
    y = quantiles[0.03].to_numpy()
    assert_close(fit.log_predictive_density(NEW, y), np.log(noise.pdf(y).mean(axis=0)))


@pytest.mark.parametrize(
    ("family", "name", "scipy"),
    [
        (pn.Gamma, "shape", lambda mean, shape: stats.gamma(shape, scale=mean / shape)),
        (pn.Beta, "precision", lambda mean, precision: stats.beta(mean * precision, (1 - mean) * precision)),
        (pn.NegativeBinomial, "dispersion", lambda mean, size: stats.nbinom(size, size / (size + mean))),
    ],
)
def test_every_familys_quantiles_follow_each_rows_own_parameter(family, name, scipy):
    formula = pn.Formula("~ sex", priors={"sex": 1.0}, bias_mean=2, bias_sd=0.1)
    model = pn.Additive("y ~ 1", family=family(**{name: formula}), bias_mean=1, bias_sd=0.1)
    prior = model.sample_prior(TABLE[["sex"]], draws=1, seed=seeded(1))
    exact = scipy(*(prior.sample_function(NEW, parameter=each).values[0, 0] for each in (None, name)))
    assert_close(prior.predict_quantiles(NEW, 0.9)[0.9], exact.ppf(0.9), rtol=1e-5)


def test_a_constant_parameter_is_predicted_too_and_bad_requests_are_named():
    fit = quietly(pn.PoRBNet().fit, "x", "y", data=TABLE, **QUICK)
    assert_close(fit.predict([0.5], parameter="sd")["mean"], [fit.summary().loc["noise_sd", "mean"]])
    with pytest.raises(ValueError, match="For Gaussian, parameter must be 'sd' or None"):
        fit.predict([0.5], parameter="shape")
    with pytest.raises(ValueError, match=r"takes no .*parameter="):
        fit.predict([0.5], parameter="sd", kind="observation")
    for bad in ([3, 50, 97], [], 0, [0.5, np.nan], "median"):
        with pytest.raises((TypeError, ValueError), match="probabilities"):
            fit.predict_quantiles([0.5], bad)


@either
def test_the_terms_are_in_the_summary_the_plots_arviz_the_report_and_the_file(plain, tmp_path):
    fit = fitted(plain)
    assert {"sd:bias", "sd:amplitude[s(z)]", "sd:group_sd[1 | lab]"} <= set(fit.summary().index)
    assert "noise_sd" not in fit.summary().index
    assert ", sd ~ sex + s(z) + (1 | lab):" in repr(fit)
    assert fit.plot_term("s(z)", parameter="sd").get_ylabel() == "log sd: s(z)"
    (figure := fit.plot()).savefig(io.BytesIO())
    assert len(figure.axes) == (2 if plain else 4)
    posterior = fit.to_arviz(["posterior"])["posterior"]
    assert (posterior["sd:bias"].shape, posterior["sd:group_effect"].shape) == ((1, 300), (1, 300, 5))
    fit.report(tmp_path / "fit.html")
    assert "family.sd.prior of sex" in (page := (tmp_path / "fit.html").read_text())
    assert ("The terms of the family" in page) == plain
    fit.save(tmp_path / "fit.nc")
    again = pn.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(again.predict_quantiles(NEW, 0.9), fit.predict_quantiles(NEW, 0.9))
    assert again.model == fit.model


def test_a_misfit_names_the_formula_that_mends_it_and_loo_agrees():
    cases = {None: "~ s(z) + sex", "~ s(z)": "~ s(z) + sex", "~ sex": "~ sex + s(z)", "~ sex + s(z)": None}
    fits = {}
    for sd, advice in cases.items():
        fits[str(sd)] = fit = quietly(pn.Additive("y ~ s(x) + z + sex", family=pn.Gaussian(sd=sd)).fit, TABLE, **QUICK)
        uneven = [each.partition("Refit with ")[2] for each in fit.diagnose().misfits if "times as large" in each]
        assert uneven == ([f"family=Gaussian(sd={advice!r})."] if advice else [])
    assert list(pn.compare(fits).index[[0, -1]]) == ["~ sex + s(z)", "None"]


def test_the_advice_keeps_the_familys_other_options():
    noise = pn.Gaussian(weights="w", correlation=pn.AR1(time="t", by="g"))
    assert noise.written_with("sd", "~ a") == "Gaussian(sd='~ a', weights='w', correlation=AR1(time='t', by='g'))"
    assert pn.Gaussian(sd="~ a").remedies["outliers"] == "family=StudentT(sd='~ a')"


def test_cross_validation_covers_every_rows_place_in_the_parameters_smooth():
    table = TABLE[:120].assign(x=lambda t: t.z, z=lambda t: t.z**2)  # the first fit sees a tenth of z's range
    options = {"folds": 2, "split": "forward", "time": "z", **QUICK, "draws": 50}
    scores = quietly(pn.cross_validate, pn.PoRBNet(family=pn.Gaussian(sd="~ s(z)")), "x", "y", data=table, **options)
    assert len(scores) == 80
    assert np.isfinite(scores["log_predictive_density"]).all()


def test_the_chains_of_a_parameters_terms_are_judged():
    model = pn.PoRBNet(family=pn.Gaussian(sd="~ sex + s(z)"))
    fit = quietly(
        model.fit, "x", "y", data=TABLE[:40], chains=2, cores=1, warmup=10, draws=10, seed=seeded(1), progress=False
    )
    watched = fit.diagnose().table.index
    assert {"sd:bias", "sd:n_units[s(z)]"} <= set(watched)
    assert watched.str.startswith("sd:s(z)[0] at z").any()
    assert [next(iter(each)) for each in fit.ensemble.watched_of_smooths()] == ["n_units", "sd:n_units[s(z)]"]


def test_rows_without_noise_get_a_note():
    table = TABLE[:60].assign(y=lambda t: np.where(t.sex == "F", 1.0, t.y))
    sd = pn.Formula("~ sex", priors={"sex": 10.0}, bias_sd=10)
    fit = quietly(
        pn.Additive("y ~ sex", family=pn.Gaussian(sd=sd)).fit,
        table,
        chains=1,
        cores=1,
        warmup=100,
        draws=20,
        seed=seeded(1),
        progress=False,
    )
    assert any("presses against its floor" in each for each in fit.diagnose().notes)


@pytest.mark.parametrize("mean", [["--x", "x", "--y", "y"], ["--formula", "y ~ s(x)"]])
def test_the_command_fits_a_formula_and_predicts_the_parameter_and_quantiles(mean, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE[:100].assign(sex=lambda t: 1 + (t.sex == "M")).to_csv("rows.csv", index=False)
    NEW.assign(sex=[1, 2, 2]).to_csv("new.csv", index=False)
    fitting = ["--sd", "~ sex", "--categorical", "sex", "--method", "laplace", "--draws", "50", "--save", "fit.nc"]
    assert not main(["fit", "rows.csv", *mean, *fitting])
    assert not main(["predict", "fit.nc", "new.csv", "--parameter", "sd", "--quantiles", "0.1", "--output", "out.csv"])
    fit, out = pn.load("fit.nc"), pd.read_csv("out.csv")
    assert [name for name in fit.summary().index if "coefficient" in name] == ["sd:coefficient[sex=2]"]
    assert_close(out["mean"], fit.predict(out[["sex"]], parameter="sd")["mean"])
    assert_close(out["quantile_0.1"], fit.predict_quantiles(out, 0.1)[0.1])


def test_a_parameters_main_effects_are_averaged_once(monkeypatch):
    prior = pn.Additive("y ~ 1", family=pn.Gaussian(sd="~ s(x) + s(x, z)")).sample_prior(TABLE, draws=3, seed=seeded(1))
    first = prior.predict(NEW, parameter="sd", terms="s(x)")
    monkeypatch.setattr("porbnet_stan.results.main_effects.Averages", None)
    assert_close(prior.predict(NEW, parameter="sd", terms="s(x)"), first)
