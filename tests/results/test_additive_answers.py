"""Answers about an additive model, against the plain way to find each from draws of f."""

from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from additive import ROWS, smooth, stated
from helpers import assert_close, assert_same, flat, small_model
from scipy.integrate import simpson
from scipy.special import expit
from seeds import seeded

import porbnet_stan as pn

pytestmark = pytest.mark.filterwarnings("ignore::porbnet_stan.EdgeWarning")
TERMS = {
    "s(log(v), by=k)": smooth(3, learned=True),
    "s(v, period=4)": smooth(4),
    "s(u, w)": pn.Smooth(intensity=pn.ConstantIntensity(lengthscale=0.5), amplitude=0.5),
    "sqrt(v):u": 0.4,
    "(s(v) | g)": 0.2,
    "(1 + u | h)": 0.4,
}
FAMILIES = pytest.mark.parametrize("counts", [False, True])


@cache
def curves(counts=False):
    return stated(TERMS, pn.Binomial() if counts else None).sample_prior(ROWS, draws=30, seed=seeded(1))


def along_v(values, **held):
    return pd.DataFrame({"v": values, "u": ROWS.u.mean(), "w": ROWS.w.mean(), "k": "p"} | held)


@FAMILIES
def test_the_terms_add_up_to_f_and_each_needs_only_its_own_columns(counts):
    prior = curves(counts)
    columns = [["v", "k"], ["v"], ["u", "w"], ["u", "v"], ["g", "v"], ["u", "h"], ["k"]]
    parts = [
        flat(prior.sample_function(ROWS[own], terms=text)) for text, own in zip([*TERMS, "k"], columns, strict=True)
    ]
    bias = flat(prior.sample_function(ROWS, scale="link")) - sum(parts)
    assert_close(bias, bias[:, :1] * np.ones(len(ROWS)))
    for smooth_part in parts[:3]:
        assert_close(smooth_part.mean(axis=1), 0, atol=1e-8)
    population = prior.sample_function(ROWS.drop(columns=["g", "h"]), terms="population", scale="link")
    assert_close(flat(population), bias + sum(parts) - parts[4] - parts[5])
    assert_close(
        flat(prior.sample_function(ROWS, terms=["u : sqrt(v)", "s(log(v))", "1|h"])), parts[3] + parts[0] + parts[5]
    )
    assert_close(flat(prior.sample_function(ROWS.v.to_list(), terms="s(v,period=4)")), parts[1])


@FAMILIES
@pytest.mark.parametrize("wrt", ["u", "v"])
def test_derivatives_are_in_the_users_column(counts, wrt):
    rows, step = ROWS.assign(v=ROWS.v.clip(0.6, 8.9), u=ROWS.u.clip(0.1, 0.8), g=list("abcdxyzz")), 1e-4
    for order in (1, 2):
        lower = {"derivative": 1, "wrt": wrt} if order == 2 else {}
        above, below = (
            curves(counts).sample_function(rows.assign(**{wrt: rows[wrt] + s}), **lower) for s in (step, -step)
        )
        assert_close(
            curves(counts).sample_function(rows, derivative=order, wrt=wrt),
            (above - below) / (2 * step),
            rtol=1e-3,
            atol=1e-3,
        )


def test_a_new_group_keeps_its_effects_whatever_is_asked_with_it():
    prior, new = curves(), ROWS.assign(g="new")
    assert_close(prior.sample_function(new[3:5]), prior.sample_function(new)[..., 3:5])
    assert np.ptp(flat(prior.sample_function(new) - prior.sample_function(new.assign(g="other"))), axis=0).min() > 0
    assert_same(prior.contrast(new, new)["sd"], 0)


@FAMILIES
@pytest.mark.parametrize(
    "options", [{}, {"derivative": 1, "wrt": "v"}, {"derivative": 1, "wrt": "u"}, {"terms": "population"}]
)
def test_an_average_is_over_the_training_rows_on_the_response_scale(counts, options):
    new = pd.DataFrame({"v": [2.0, 5.5], "h": [1, 9]}, index=["a", "b"])
    plain = [
        curves(counts).sample_function(ROWS.assign(v=v, h=h), **options).mean("point")
        for v, h in zip(new.v, new.h, strict=True)
    ]
    assert_close(curves(counts).sample_function(new, average=True, **options), np.dstack(plain))
    assert list(curves(counts).predict(new, average=True, band="simultaneous", **options).index) == ["a", "b"]


