"""Two and three inputs."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_agree,
    assert_close,
    assert_same_table,
    bind,
    flat,
    independent_mean,
    present,
    quick_fit,
    z_score,
)
from seeds import seeded

import porbnet_stan as pn


def surface(table):
    """Three times as smooth along the second input as along the first, in shares of their ranges."""
    return np.sin(6 * table.km) * np.cos(2 * table.metres / 1000)


def simulate(rows, seed=0):
    rng = np.random.default_rng(seeded(seed))
    table = pd.DataFrame(rng.random((rows, 3)) * [1, 1000, 5], columns=["km", "metres", "depth"])
    return table.assign(y=rng.normal(surface(table), 0.1))


TABLE, INPUTS = simulate(150), ["km", "metres"]


@pytest.fixture(scope="module")
def fit():
    return quick_fit(pn.PoRBNet(), INPUTS, "y", data=TABLE, warmup=150, draws=100)


def test_a_surface_and_its_inputs_relative_scale_are_recovered(fit):
    new = simulate(200, seed=1)
    assert np.sqrt(np.mean((present(fit.predict(new))["mean"] - surface(new)) ** 2)) < 0.06
    lengthscale = fit.sample_lengthscale(new[:3])
    assert lengthscale.dims == ("chain", "draw", "point", "input")
    ratio = lengthscale.sel(input="metres") / lengthscale.sel(input="km")
    assert 1500 < present(ratio).median() < 6000
    assert fit.summary().loc["lengthscale_ratio[metres]", "mean"] == pytest.approx(float(ratio.mean()))


def test_columns_are_matched_by_name_and_arrays_by_position(fit):
    expected = fit.predict(TABLE[INPUTS].to_numpy()[:5])
    assert_same_table(fit.predict(TABLE[:5].iloc[:, ::-1]), expected)
    with pytest.raises(ValueError, match="no column 'metres'"):
        fit.predict(TABLE[["km", "depth"]])
    with pytest.raises(ValueError, match="must have 2 columns"):
        fit.predict([0.5, 0.5])


def test_isotropic_inputs_share_one_lengthscale():
    fit = quick_fit(pn.PoRBNet(isotropic=True), ["km", "depth"], "y", data=TABLE[:50])
    assert_close(*fit.sample_lengthscale(TABLE[:5]).transpose("input", ...))
    assert not fit.summary().index.str.contains("ratio").any()


@pytest.mark.slow
@pytest.mark.parametrize("inputs", [2, 3])
def test_the_prior_variance_does_not_change_with_the_lengthscale(no_stan, inputs):
    x = np.array([[-1.0] * inputs, [1.0] * inputs])
    intensities = [
        pn.ConstantIntensity(lengthscale=0.7),
        pn.ConstantIntensity(lengthscale=[1.2, 0.5, 0.9][:inputs]),
        pn.FixedIntensity(lengthscale=lambda x: 0.9 + 0.05 * x[:, 0]),
    ]
    for intensity in intensities:
        model = pn.PoRBNet(intensity=intensity, amplitude=2.0, bias_sd=0.5, region=[(-3, 3)] * inputs, isotropic=False)
        f = flat(model.sample_prior(x, draws=5000, seed=seeded(1)).sample_function(x))
        assert_agree(dict(enumerate(z_score(independent_mean(f**2), (4.25, 0)))))


def test_each_input_has_its_own_lengthscale_in_the_prior_covariance(no_stan):
    intensity = pn.ConstantIntensity(lengthscale=(1.0, 30.0))
    model = pn.PoRBNet(intensity=intensity, amplitude=1.0, bias_sd=1e-6, region=[(-4, 4), (-120, 120)])
    x = np.array([[0.0, 0], [1, 0], [0, 60]])
    assert_close(model.prior_covariance(x)[0], np.exp([0, -0.5, -2]), atol=1e-6)
    f = flat(model.sample_prior(x, draws=8000, seed=seeded(1)).sample_function(x))
    assert_agree(dict(enumerate(z_score(independent_mean(f * f[:, :1]), (np.exp([0, -0.5, -2]), 0)))))


@pytest.mark.slow
@pytest.mark.parametrize(
    "intensity", [pn.ConstantIntensity(), pn.FixedIntensity(lengthscale=lambda x: 10 + 5 * x[:, 0] ** 2)]
)
def test_every_intensity_fits_two_inputs(intensity):
    fit = quick_fit(pn.PoRBNet(intensity=intensity), INPUTS, "y", data=TABLE, warmup=100)
    assert np.sqrt(np.mean((present(fit.predict(TABLE))["mean"] - surface(TABLE)) ** 2)) < 0.06


def test_two_inputs_are_plotted_as_maps(fit):
    maps = {axes.get_title(): axes.collections[0] for axes in fit.plot().axes if axes.get_title()}
    assert list(maps) == ["mean of f", "sd of f", "median lengthscale"]
    corners = TABLE[INPUTS].agg(["min", "max"])
    assert_close(maps["mean of f"].get_array().ravel()[[0, -1]], fit.predict(corners)["mean"])
    plt.close("all")


@pytest.mark.slow
def test_three_inputs_are_fitted_and_plotted_as_slices():
    fit = quick_fit(pn.PoRBNet(), [*INPUTS, "depth"], "y", data=TABLE, chains=1, warmup=100)
    assert np.sqrt(np.mean((present(fit.predict(TABLE))["mean"] - surface(TABLE)) ** 2)) < 0.08
    titles = [axes.get_title().replace("\n", " ") for axes in fit.plot().axes if axes.get_title()]
    assert len(titles) == 9
    assert all(" at depth = " in title for title in titles)
    plt.close("all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"intensity": pn.ConstantIntensity(lengthscale=(0.01, 10))},
            "units, and with 2 inputs and 150 rows the limit",
        ),
        ({"intensity": pn.ConstantIntensity(lengthscale=(1, 2, 3))}, "lengthscale has 3 values, but x has 2"),
        ({"intensity": pn.ConstantIntensity(lengthscale=(1, 2)), "isotropic": True}, "isotropic=True"),
        ({"region": (-1, 2)}, "one pair .* for each of the 2 inputs"),
        ({"region": [(-1, 2), (0, 10)]}, "must contain all of .*'metres'"),
    ],
)
def test_refusals(no_stan, options, message):
    with pytest.raises(ValueError, match=message):
        pn.PoRBNet(**options).fit(INPUTS, "y", data=TABLE)


@pytest.mark.parametrize(("inputs", "side"), [(2, 8), (2, 20), (3, 5), (3, 8)])
def test_the_defaults_serve_a_region_far_wider_than_the_rows(inputs, side):
    x = np.random.default_rng(seeded(0)).random((100, inputs))
    bound = bind(pn.PoRBNet(region=[(0, side)] * inputs), x, x.sum(axis=1))
    assert_close(bound.model.region, [(0, side)] * inputs)
