"""Rows with no trials or no exposure, tables that hold only bounds, and times that come as text."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import quietly
from scipy import special
from seeds import seeded

import porbnet_stan as pn

SHORT = {"chains": 1, "cores": 1, "warmup": 20, "draws": 20, "progress": False}
COUNTS = [
    pn.Binomial(trials="n"),
    pn.BetaBinomial(trials="n"),
    pn.Poisson(exposure="n"),
    pn.NegativeBinomial(exposure="n"),
]


def counts():
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"x": rng.uniform(0, 4, 60), "n": [8, 0, 0] * 20})
    return table.assign(y=rng.binomial(table.n, 0.1 + table.x / 5))


@pytest.mark.parametrize("family", COUNTS, ids=lambda each: type(each).__name__)
def test_an_empty_row_is_certain_to_have_no_events_and_sets_no_default(family):
    table, model = counts(), pn.Additive("y ~ x", family=family)
    fit, empty = quietly(model.fit, table, seed=seeded(1), **SHORT), table[table.n == 0]
    np.testing.assert_allclose(quietly(fit.log_predictive_density, empty, "y"), 0, atol=1e-12)
    assert not quietly(fit.predict, empty, kind="observation").to_numpy().any()
    assert not quietly(fit.sample_observations, empty).any()
    assert (quietly(fit.predict, empty)["mean"] > 0).all()
    densities, shapes = fit.ensemble.leave_one_out(empty.index.to_numpy())
    assert np.allclose(densities, 0)
    assert (shapes < 0).all()
    without = quietly(model.fit, table[table.n > 0], seed=seeded(1), **SHORT).model
    assert (fit.model.bias_mean, fit.model.bias_sd) == pytest.approx((without.bias_mean, without.bias_sd))


@pytest.mark.parametrize("family", COUNTS[::2], ids=lambda each: type(each).__name__)
def test_empty_rows_leave_the_exact_posterior_as_it_is(family):
    table, grid = counts()[:12], np.linspace(-6, 6, 2001)
    cumulant = np.exp(grid) if isinstance(family, pn.Poisson) else np.logaddexp(0, grid)
    exact = special.softmax(table.y.sum() * grid - table.n.sum() * cumulant - grid**2 / 2)
    model = pn.Additive("y ~ 1", family=family, bias_mean=0, bias_sd=1)
    bias = quietly(model.fit, table, seed=seeded(2), **SHORT | {"draws": 600}).summary().loc["bias"]
    sd = np.sqrt(exact @ grid**2 - (exact @ grid) ** 2)
    assert abs(bias["mean"] - exact @ grid) < 4.5 * sd / np.sqrt(bias["ess_bulk"])
    assert abs(bias["sd"] / sd - 1) < 4.5 / np.sqrt(2 * min(bias["ess_bulk"], bias["ess_tail"]))


def test_a_curve_is_fitted_through_empty_rows():
    table = counts()
    fit = quietly(pn.PoRBNet(family=COUNTS[2]).fit, "x", "y", data=table, seed=seeded(3), **SHORT)
    assert np.isfinite(quietly(fit.predict, table).to_numpy()).all()
    plt.close(figure := fit.plot())
    assert np.isfinite(figure.axes[0].lines[-1].get_ydata()).sum() == 20


@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        (pn.Poisson(exposure="n"), {"n": [1, 0, 0, 2]}, "1 impossible value, the first in row 1.*'n' is zero"),
        (pn.Poisson(exposure="n"), {"n": 0, "y": 0}, "'n' is zero in every row"),
        (pn.Binomial(trials="n"), {"n": 0, "y": 0}, "'n' is zero in every row"),
        (pn.Gaussian(censored="n"), {"n": True}, "'n' marks every row as right-censored"),
        (pn.StudentT(censored="n"), {"n": "left"}, "'n' marks every row as left-censored"),
        (pn.LogNormal(censored="n"), {"n": "right", "y": [1, 2, 3, 4]}, "every row as right-censored"),
        (pn.Gaussian(correlation=pn.AR1(time="n")), {"n": list("abcd")}, "'n'.* the text 'a', which is not a date"),
    ],
)
def test_rows_that_cannot_be_fitted_are_refused(no_stan, family, changes, message):
    table = pd.DataFrame({"x": [1, 2, 3, 4], "y": [0, 1, 0, 1]} | changes)
    with pytest.raises(ValueError, match=message):
        pn.PoRBNet(family=family).fit("x", "y", data=table)
    with pytest.raises(ValueError, match=message):
        pn.Additive("y ~ x", family=family).fit(table)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_the_times_of_a_serial_noise_may_be_text(zone):
    days = pd.date_range("2024-03-10", periods=30, tz=zone)
    table = pd.DataFrame({"day": days, "y": np.random.default_rng(seeded(0)).normal(size=30).cumsum()})
    text = table.assign(day=[each.isoformat() for each in days])
    model = pn.Additive("y ~ 1", family=pn.Gaussian(correlation=pn.AR1(time="day")))
    fit, of_text = (quietly(model.fit, each[:20], seed=seeded(4), **SHORT) for each in (table, text))
    expected = quietly(fit.predict, table[20:], kind="observation")
    for each in (fit, of_text):
        pd.testing.assert_frame_equal(quietly(each.predict, text[20:], kind="observation"), expected)


def test_empty_rows_neither_hide_a_misfit_nor_show_in_a_plot(tmp_path):
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"x": rng.uniform(size=600), "n": [30, 0, 0, 0, 0, 0] * 100})
    table["y"] = rng.binomial(table.n, rng.beta(2, 2, 600))
    fit = quietly(pn.Additive("y ~ x", family=COUNTS[0]).fit, table, seed=seeded(5), **SHORT)
    assert "BetaBinomial" in fit.diagnose().misfits[0]
    plt.close(figure := fit.plot())
    assert len(figure.axes[0].collections[-1].get_offsets()) == 100
    fit.report(tmp_path / "fit.html")


def test_a_fit_to_bounds_on_both_sides_says_what_it_cannot_tell_apart():
    table = counts().assign(side=["left", "right"] * 30)
    fit = quietly(pn.Additive("x ~ 1", family=pn.Gaussian(censored="side")).fit, table, seed=seeded(6), **SHORT)
    assert "every row as censored" in " ".join(fit.diagnose().notes)


def test_the_time_of_a_serial_noise_is_read_in_the_zone_of_its_input():
    days = pd.date_range("2024-03-10", periods=30, tz="Europe/Berlin")
    table = pd.DataFrame({"day": days, "y": np.random.default_rng(seeded(0)).normal(size=30).cumsum()})
    model = pn.Additive("y ~ day", family=pn.Gaussian(correlation=pn.AR1(time="day")))
    fit = quietly(model.fit, table[:20], seed=seeded(7), **SHORT)
    rows = table[15:], table[15:].assign(day=days[15:].strftime("%Y-%m-%d"))
    expected, found = (quietly(fit.predict, each, kind="observation") for each in rows)
    pd.testing.assert_frame_equal(found, expected)
