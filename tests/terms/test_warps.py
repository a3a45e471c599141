"""A smooth along a warp of x gives all its answers in x."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, flat, quietly
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import simpson
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.data.warps import Focus, Warp

QUICK = {"method": "laplace", "draws": 40, "seed": seeded(1), "progress": False}
X = np.r_[0, np.geomspace(0.01, 100, 120)]
TABLE = pd.DataFrame({"x": X, "y": np.random.default_rng(seeded(0)).normal(np.sin(np.arcsinh(X / 0.05)), 0.1)})
GRID = np.r_[0, np.geomspace(1e-4, 150, 6001)]  # which goes beyond the data


def fitted(kind, warp):
    if kind == "formula":
        return quietly(pn.Additive("y ~ s(x)", priors={"s(x)": pn.Smooth(warp=warp)}).fit, TABLE, **QUICK)
    return quietly(pn.PoRBNet(warp=warp).fit, "x", "y", data=TABLE, **QUICK)


@pytest.fixture(scope="module", params=[("formula", (0, 0.05)), ("net", (0, 0.05)), ("net", [(0, 0.05), (30, 5)])])
def fit(request):
    return fitted(*request.param)


@given(st.lists(st.tuples(st.floats(-100, 100), st.floats(0.01, 50)), min_size=1, max_size=4))
def test_a_warp_has_the_inverse_and_the_derivatives_that_it_says(foci):
    transform, x = Warp(tuple(Focus(*each) for each in foci)).transform, np.linspace(-150, 150, 31) + 0.123
    assert_close(transform.undo(transform.apply(x)), x, atol=1e-7)
    for function, slope in ((transform.apply, transform.first), (transform.first, transform.second)):
        assert_close((function(x + 1e-5) - function(x - 1e-5)) / 2e-5, slope(x), rtol=1e-3, atol=1e-7)


def test_a_warped_smooth_is_the_plain_smooth_of_the_warped_column():
    plain = pn.PoRBNet(warp=False, family=pn.Gaussian())
    by_hand = quietly(plain.fit, 0.05 * np.arcsinh(X / 0.05), TABLE.y, **QUICK)
    warped = quietly(pn.PoRBNet(warp=(0, 0.05), family=pn.Gaussian()).fit, X, TABLE.y, **QUICK)
    at = np.array([0.02, 3.0, 90.0])
    along = 0.05 * np.arcsinh(at / 0.05)
    assert_close(warped.predict(at), by_hand.predict(along), rtol=1e-5)
    assert_close(warped.sample_lengthscale(at), by_hand.sample_lengthscale(along) * np.hypot(1, at / 0.05), rtol=1e-5)


@pytest.mark.parametrize("order", [1, 2])
def test_derivatives_are_those_of_differences(fit, order):
    at = np.array([0.01, 0.3, 28.0, 140.0])
    step = 1e-4 * at
    above, below = (flat(fit.sample_function(at + side * step, derivative=order - 1)) for side in (1, -1))
    exact = flat(fit.sample_function(at, derivative=order))
    assert_close(exact / exact.std(axis=0), (above - below) / (2 * step) / exact.std(axis=0), atol=2e-3)


def test_integrals_peaks_and_crossings_are_those_of_a_fine_grid(fit):
    f, between = flat(fit.sample_function(GRID)), (0, 150)
    assert_close(fit.sample_integral(between=between).values[0], simpson(f, x=GRID), atol=2e-3)
    peak = fit.sample_maximum(between=between)
    assert_close(peak["height"].values[0], f.max(axis=1), atol=1e-4)
    assert_close(np.diag(flat(fit.sample_function(peak["location"].values[0]))), f.max(axis=1), atol=1e-4)
    crossing = fit.sample_crossing(height=0.6, between=between).values[0]
    assert_close(crossing, GRID[(f > 0.6).argmax(axis=1)], rtol=0.005)
    rises = np.sum((f[:, 1:] > 0.3) & (f[:, :-1] <= 0.3), axis=1)
    assert_close(fit.sample_upcrossings(height=0.3, between=between).values[0], rises)


def test_a_plot_stretches_its_axis_and_labels_it_in_x(fit):
    axes = fit.plot().axes[0]
    x, y = axes.lines[0].get_data()
    assert (x.min(), x.max()) == (0, 100)
    assert_close(np.interp(X, x, y) - y[0], (mean := fit.predict(X)["mean"]) - mean[0], atol=0.02)
    places = axes.transData.transform([(each, 0) for each in (0, 1, 100)])[:, 0]
    assert 0.3 < (places[1] - places[0]) / (places[2] - places[0]) < 0.7
    assert {0, 100} & set(axes.get_xticks())


def test_a_parameters_smooth_takes_the_warp_that_spreads_the_rows_but_not_one_for_a_spike():
    def warp_of_sd(table, warp):
        model = pn.Additive("y ~ s(x)", priors={"s(x)": pn.Smooth(warp=warp)}, family=pn.Gaussian(sd="~ s(x)"))
        return model.sample_prior(table, draws=2).model.family.sd.priors["s(x)"].warp

    assert warp_of_sd(TABLE, [(0, 0.05), (30, 0.1)]) == (0, 0.05)
    assert warp_of_sd(TABLE.assign(x=np.arange(len(X))), (30, 0.1)) is False


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: pn.Smooth(warp=True), TypeError, "warp must be False, a pair"),
        (lambda: pn.PoRBNet(warp=(1, 2, 3)), TypeError, "warp must be False, a pair"),
        (lambda: pn.PoRBNet(warp=[]), TypeError, "warp must be False, a pair"),
        (lambda: pn.PoRBNet(warp=(1, 0)), ValueError, "warp's width must be"),
        (lambda: pn.PoRBNet(warp=(np.nan, 1)), ValueError, "warp's center must be"),
        (lambda: pn.Additive("y ~ s(log(x))", priors={"s(log(x))": pn.Smooth(warp=(0, 1))}), ValueError, "no warp"),
        (lambda: pn.PoRBNet(warp=(0, 1)).sample_prior(np.c_[X, X**2]), ValueError, "smooth of one input"),
        (lambda: pn.PoRBNet(warp=("2020-01-01", 1)).sample_prior(X), TypeError, "warp has the time"),
    ],
)
def test_a_bad_warp_is_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()
