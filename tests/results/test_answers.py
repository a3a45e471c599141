"""Derivatives, extremes, integrals and bands, against brute force."""

import numpy as np
import pandas as pd
import pytest
from examples import TABLE
from helpers import (
    MOST_Z,
    PAPERS_MODEL,
    X,
    assert_close,
    assert_same_table,
    demonstration,
    flat,
    quick_fit,
    quietly,
    small_model,
    surface_model,
)
from scipy.integrate import simpson
from seeds import seeded

import porbnet_stan as pn

GRID = np.linspace(0, 1, 4001)
CORNERS = np.array([[0.0, 0, 0], [1, 1, 1]])


def prior(draws=60, **changes):
    wiggly = pn.CoxIntensity(min_lengthscale=0.02, gp_mean=-1.0)
    return small_model(wiggly, **changes).sample_prior(X, draws=draws, seed=seeded(1))


def approximation():
    x, y = demonstration(1)
    return quietly(PAPERS_MODEL.fit, x / 8 + 0.5, y, draws=40, seed=seeded(1))


CURVES = {
    "gaussian": lambda: prior(bias_mean=3.0),
    "binomial": lambda: prior(family=pn.Binomial()),
    "negative binomial": lambda: prior(family=pn.NegativeBinomial(), bias_mean=1.0),
    "fixed": approximation,
}


@pytest.fixture(scope="module", params=CURVES)
def curves(request):
    return CURVES[request.param]()


@pytest.mark.parametrize("scale", ["response", "link"])
def test_derivatives_match_finite_differences(curves, scale):
    x, step = np.array([0.7, 0.1, 0.43]), 1e-4
    below, at, above = (flat(curves.sample_function(x + shift, scale=scale)) for shift in (-step, 0, step))
    for order, expected in {1: (above - below) / (2 * step), 2: (above - 2 * at + below) / step**2}.items():
        exact = flat(curves.sample_function(x, derivative=order, scale=scale))
        assert_close(exact, expected, atol=2e-3 * expected.std())
        band = curves.predict(x, derivative=order, scale=scale, level=0.8)
        assert_close(band[["mean", "lower"]].T, [exact.mean(axis=0), np.quantile(exact, 0.1, axis=0)])


def test_partial_derivatives_are_in_each_inputs_own_units():
    table = pd.DataFrame({"km": [0, 1, 0.5], "m": [0, 900, 300]})
    surface, at = pn.PoRBNet().sample_prior(table, draws=10, seed=seeded(1)), table[2:]
    for position, (name, step) in enumerate({"km": 1e-5, "m": 1e-2}.items()):
        above, below = (surface.sample_function(at.assign(**{name: at[name] + shift})) for shift in (step, -step))
        for wrt in (name, position):
            exact = surface.sample_function(at, derivative=1, wrt=wrt)
            assert_close(exact, (above - below) / (2 * step), rtol=1e-4)
    with pytest.raises(ValueError, match=r"wrt must name.*'km', 'm'"):
        surface.predict(at, derivative=1)


def test_a_slope_needs_no_covariates_but_counts_one_that_is_its_input():
    fit = quick_fit(pn.PoRBNet(linear=["x", "kind"]), "x", "y", data=TABLE)
    above, below = (fit.sample_function(TABLE[3:4].assign(x=1 + shift)).values for shift in (1e-5, -1e-5))
    assert_close(fit.sample_function([1], derivative=1), (above - below) / 2e-5, atol=1e-3)


@pytest.mark.parametrize(("method", "pick"), [("sample_maximum", np.max), ("sample_minimum", np.min)])
def test_extremes_match_a_fine_grid(curves, method, pick):
    found, x = getattr(curves, method)(between=(0.1, 0.9)), GRID[400:-400]
    heights, places, f = found["height"].values[0], found["location"].values[0], flat(curves.sample_function(x))
    assert_close(heights, pick(f, axis=1), atol=1e-3 * f.std())
    assert_close(pick([heights, pick(f, axis=1)], axis=0), heights, atol=1e-7)
    assert_close(np.diag(flat(curves.sample_function(places))), heights, atol=1e-7)
    assert places.min() >= 0.1
    assert places.max() <= 0.9


