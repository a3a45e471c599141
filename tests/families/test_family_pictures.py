"""Rootograms, stacked probabilities and survival curves show what the fit says."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_close,
    assert_same_table,
    flat,
    posterior_of,
)
from outcomes import GRADES, TABLE, fitted, warped
from scipy import stats
from scipy.special import expit
from tables import laplace_fit

import porbnet_stan as pn


def test_stacked_probabilities_follow_a_warp():
    axes = warped("grade").plot().axes[0]
    assert axes.get_xscale() == "function"
    assert np.sum(np.unique(axes.collections[0].get_paths()[0].vertices[:, 0]) < 10) > 50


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
