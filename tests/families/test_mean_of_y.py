"""Answers on the scale of the response describe y itself, also where f alone does not give its mean."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_close,
    flat,
    posterior_of,
)
from outcomes import FAMILIES, TABLE, fitted, warped
from scipy import integrate
from seeds import seeded
from tables import laplace_fit

import porbnet_stan as pn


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