@FAMILIES
def test_a_contrast_summarises_the_differences_and_its_band_holds_whole_draws(counts):
    prior, first = curves(counts), along_v(np.linspace(1, 9, 25), k="q").set_axis(range(100, 125))
    for second in (first.assign(k="p"), first[:1].assign(k="p")):
        differences = flat(prior.sample_function(first, terms="population")) - flat(
            prior.sample_function(second, terms="population")
        )
        table = prior.contrast(first, second, terms="population", level=0.8)
        assert table.index.equals(first.index)
        assert_close(
            table.T, [differences.mean(axis=0), differences.std(axis=0), *np.quantile(differences, [0.1, 0.9], axis=0)]
        )
        band = prior.contrast(first, second, terms="population", level=0.8, band="simultaneous").to_numpy()
        assert np.all((differences >= band[:, 2]) & (differences <= band[:, 3]), axis=1).mean() == pytest.approx(
            0.8, abs=0.04
        )


@FAMILIES
@pytest.mark.parametrize("derivative", [0, 1])
def test_peaks_and_integrals_hold_the_other_columns(counts, derivative):
    prior, grid, at = curves(counts), np.linspace(1, 8, 7001), {"k": "q", "g": "b", "u": 0.3}
    options = {"wrt": "v", "derivative": derivative} if derivative else {}
    # h is not named, so its effects are zero. A new label does not do that, so its term is left out by hand.
    rows, link = along_v(grid, **at, h=1), {"scale": "link"}
    f = flat(prior.sample_function(rows, **link) - prior.sample_function(rows, terms="(1 + u | h)"))
    values = expit(f) if counts else f
    if derivative:
        values = flat(prior.sample_function(rows, **link, **options)) * (values * (1 - values) if counts else 1)
    asked = {"between": (1, 8), "wrt": "v", "at": at, "derivative": derivative}
    for found, sign in ((prior.sample_maximum(**asked), 1), (prior.sample_minimum(**asked), -1)):
        assert_close(found["height"][0], sign * np.max(sign * values, axis=1), atol=2e-4)
        assert_close(found["location"][0], grid[np.argmax(sign * values, axis=1)], atol=2e-3)
    assert_close(prior.sample_integral(**asked)[0], simpson(values, x=grid), atol=1e-5)


def first_reached(grid, values, targets):
    reached = (values - targets) * np.sign(values[:, :1] - targets) <= 0
    return np.where(reached.any(axis=1), grid[reached.argmax(axis=1)], np.nan)


@FAMILIES
def test_a_crossing_is_where_f_first_reaches_a_level(counts):
    prior, grid = curves(counts), np.linspace(0.5, 9, 8501)
    values = flat(prior.sample_function(along_v(grid), terms="population"))
    height = 0.85 if counts else 2.0
    expected = first_reached(grid, values, height)
    assert 0 < np.isnan(expected).sum() < len(expected)
    np.testing.assert_allclose(prior.sample_crossing(height=height, wrt="v")[0], expected, atol=1.5e-3, equal_nan=True)
    quarter = first_reached(grid, values, 0.75 * values[:, :1] + 0.25 * values[:, -1:])
    assert_close(prior.sample_crossing(fraction=0.25, wrt="v")[0], quarter, atol=1.5e-3)
    ups = np.sum(np.diff((values > 0.5) * 1) == 1, axis=1)
    assert_same(prior.sample_upcrossings(height=0.5, wrt="v")[0], ups)


def test_a_porbnet_has_crossings_and_sections_too():
    table = ROWS.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS.v, "D"))
    prior = small_model("matern32", linear=["k", "w"]).sample_prior("u", "y", data=table, draws=30, seed=seeded(1))
    grid = np.linspace(0.05, 1, 4001)
    values = flat(prior.sample_function(pd.DataFrame({"u": grid, "k": "q", "w": 0.1})))
    found = prior.sample_crossing(height=0.4, at={"k": "q", "w": 0.1})[0]
    np.testing.assert_allclose(found, first_reached(grid, values, 0.4), atol=5e-4, equal_nan=True)
    assert_close(prior.sample_maximum(wrt="u").to_array(), prior.sample_maximum().to_array(), atol=1e-4)

    dated = pn.PoRBNet().sample_prior("day", data=table, draws=30, seed=seeded(1)).sample_crossing(height=1.5)
    assert dated.dtype.kind == "M"
    assert 0 < dated.isnull().sum() < 30