@pytest.mark.parametrize("scale", ["response", "link"])
def test_integrals_match_quadrature(curves, scale):
    expected = simpson(flat(curves.sample_function(GRID[1000:], scale=scale)), x=GRID[1000:])
    assert_close(curves.sample_integral(between=(0.25, 1), scale=scale)[0], expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(("inputs", "side"), [(2, 101), (3, 31)])
def test_a_surfaces_maximum_and_integral(inputs, side):
    surface = surface_model("matern32", inputs, family=pn.Binomial()).sample_prior(
        CORNERS[:, :inputs], draws=15, seed=seeded(1)
    )
    axis = np.linspace(0, 1, side)
    grid = np.stack(np.meshgrid(*[axis] * inputs, indexing="ij"), axis=-1).reshape(-1, inputs)
    for scale in ("link", "response"):
        f = volume = flat(surface.sample_function(grid, scale=scale)).reshape(-1, *[side] * inputs)
        for _ in range(inputs):
            volume = simpson(volume, x=axis)
        assert_close(surface.sample_integral(scale=scale)[0], volume, atol=1e-5)
        found = surface.sample_maximum(between=[(0, 1)] * inputs, scale=scale).isel(chain=0)
        gain = found["height"].values - f.reshape(15, -1).max(axis=1)
        assert gain.min() > -1e-8  # a peak may rise between the grid's points, so its height is checked at its place
        places = np.column_stack([found[f"location_x{number + 1}"] for number in range(inputs)])
        assert 0 <= places.min() <= places.max() <= 1
        assert_close(np.diag(flat(surface.sample_function(places, scale=scale))), found["height"])


def test_a_network_with_no_units_is_flat():
    empty = small_model(pn.ConstantIntensity(lengthscale=1e4)).sample_prior(X, draws=5, seed=seeded(1))
    bias = empty.sample_function([0.5])[..., 0]
    assert_close([empty.sample_maximum()["height"], empty.sample_integral()], [bias, bias])
    assert not empty.predict(X, derivative=1, band="simultaneous").to_numpy().any()


@pytest.mark.parametrize("derivative", [0, 1])
def test_a_simultaneous_band_holds_its_share_of_fresh_curves_and_a_pointwise_one_does_not(derivative):
    model, x = small_model("matern32"), GRID[::40]
    drawn, fresh = (model.sample_prior(X, draws=4000, seed=seeded(seed)) for seed in (1, 2))
    f = flat(fresh.sample_function(x, derivative=derivative))

    def held(band):
        ends = drawn.predict(x, level=0.8, band=band, derivative=derivative)
        return np.all((f >= ends["lower"].to_numpy()) & (f <= ends["upper"].to_numpy()), axis=1).mean()

    assert held("simultaneous") == pytest.approx(0.8, abs=MOST_Z * np.sqrt(2 * 0.16 / 4000))
    assert held("pointwise") < 0.6


@pytest.mark.calibration
def test_posterior_bands_cover_truths_from_the_prior():
    model, x, count = small_model("matern32", family=pn.Gaussian(sd=0.3)), np.linspace(0, 1, 20), 150
    truths, grid, held = model.sample_prior(x, draws=count, seed=seeded(1)), GRID[::80], []
    for seed, y in enumerate(flat(truths.sample_observations(x, seed=seeded(1)))):
        fit = quick_fit(model, x, y, chains=1, warmup=60, draws=300, seed=seeded(seed))
        for derivative in (0, 1):
            truth = flat(truths.sample_function(grid, derivative=derivative))[seed]
            whole, each = (
                fit.predict(grid, level=0.7, band=b, derivative=derivative) for b in ("simultaneous", "pointwise")
            )
            held += [np.all((whole["lower"] <= truth) & (truth <= whole["upper"]))]
            held += [np.mean((each["lower"] <= truth) & (truth <= each["upper"]))]
    held = np.reshape(held, (count, 4))
    assert np.all(np.abs(held.mean(axis=0) - 0.7) < MOST_Z * held.std(axis=0) / np.sqrt(count))


def test_a_simultaneous_band_stays_in_range_and_does_not_depend_on_chunks(monkeypatch):
    chances = prior(500, family=pn.Binomial(), amplitude=3.0)
    band, pointwise = (chances.predict(GRID[::100], band=band) for band in ("simultaneous", "pointwise"))
    assert np.all((band["lower"] > 0) & (band["lower"] < pointwise["lower"]) & (band["upper"] < 1))
    monkeypatch.setattr("porbnet_stan.numerics.chunks.CHUNK", 1500)
    assert_same_table(chances.predict(GRID[::100], band="simultaneous"), band)


def test_the_prior_predictive_plot_shows_the_spread_of_new_observations():
    draws = small_model("matern32").sample_prior(X, draws=4000, seed=seeded(1))
    bands = {each.get_label(): each for each in draws.plot().axes[0].collections}
    vertices = bands["90% for a new observation"].get_paths()[0].vertices
    ends = vertices[vertices[:, 0] == 0, 1]
    y = flat(draws.sample_observations([0.0], seed=seeded(1)))
    assert np.mean((ends.min() < y) & (y < ends.max())) == pytest.approx(0.9, abs=MOST_Z * np.sqrt(0.09 / 4000))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.predict(X, derivative=3), "derivative must be 0, 1 or 2"),
        (lambda c: c.predict(X, wrt="x"), "need derivative="),
        (lambda c: c.predict(X, derivative=1, time_unit="day"), "holds numbers"),
        (lambda c: c.predict(X, band="both"), "band must be"),
        (lambda c: c.predict(X, kind="observation", band="simultaneous"), "describes y itself"),
        (lambda c: c.sample_maximum(between=(0.5, 0.2)), "between must run from low to high"),
        (lambda c: c.sample_minimum(between=[(0, 1), (0, 1)]), "one pair"),
        (lambda c: c.sample_integral(between=(0, 9)), "between .*has .* outside the model's region"),
    ],
)
def test_bad_questions(call, message):
    with pytest.raises(ValueError, match=message):
        call(prior(2))
