"""Beyond the data, a smooth whose region was not stated goes over to its prior."""

import warnings

import numpy as np
import pandas as pd
import pytest
from examples import FILES
from helpers import assert_agree, assert_close, assert_same, flat, independent_mean, quietly, z_score
from scipy.integrate import simpson
from seeds import seeded

import porbnet_stan as pn

QUICK = {"method": "laplace", "draws": 60, "seed": seeded(1), "progress": False}
X = np.linspace(0, 1, 60)
Y = np.random.default_rng(seeded(0)).normal(np.sin(9 * X), 0.1)
PLANE = np.random.default_rng(seeded(2)).random((80, 2))
STANDARD = {"amplitude": 2.0, "bias_mean": 0.0, "bias_sd": 1e-6}


def covariance_scores(prior, x, lengthscales, steps):
    """The z score of each point's covariance with one that lies so many lengthscales on."""
    f, moved = (flat(prior.sample_function(each)) for each in (x, x + steps * np.array(lengthscales)))
    return dict(enumerate(z_score(independent_mean(f * moved), (4 * np.exp(-0.5 * steps**2), 0))))


@pytest.fixture(scope="module")
def fit():
    return quietly(pn.PoRBNet(family=pn.Gaussian()).fit, X, Y, **QUICK)


def test_the_variance_has_no_dip_at_the_end_of_the_region_and_far_away_the_covariance_is_the_priors():
    model = pn.PoRBNet(intensity=pn.ConstantIntensity(lengthscale=0.1), s0=0.5, **STANDARD)
    prior = model.sample_prior(X, draws=4000, seed=seeded(1))
    low, high = prior.model.region
    x = np.array([low - 0.05, low, low + 0.05, high - 0.1, high, high + 0.1, -50, 1e6])[:, None]
    assert_agree(covariance_scores(prior, x, [0.1], 0))
    assert_agree(covariance_scores(prior, x[-2:], [0.1], 1))


def test_a_surface_goes_on_beyond_its_sides_and_corners():
    model = pn.PoRBNet(intensity=pn.ConstantIntensity(lengthscale=(0.3, 0.1)), s0=1.0, **STANDARD)
    prior = model.sample_prior(PLANE, draws=3000, seed=seeded(1))
    (_, right), (_, top) = prior.model.region
    x = np.array([(right, 0.5), (0.5, top), (right, top), (9, 0.5), (0.5, -9), (-9, 9), (9, top)])
    assert_agree(covariance_scores(prior, x, [0, 0.1], 0))
    assert_agree(covariance_scores(prior, x[3:6], [0, 0.1], 1))


def test_a_row_does_not_depend_on_the_others_on_a_batch_of_draws_or_on_saving(fit, tmp_path):
    at = np.array([0.5, 1.2, 3.0, -40.0])
    together = flat(fit.sample_function(at))
    fit.save(tmp_path / "fit.nc")
    assert_same(flat(pn.load(tmp_path / "fit.nc").sample_function(at)), together)
    assert_close(np.hstack([flat(fit.sample_function([each])) for each in at]), together, atol=1e-12)
    assert_close(fit.ensemble.thinned(20).at(at[:, None]), together[::3], atol=1e-12)


def test_among_the_data_it_adds_nothing_and_the_fits_model_is_as_open(fit):
    closed = quietly(fit.model.with_options(region=tuple(fit.model.region)).fit, X, Y, **QUICK)
    assert_close(fit.predict(X), closed.predict(X), rtol=1e-6)
    assert_close(quietly(fit.model.fit, X, Y, **QUICK).predict([9.0]), fit.predict([9.0]), rtol=0.01)
    with pytest.raises(ValueError, match="outside the model's region"):
        closed.predict([9.0])


@pytest.mark.parametrize("order", [1, 2])
def test_derivatives_are_those_of_differences(fit, order):
    at = np.array([1.0, 1.01, 1.2, 1.3, -0.3, 7.0])
    above, below = (flat(fit.sample_function(at + side * 1e-4, derivative=order - 1)) for side in (1, -1))
    exact = flat(fit.sample_function(at, derivative=order))
    assert_close(exact / exact.std(axis=0), (above - below) / 2e-4 / exact.std(axis=0), atol=0.01)


@pytest.mark.parametrize("options", [{}, {"wrt": 0}])
def test_whole_curves_include_it(fit, options):
    grid = np.linspace(0.5, 4, 3501)
    f, asked = flat(fit.sample_function(grid)), {"between": (0.5, 4), **options}
    assert_close(fit.sample_integral(**asked).values[0], simpson(f, x=grid), atol=1e-4)
    assert_close(fit.sample_minimum(**asked)["height"].values[0], f.min(axis=1), atol=1e-3)
    rises = np.sum((f[:, 1:] > 0) & (f[:, :-1] <= 0), axis=1)
    assert np.mean(fit.sample_upcrossings(height=0, **asked).values[0] == rises) > 0.9


def test_the_peak_of_a_surface_includes_it():
    prior = pn.PoRBNet(intensity=pn.ConstantIntensity(lengthscale=(0.5, 0.5))).sample_prior(
        PLANE, draws=8, seed=seeded(1)
    )
    grid = np.stack(np.meshgrid(*[np.linspace(2, 3, 101)] * 2), axis=-1).reshape(-1, 2)
    peak = prior.sample_maximum(between=[(2, 3), (2, 3)])
    assert_close(peak["height"].values[0], flat(prior.sample_function(grid)).max(axis=1), atol=2e-3)


def test_a_ten_year_forecast_follows_the_line_and_widens_with_no_warning():
    months = pd.date_range("2010-01-01", periods=264, freq="MS")
    steps = np.arange(144)
    y = np.random.default_rng(seeded(0)).normal(steps / 12 + np.sin(steps / 4) + np.sin(np.pi * steps / 6), 0.2)
    model = pn.Additive('y ~ s(month) + s(month, period="year")', family=pn.Gaussian(sd="~ s(month)"))
    fit = quietly(model.fit, pd.DataFrame({"month": months[:144], "y": y}), **QUICK | {"draws": 1000})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        band = fit.predict(pd.DataFrame({"month": months[143::24]}), kind="observation")
    assert abs(band["mean"].iloc[-1] - 263 / 12) < 3 * band["sd"].iloc[-1] < 15
    assert (band["sd"].diff()[1:] > -0.1 * band["sd"][1:]).all()
    assert band["sd"].iloc[-1] > 3 * band["sd"].iloc[0]


@pytest.mark.parametrize("version", ["version-1", "version-2.3"])
def test_a_released_fit_goes_on_from_the_ends_of_its_default_region(version):
    fit = pn.load(FILES / version / "student.nc")
    (low, high), name = fit.model.region, fit.ensemble.design.inputs.name
    with pytest.warns(pn.EdgeWarning):
        f = flat(
            fit.sample_function(pd.DataFrame({name: [high, high + 1e-6, high + 100 * (high - low)]}), terms="smooth")
        )
    assert_close(f[:, 1], f[:, 0], atol=1e-4)
    assert f[:, 2].std() > 0.3 * fit.summary().loc["amplitude", "mean"]
