from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import PAPERS_MODEL, assert_close, demonstration, papers_curve, present, quick_fit
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.results.arviz_adapter import pareto_k

X, Y = demonstration(0)
# The new y lie at the fitted x, since the ridge can swing far between those and beyond them.
TEST = X, np.random.default_rng(seeded(1)).normal(papers_curve(X), 0.005**0.5)


@pytest.fixture(scope="module")
def fits():
    model = replace(PAPERS_MODEL, n_units=3, lengthscale=0.9)
    laplace = model.fit(X, Y, method="laplace", seed=seeded(1))
    return {
        "one unit": replace(model, n_units=1).fit(X, Y, seed=seeded(1)),
        "variational": model.fit(X, Y, seed=seeded(1)),
        "laplace": laplace,
        "plug-in": laplace.plug_in,
        "ridge": pn.RidgeRBFNet().fit(X, Y),
        "porbnet": quick_fit(pn.PoRBNet(), X, Y, warmup=100, draws=200),
        "stiff": quick_fit(pn.PoRBNet(intensity=pn.ConstantIntensity(lengthscale=9.0)), X, Y, warmup=50, draws=200),
    }


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_only_draws_from_the_posterior_get_loo_and_a_rank_from_it(fits):
    table = pn.compare(fits)
    assert (
        list(table.index[table["rank"].notna()]) == list(table.index[table["elpd_loo"].notna()]) == ["porbnet", "stiff"]
    )
    assert set(table.index[table["approximation_k"].notna()]) == {"one unit", "variational", "laplace"}
    assert "folds=" in table.loc["variational", "warning"]
    assert "not converged" in table.loc["porbnet", "warning"]
    assert (table["seconds"] > 0).all()

    loo = az.loo(fits["porbnet"].to_arviz())
    assert table.loc["porbnet", "elpd_loo"] == pytest.approx(
        loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo, abs=0.5
    )
    assert table.loc["porbnet", "loo_se"] == pytest.approx(loo.se, rel=0.05)


def test_rows_with_a_high_pareto_k_are_counted_and_flagged():
    y = Y + 3 * (np.arange(40) == 7)
    table = pn.compare({"outlier": quick_fit(pn.PoRBNet(family=pn.Gaussian(sd=0.07)), X, y, warmup=50, draws=200)})
    assert table.loc["outlier", "high_k"] >= 1
    assert "LOO is unreliable" in table.loc["outlier", "warning"]


def test_held_out_rows_rank_every_kind_of_fit(fits):
    table = pn.compare(fits, test=TEST)
    assert table["rank"].tolist() == list(range(1, 8))
    assert set(table.index[-2:]) == {"one unit", "stiff"}
    best, last = (present(fits[name].log_predictive_density(*TEST)) for name in table.index[[0, -1]])
    expected = [
        last.sum(),
        np.sqrt(40) * last.std(ddof=0),
        (last - best).sum(),
        np.sqrt(40) * (last - best).std(ddof=0),
    ]
    assert_close(table[["elpd_test", "test_se", "elpd_diff", "diff_se"]].iloc[-1], expected)


@pytest.mark.slow
def test_k_fold_refits_without_each_fold(fits):
    few = {name: fits[name] for name in ("variational", "laplace", "plug-in", "ridge", "stiff")}
    table = pn.compare(few, folds=3)
    present(table[["rank", "elpd_kfold"]])
    assert "3 of 3 folds did not converge" in table.loc["stiff", "warning"]
    assert table.loc["plug-in", "elpd_kfold"] != table.loc["laplace", "elpd_kfold"]


def test_k_fold_of_single_rows_is_the_exact_leave_one_out_score():
    centers = np.array([-1.0, 0, 1.2])
    model = pn.FixedRBFNet(
        centers=centers, center_sd=0, lengthscale=1, parameter_precision=1, noise_precision=25, standardize=False
    )
    table = pn.compare({"linear": model.fit(X, Y, method="laplace", starts=1, seed=seeded(1))}, folds=40)
    design = np.exp(-((X[:, None] - centers) ** 2))
    precision = np.linalg.inv(design @ design.T + np.eye(40) / 25)
    exact = stats.norm(0, np.diag(precision) ** -0.5).logpdf(precision @ Y / np.diag(precision)).sum()
    assert table.loc["linear", "elpd_kfold"] == pytest.approx(exact, abs=0.1)


def test_distances_from_a_reference(fits):
    table = pn.compare(fits, reference="variational")
    assert table.loc["variational", ["mean_distance", "sd_ratio"]].tolist() == [0, 1]
    ours, theirs = present(fits["porbnet"].predict(X)), present(fits["variational"].predict(X))
    gaps, ratios = (ours["mean"] - theirs["mean"]) / theirs["sd"], ours["sd"] / theirs["sd"]
    assert_close(
        table.loc["porbnet", ["mean_distance", "sd_ratio"]].tolist(), [np.sqrt(np.mean(gaps**2)), stats.gmean(ratios)]
    )
    assert table.loc["plug-in", "sd_ratio"] == 0


@pytest.mark.parametrize(("sd", "least", "most"), [(1.3, -np.inf, 0.2), (0.3, 0.7, 1.2)])
def test_pareto_k_tells_a_wide_proposal_from_a_narrow_one(sd, least, most):
    draws = np.random.default_rng(seeded(0)).normal(0, sd, 40_000)
    assert least < pareto_k(stats.norm.logpdf(draws) - stats.norm(0, sd).logpdf(draws)) < most


@pytest.mark.parametrize("function", [pn.compare, pn.plot_comparison])
@pytest.mark.parametrize(("x", "y"), [(X, 2 * Y), (X[:-1], Y[:-1]), (X[::-1], Y[::-1])])
def test_fits_to_different_data_are_refused(fits, function, x, y):
    with pytest.raises(ValueError, match="'other' and 'one unit' were fitted to different data"):
        function(fits | {"other": pn.RidgeRBFNet().fit(x, y)})


@pytest.mark.parametrize(
    ("option", "value"), [("folds", 1), ("folds", 41), ("reference", "nuts"), ("reference", "ridge"), ("test", X)]
)
def test_bad_options_are_named(fits, option, value):
    with pytest.raises((ValueError, TypeError), match=option):
        pn.compare(fits, **{option: value})


def test_the_plot_overlays_every_fit(fits):
    top, bottom = pn.plot_comparison(fits).axes
    assert [line.get_label() for line in top.lines] == [*fits, "data"]
    assert len(top.collections) == len(bottom.lines) == 5  # point estimates have no band
    x, mean = top.lines[1].get_data()
    assert_close(mean, fits["variational"].predict(x)["mean"])
    plt.close("all")
