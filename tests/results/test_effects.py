"""The table of effects and the explained share, against their definitions, least squares and simulation."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import MOST_Z, assert_close, assert_same_table, flat, quietly
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.results import regions

QUICK = {"method": "laplace", "seed": seeded(1), "progress": False}


def table(seed=0, rows=300):
    rng = np.random.default_rng(seeded(seed))
    data = pd.DataFrame(rng.random((rows, 4)), columns=list("abcd")).assign(k=rng.choice(list("pqrs"), rows))
    data["g"] = np.arange(rows) % 30
    return data.assign(y=rng.normal(3 * data.b + np.sin(9 * data.c) + rng.normal(0, 0.5, 30)[data.g], 0.4 * 3**data.d))


@pytest.fixture(scope="module")
def fit():
    return quietly(
        pn.Additive("y ~ s(a) + s(b) + s(c) + k + (1 | g)", family=pn.Gaussian(sd="~ s(d)")).fit, table(), **QUICK
    )


def test_each_term_has_a_row_whose_size_is_its_sd_over_the_rows(fit):
    effects = fit.effects(level=0.5)
    assert list(effects.columns) == ["size", "lower", "upper", "p_flat", "p_straight"]
    assert list(effects.index) == ["s(a)", "s(b)", "s(c)", "k", "(1 | g)", "sd:s(d)"]
    assert_same_table(fit.effects(level=0.5, parameter="sd"), effects[5:].set_axis(["s(d)"]))
    for name, row in effects.iterrows():
        parameter, _, term = name.rpartition(":")
        sizes = flat(fit.sample_function(table(), terms=term, parameter=parameter or None)).std(axis=1)
        assert_close(row[:3], [sizes.mean(), *np.quantile(sizes, [0.25, 0.75])])


def test_it_finds_what_matters_and_what_bends(fit):
    effects = fit.effects()
    assert list(effects.index[effects.p_flat < 1e-4]) == ["s(b)", "s(c)", "(1 | g)", "sd:s(d)"]
    assert list(effects.index[effects.p_straight < 1e-4]) == ["s(c)"]
    assert list(effects.index[effects.p_straight.isna()]) == ["k", "(1 | g)"]


def test_the_printed_fit_the_notebook_and_the_report_show_it(fit, tmp_path):
    fit.report(tmp_path / "fit.html")
    for text in (repr(fit), fit._repr_html_(), (tmp_path / "fit.html").read_text()):
        assert all(each in text for each in ("p_straight", "sd:s(d)", f"explains {fit.explained()['mean']:.1%}"))


def test_linear_terms_get_the_wald_test_and_the_share_is_near_r_squared():
    data = table(rows=1000).assign(y=lambda t: t.b + 0.1 * t.a + np.random.default_rng(seeded(5)).normal(0, 0.5, 1000))
    fit = quietly(pn.Additive("y ~ a + b + k", family=pn.Gaussian()).fit, data, draws=20_000, **QUICK)
    x = np.column_stack([np.ones(1000), data.b, data.a, pd.get_dummies(data.k, drop_first=True)]).astype(float)
    whole, no_a, no_k = (np.linalg.lstsq(each, data.y)[1][0] for each in (x, np.delete(x, 2, 1), x[:, :3]))
    for term, squares, size in (("a", no_a, 1), ("k", no_k, 3)):
        found = stats.chi2.isf(fit.effects().p_flat[term], size)
        assert found**0.5 == pytest.approx(((squares - whole) / (whole / 994)) ** 0.5, rel=0.04, abs=0.05)
    share = fit.explained()
    assert share["lower"] < 1 - whole / (1000 * data.y.var()) < share["upper"] < share["lower"] + 0.1


def test_the_share_of_counts_is_for_each_unit_of_exposure():
    rng = np.random.default_rng(seeded(0))
    data = pd.DataFrame({"x": rng.random(500), "n": rng.uniform(1, 50, 500)}).assign(y=lambda t: rng.poisson(2 * t.n))
    assert quietly(pn.Additive("y ~ x", family=pn.Poisson(exposure="n")).fit, data, **QUICK).explained()["mean"] < 0.05


def test_a_noise_with_no_variance_leaves_no_share():
    fit = quietly(pn.Additive("y ~ b", family=pn.StudentT(df=1)).fit, table(), **QUICK)
    assert fit.explained().isna().all()
    assert "no finite variance" in repr(fit)


def test_a_ball_through_zero_leaves_out_the_share_of_draws_that_it_says():
    rng = np.random.default_rng(seeded(0))
    draws = rng.normal(np.r_[1.5, 1.5, 1, np.zeros(37)], np.r_[np.ones(4), 0.7, 0.4, np.full(34, 0.05)], (20_000, 40))
    beyond = np.mean(np.sum((draws - draws.mean(axis=0)) ** 2, axis=1) > np.sum(draws.mean(axis=0) ** 2))
    assert regions.outside_ball(draws) == pytest.approx(beyond, abs=0.025)


def test_a_line_is_straight_in_x_under_a_warp_and_in_each_level():
    data = table().assign(y=lambda t: t.b * (t.k == "p") * 5 + np.random.default_rng(seeded(3)).normal(0, 0.3, 300))
    for term, prior in (("s(b, by=k)", pn.Smooth()), ("s(b)", pn.Smooth(warp=(0, 0.1)))):
        fit = quietly(pn.Additive(f"y ~ {term}", priors={term: prior}, family=pn.Gaussian()).fit, data, **QUICK)
        assert fit.effects().p_flat[term] < 0.01
        assert fit.effects().p_straight[term] > 1e-4


def test_models_with_no_terms_have_an_empty_table_and_a_curve_has_one_row():
    data = table(rows=60)
    assert pn.baselines.GP().fit("c", "y", data=data).effects().empty
    assert list(quietly(pn.PoRBNet(linear="b").fit, "c", "y", data=data, **QUICK).effects().index) == ["s(c)", "b"]


def test_the_new_terms_have_their_panels_and_a_chosen_noise_has_one_too():
    data = table(rows=600).assign(z=lambda t: t.a * 4 - 2)
    data["y"] = np.random.default_rng(seeded(3)).normal(data.z * (2 + np.sin(6 * data.c)), 0.1 * 20**data.c)
    fit = quietly(pn.Additive("y ~ z:s(c) + (s(b, period=1) | g)").fit, data, **QUICK)
    axes = fit.plot().axes
    assert [each.get_ylabel() for each in axes] == [
        "coefficient of z",
        "effect of z",
        "(s(b, period=1) | g)",
        "noise sd",
    ]
    c, drawn = axes[0].lines[0].get_data()
    slopes = fit.predict(pd.DataFrame({"c": c, "z": 0.0}), derivative=1, wrt="z")
    assert_close(drawn, slopes["mean"])
    c, drawn = axes[3].lines[0].get_data()
    assert_close(drawn, fit.predict(pd.DataFrame({"c": c}), parameter="sd")["mean"])
    plt.close("all")


@pytest.mark.calibration
def test_an_idle_term_and_a_straight_one_are_seldom_taken_for_more():
    model, count = pn.Additive("y ~ s(a) + s(b) + k + (1 | g)", family=pn.Gaussian()), 150
    tables = (table(seed, 120).assign(y=lambda t: t.b + 3 * t.d) for seed in range(count))
    effects = pd.concat(quietly(model.fit, each, draws=400, **QUICK).effects() for each in tables)
    alarms = (effects[["p_flat", "p_straight"]] < 0.05).groupby(level=0).mean()
    alarms.loc["s(b)", "p_flat"] = 0
    assert alarms.max(axis=None) < 0.05 + MOST_Z * (0.05 * 0.95 / count) ** 0.5
