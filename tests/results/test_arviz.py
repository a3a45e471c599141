"""These run on both major versions of ArviZ."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import MOST_Z, X, Y, assert_close, assert_same, present, quick_fit, small_model
from scipy import stats

import porbnet_stan as pn

OLD = az.__version__.startswith("0.")


@pytest.fixture(scope="module")
def idata(fit):
    return fit.to_arviz()


def group_names(idata):
    return set(idata.groups() if OLD else idata.children)


def test_groups_can_be_left_out(fit, idata):
    assert group_names(idata) >= {
        "posterior",
        "sample_stats",
        "log_likelihood",
        "posterior_predictive",
        "observed_data",
    }
    assert group_names(fit.to_arviz(groups=["posterior", "sample_stats"])) == {"posterior", "sample_stats"}


def test_groups_too_large_to_hold_are_built_only_by_name(fit, monkeypatch):
    monkeypatch.setattr("porbnet_stan.results.inference_data.MOST_POINTWISE_VALUES", 1000)
    with pytest.raises(ValueError, match="groups="):
        fit.to_arviz()
    assert group_names(fit.to_arviz(["log_likelihood"])) == {"log_likelihood"}


def test_the_log_likelihood_is_in_the_users_units_and_order(fit, idata, motorcycle):
    noise = stats.norm(fit.sample_function(motorcycle), idata["posterior"]["noise_sd"].values[..., None])
    assert_close(idata["log_likelihood"]["y"], noise.logpdf(motorcycle.accel))
    assert_close(idata["log_likelihood"]["y"].sum("row"), idata["sample_stats"]["total_log_likelihood"])
    assert_same(idata["observed_data"]["y"], motorcycle.accel)
    standard = (idata["posterior_predictive"]["y"].values - noise.mean()) / noise.std()
    assert np.mean(standard**2) == pytest.approx(1, abs=MOST_Z * np.sqrt(2 / standard.size))


@pytest.mark.parametrize(
    ("sampler", "moves"),
    [
        ("collapsed", ["birth", "death", "shift", "flip"]),
        ("paper", ["birth", "death", "thinned_birth", "thinned_death", "relocation"]),
    ],
)
def test_sample_stats_have_nuts_and_each_moves_acceptance(sampler, moves):
    statistics = quick_fit(small_model("matern32"), X, Y, sampler=sampler).to_arviz()["sample_stats"]
    assert statistics["diverging"].dtype == bool
    assert present(statistics["tree_depth"]).max() >= 2
    for move in moves:
        assert 0.05 < present(statistics[f"{move}_acceptance"]).mean() < 1


def test_arvizs_summary_agrees_with_ours(fit, idata):
    ours, theirs = fit.summary(), az.summary(idata, round_to="none")
    assert list(ours.index) == [
        "n_units",
        "noise_sd",
        "amplitude",
        "gp_mean",
        "gp_sd",
        "gp_lengthscale",
        "bias",
    ]
    columns = ["mean", "ess_bulk"]
    assert_close(ours[columns], theirs.loc[ours.index, columns].astype(float))
    # For chains of odd length, az.summary and az.rhat fold the draws about slightly different medians.
    r_hat = az.rhat(idata, var_names=list(ours.index))
    assert_close(ours["r_hat"], [r_hat[name].item() for name in ours.index])


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_prefers_the_fit_to_one_that_is_too_stiff(idata, motorcycle):
    stiff = pn.PoRBNet(intensity=pn.ConstantIntensity(lengthscale=60.0), amplitude=20.0)
    other = quick_fit(stiff, motorcycle.times, motorcycle.accel, warmup=100, draws=300).to_arviz()
    loo = az.loo(idata)
    assert -620 < (loo.elpd_loo if OLD else loo.elpd) < -600
    assert list(az.compare({"stiff": other, "default": idata}).index) == ["default", "stiff"]


def test_trace_and_predictive_plots_draw(idata):
    az.plot_trace(idata, var_names=["n_units", "noise_sd", "lengthscale"])
    az.plot_ppc(idata, num_pp_samples=20) if OLD else az.plot_ppc_dist(idata, num_samples=20)
    figures = [plt.figure(number) for number in plt.get_fignums()]
    assert len(figures) == 2
    assert all(any(axes.lines for axes in figure.axes) for figure in figures)
    plt.close("all")
