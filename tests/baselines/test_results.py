"""The comparison models have the common result interface, and refuse bad input."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same, flat, quick_fit, quietly, tiered
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.baselines import BNN, BRBFN, GP, LGP, WilliamsRBFN
from porbnet_stan.priors import LogNormal

DATA = pn.datasets.motorcycle()[::4].assign(when=lambda t: pd.Timestamp("2024-01-01") + pd.to_timedelta(t.times, "D"))
MODELS = {"GP": GP(), "LGP": LGP(), "BNN": BNN(n_units=8), "B-RBFN": BRBFN()}


@cache
def fitted(name, x="times"):
    if name == "GP":
        return GP().fit(x, "accel", data=DATA, draws=120, seed=seeded(1))
    return quick_fit(MODELS[name], x, "accel", data=DATA, warmup=40, draws=60)


@pytest.mark.parametrize("name", tiered(MODELS))
def test_slopes_areas_and_peaks_are_those_of_the_draws(name):
    fit, grid = fitted(name), np.linspace(10, 40, 3001)
    f = flat(fit.sample_function(grid))
    slopes = flat(fit.sample_function(grid[1:-1], derivative=1))
    assert np.quantile(np.abs(slopes - (f[:, 2:] - f[:, :-2]) / 0.02), 0.99) < 0.01
    assert_close(fit.sample_integral(between=(10, 40)).values.ravel(), np.trapezoid(f, grid), atol=0.01)
    assert_close(fit.sample_minimum(between=(10, 40))["height"].values.ravel(), f.min(axis=1), atol=0.05)
    assert fit.predict([21])["mean"].item() < -60


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_report_and_arviz_take_a_fit_to_dates(name, tmp_path):
    fit = fitted(name, "when")
    fit.report(tmp_path / "fit.html")
    assert "elpd" in (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert fit.to_arviz()["log_likelihood"]["y"].sizes["row"] == len(DATA)
    assert "days" in list(fit.summary()["unit"])
    assert fit.model.sample_prior(DATA.when, draws=3).sample_function(DATA).shape == (1, 3, len(DATA))
    if name != "BNN":
        assert fit.sample_lengthscale(DATA).dtype.kind == "m"


def test_a_bnn_has_no_lengthscale_to_sample():
    with pytest.raises(ValueError, match="BNN has no lengthscale"):
        MODELS["BNN"].sample_prior(DATA.times, draws=2).sample_lengthscale([20])


@pytest.mark.slow
def test_compare_ranks_them_all_by_loo_and_by_folds():
    fits = {name: fitted(name) for name in MODELS}
    assert sorted(pn.compare(fits)["rank"]) == [1, 2, 3, 4]
    table = pn.compare(fits, folds=2, reference="LGP", test=(DATA, "accel"))
    assert np.isfinite(table[["elpd_loo", "elpd_kfold", "elpd_test", "mean_distance"]]).all(axis=None)
    assert len(pn.plot_comparison(fits).axes) == 2


def test_blocked_folds_can_predict_beyond_their_own_rows():
    table = pn.cross_validate(GP(), "times", "accel", data=DATA, folds=2, split="blocked", seed=seeded(1), draws=1)
    assert np.isfinite(table["log_predictive_density"]).all()


@pytest.mark.parametrize("name", tiered(["LGP", "B-RBFN"]))
def test_longer_chains_keep_the_draws_so_far(name):
    longer = quietly(pn.extend, fitted(name), draws=5, cores=1, progress=False)
    assert_same(longer.sample_noise_sd([20])[:, :60], fitted(name).sample_noise_sd([20]))
    assert longer.sample_noise_sd([20]).sizes["draw"] == 65


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: GP(lengthscale=LogNormal(median=1, sigma=1)), "takes a value, not a prior"),
        (lambda: GP(family=pn.Gaussian(sd=LogNormal(median=1, sigma=1))), "takes a value, not a prior"),
        (lambda: GP(lengthscale=1, min_lengthscale=2.0).fit(DATA.times, DATA.accel), "below min_lengthscale"),
        (lambda: GP(lengthscale=1e-4).fit(DATA.times, DATA.accel), "longer lengthscale"),
        (lambda: GP(region=(10, 60)).fit(DATA.times, DATA.accel), "must contain all"),
        (lambda: GP().fit(np.arange(10_001), np.arange(10_001)), "at most 10,000 rows"),
        (lambda: LGP().fit(np.arange(2001), np.arange(2001)), "at most 2,000 rows"),
        (lambda: LGP(family=pn.StudentT()), "constant Gaussian noise"),
        (lambda: LGP(gp_sd=-1), "gp_sd must be positive"),
        (lambda: LGP(gp_lengthscale=0.01).fit(DATA.times, DATA.accel), "longer gp_lengthscale"),
        (lambda: LGP(median_lengthscale=1e-3).sample_prior(DATA.times), "longer median_lengthscale"),
        (lambda: LGP(gp_lengthscale=3).fit(DATA.when, DATA.accel), "needs a Timedelta"),
        (lambda: LGP().fit(DATA.times, DATA.accel, chains=0), "chains must be at least 1"),
        (lambda: BNN(n_units=None), "n_units must be a whole number"),
        (lambda: BNN().fit(["times", "when"], "accel", data=DATA), "takes one input"),
        (lambda: BRBFN(expected_units=1e5).fit(DATA.times, DATA.accel), "units"),
        (lambda: BRBFN().fit(DATA.times, DATA.accel, sampler="paper"), "does not cover the B-RBFN"),
        (lambda: pn.cross_validate(WilliamsRBFN(), DATA.times, DATA.accel), "can be fitted"),
        (lambda: fitted("GP").predict([500]), "wider region="),
        (lambda: pn.baselines.match_prior(BNN(), GP()), "gp must be a fit"),
    ],
)
def test_bad_input_names_its_cause(action, message):
    with pytest.raises((TypeError, ValueError), match=message):
        action()