def test_a_lengthscale_is_that_of_each_rows_level_in_the_units_of_x():
    prior = curves()
    found = flat(prior.sample_lengthscale(ROWS[["v", "k"]], term="s(log(v), by=k)"))
    for level in "pq":
        rows = ROWS[ROWS.k == level]
        assert_close(found[:, rows.index], flat(prior.sample_lengthscale(rows.v, term=f"s(log(v)):k={level}")))
    assert prior.sample_lengthscale(ROWS, term="s(u, w)")["input"].to_numpy().tolist() == ["u", "w"]
    fixed = stated({"s(log(v))": pn.Smooth(intensity=pn.ConstantIntensity(lengthscale=0.5))})
    assert_close(fixed.sample_prior(ROWS, draws=1).sample_lengthscale([1, 4])[0, 0], [0.5, 2])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda c: c.predict(ROWS.drop(columns="g")), ValueError, 'no column .g.*terms="population".*average=True'),
        (lambda c: c.predict(ROWS.assign(k="r")), ValueError, "category 'r'"),
        (lambda c: c.predict(ROWS.assign(g=None)), ValueError, "missing"),
        (lambda c: c.predict(ROWS.assign(v=-1.0)), ValueError, "too low"),
        (lambda c: c.predict(ROWS.u), TypeError, "one DataFrame"),
        (lambda c: c.predict(ROWS, terms="s(u)"), ValueError, "no single term"),
        (lambda c: c.predict(ROWS, terms=[]), TypeError, "terms must be"),
        (lambda c: c.predict(ROWS, derivative=1, wrt="k"), ValueError, "wrt must name"),
        (lambda c: c.predict({"V": [1]}, average=True), ValueError, "none of the columns"),
        (lambda c: c.predict(ROWS, average=True, kind="observation"), ValueError, "average="),
        (lambda c: c.contrast(ROWS, ROWS[:2]), ValueError, "8 and 2"),
        (lambda c: c.sample_maximum(), ValueError, "wrt must name"),
        (lambda c: c.sample_maximum(wrt="v", at={"v": 1}), ValueError, "Leave it out"),
        (lambda c: c.sample_maximum(wrt="v", at={"sex": "F"}), ValueError, "'sex', but the model uses"),
        (lambda c: c.sample_maximum(wrt="v", at={"k": ["p", "q"]}), TypeError, "one value for each"),
        (lambda c: c.sample_crossing(wrt="v"), ValueError, "one of height= and fraction="),
        (lambda c: c.sample_crossing(wrt="v", fraction=50), ValueError, "between 0 and 1"),
        (lambda c: c.sample_lengthscale(ROWS), ValueError, "term= must name"),
        (lambda c: c.plot_term("k", ax=[1]), TypeError, "one matplotlib Axes"),
    ],
)
def test_a_question_that_cannot_be_answered_says_why(call, error, words):
    with pytest.raises(error, match=words):
        call(curves())


def test_the_plot_has_a_labelled_panel_for_each_term():
    panels = curves().plot().axes
    names = [axes.get_ylabel() if not axes.get_title() else axes.get_title() for axes in panels]
    assert names == [
        "s(log(v), by=k)",
        "effect of k",
        "s(v, period=4)",
        "s(u, w)",
        "sqrt(v):u",
        "(s(v) | g)",
        "(1 + u | h)",
    ]
    assert [axes.get_xlabel() for axes in panels] == ["v", "k", "v, over one cycle", "u", "v", "v", "u"]
    assert panels[0].get_xscale() == "log"
    own = plt.subplots()[1]
    assert curves().plot_term("s(v, period=4)", ax=own) is own
    x, y = own.lines[0].get_data()
    assert_close(y, curves().predict(x, terms="s(v, period=4)")["mean"])
