"""Every answer about f is about the same f, also when an input has a linear term of its own."""

import numpy as np
import pandas as pd
import pytest
from helpers import flat, quick_fit, quietly
from scipy.integrate import simpson
from seeds import seeded

import porbnet_stan as pn

X = np.linspace(100, 106, 30)
TABLE = pd.DataFrame({"x": X, "side": np.resize(["a", "b"], 30), "y": np.sin(X) + 2 * (X - 100)})
TABLE["count"] = np.round(np.exp(TABLE.y / 4))
GRID = pd.DataFrame({"x": np.linspace(100, 106, 1201), "side": "a"})


@pytest.fixture(scope="module", params=["y", "count"])
def fit(request):
    family = pn.Gaussian(sd=0.3) if request.param == "y" else pn.NegativeBinomial(dispersion=50)
    model = pn.PoRBNet(
        intensity=pn.ConstantIntensity(lengthscale=1.0), family=family, linear=["side", "x"], amplitude=0.5
    )
    return quick_fit(model, "x", request.param, data=TABLE)


@pytest.mark.parametrize("scale", ["response", "link"])
def test_peaks_areas_crossings_and_slopes_have_the_line(fit, scale):
    f = flat(fit.sample_function(GRID, scale=scale))
    assert np.abs(f - flat(fit.sample_function(GRID, scale=scale, terms="smooth"))).max(axis=1).min() > 0.3
    for method, pick in ((fit.sample_maximum, np.max), (fit.sample_minimum, np.min)):
        np.testing.assert_allclose(method(scale=scale)["height"].values.ravel(), pick(f, axis=1), atol=1e-3)
    area = simpson(f[:, 600:], x=GRID.x[600:])
    np.testing.assert_allclose(fit.sample_integral(between=(103, 106), scale=scale).values.ravel(), area, rtol=1e-5)
    height = np.quantile(f, 0.9)
    crossings = np.sum((f[:, 1:] > height) & (f[:, :-1] <= height), axis=1)
    assert crossings.any()
    np.testing.assert_array_equal(fit.sample_upcrossings(height=height, scale=scale).values.ravel(), crossings)
    for order, expected in {1: (f[:, 2:] - f[:, :-2]) / 0.01, 2: np.diff(f, 2) / 0.005**2}.items():
        np.testing.assert_allclose(
            flat(fit.sample_function(GRID[1:-1], derivative=order, scale=scale)), expected, atol=0.02
        )


def test_the_plots_and_arviz_have_the_line(fit):
    for figure, label in ((fit.plot(), "mean of f"), (pn.plot_comparison({"fit": fit}), "fit")):
        lines = {line.get_label(): line.get_data() for line in figure.axes[0].lines}
        x, mean = lines[label]
        np.testing.assert_allclose(mean, fit.predict(pd.DataFrame({"x": x, "side": "a"}))["mean"])
    if "data less covariates" in lines:
        effect = fit.summary().loc["coefficient[side=b]", "mean"] * (TABLE.side == "b")
        np.testing.assert_allclose(lines["data less covariates"][1], TABLE.y - effect, atol=1e-9)
    f = fit.to_arviz(["posterior"])["posterior"]["f"]
    np.testing.assert_allclose(f, fit.sample_function(pd.DataFrame({"x": f["grid"], "side": "a"}), scale="link"))


@pytest.mark.parametrize("z", [np.resize([3.0, 9, 4], 30), np.resize([True, False], 30)], ids=["numbers", "flag"])
def test_a_surface_has_the_line_along_its_own_input(z):
    table = TABLE.assign(z=z)
    # The grid below has 30 steps or more to a lengthscale, so it misses a peak's height by under a thousandth.
    intensity = pn.ConstantIntensity(lengthscale=(1.5, 0.4 * np.ptp(z.astype(float))))
    prior = pn.PoRBNet(intensity=intensity, linear=["z"]).sample_prior(
        ["x", "z"], "y", data=table, draws=8, seed=seeded(1)
    )
    across, up = np.linspace(100, 106, 121), np.linspace(float(z.min()), float(z.max()), 121)
    f = flat(prior.sample_function(np.column_stack([each.ravel() for each in np.meshgrid(across, up, indexing="ij")])))
    volume = simpson(simpson(f.reshape(8, 121, 121), x=up), x=across)
    np.testing.assert_allclose(prior.sample_integral()[0], volume, rtol=1e-4, atol=1e-3)
    np.testing.assert_allclose(prior.sample_maximum()["height"][0], f.max(axis=1), atol=0.05)
    np.testing.assert_allclose(prior.plot().axes[0].collections[0].get_array().ravel()[-1], f[0, -1])
    coefficient = flat(prior.sample_function(table[:2]) - prior.sample_function(table[:2], terms="smooth")) @ [1, -1]
    slopes = [flat(prior.sample_function(table[:1], derivative=1, wrt="z", terms=each)) for each in ("all", "smooth")]
    np.testing.assert_allclose((slopes[0] - slopes[1])[:, 0] * (float(z[0]) - float(z[1])), coefficient)


@pytest.mark.parametrize("model", [pn.PoRBNet(), pn.Additive("y ~ s(x)")], ids=["PoRBNet", "Additive"])
def test_a_model_of_one_input_labels_its_points_and_scores_a_dict_of_lists(model):
    columns = {"x": "x", "y": "y"} if isinstance(model, pn.PoRBNet) else {}
    fit = quietly(model.fit, **columns, data=TABLE, method="laplace", draws=8, seed=seeded(1), progress=False)
    rows = TABLE[5:8]
    np.testing.assert_array_equal(fit.sample_function(rows)["x"], rows.x)
    scores = fit.log_predictive_density({"x": rows.x.tolist()}, rows.y)
    np.testing.assert_array_equal(scores, fit.log_predictive_density(rows, "y"))
