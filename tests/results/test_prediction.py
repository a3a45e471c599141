import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import (
    X,
    Y,
    assert_agree,
    assert_close,
    assert_same,
    assert_same_table,
    flat,
    independent_mean,
    quick_fit,
    quietly,
    small_model,
    z_score,
)
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.numerics import chunks

TIMES = pd.Series([40.0, 5.0, 21.0, 5.0], index=list("wxyz"), name="times")


def test_function_draws_are_the_stored_networks(fit, motorcycle):
    (draws, constant), x = (
        fit.ensemble.draws.terms,
        (TIMES.to_numpy() - motorcycle.times.min()) / np.ptp(motorcycle.times),
    )
    last = slice(len(draws["centers"]) - draws["n_units"][-1], None)
    units = np.exp(-0.5 * ((x[:, None] - draws["centers"][last, 0]) * draws["inverse_widths"][last, 0]) ** 2)
    expected = motorcycle.accel.mean() + motorcycle.accel.std(ddof=0) * (
        constant["bias"][-1] + units @ draws["weights"][last]
    )
    assert_close(fit.sample_function(TIMES)[-1, -1], expected, atol=1e-5)


def test_a_units_width_is_the_lengthscale_at_its_center(fit):
    draws, scaling = fit.ensemble.draws.terms[0], fit.ensemble.bound.x_scaling
    first = slice(draws["n_units"][0])
    lengthscales = fit.sample_lengthscale(scaling.to_user(draws["centers"][first]))[0, 0]
    assert_close(lengthscales, scaling.unit * np.sqrt(2) / draws["inverse_widths"][first, 0])


def test_predict_summarises_the_function_draws_on_the_callers_index(fit):
    draws, table = fit.sample_function(TIMES), fit.predict(TIMES, level=0.8)
    assert draws.dims == ("chain", "draw", "point")
    assert list(draws["point"].values) == list(table.index) == list("wxyz")
    expected = [flat(draws).mean(0), flat(draws).std(0), *np.quantile(flat(draws), [0.1, 0.9], axis=0)]
    assert_close(table[["mean", "sd", "lower", "upper"]].T, expected)


def test_an_observations_interval_holds_its_level_of_the_mixture(fit):
    table = fit.predict(TIMES, level=0.95, kind="observation")
    noise = stats.norm(flat(fit.sample_function(TIMES)), flat(fit.sample_noise_sd(TIMES)))
    assert_close(noise.cdf(table["lower"]).mean(0), 0.025, atol=1e-6)
    assert_close(noise.cdf(table["upper"]).mean(0), 0.975, atol=1e-6)
    squares = (flat(fit.sample_observations(TIMES, seed=seeded(1))) - table["mean"].to_numpy()) ** 2
    assert_agree(dict(enumerate(z_score(independent_mean(squares), (table["sd"] ** 2, 0)))))


def test_the_predictive_density_is_the_posterior_average(fit):
    new = pd.DataFrame({"accel": [0.0, 3.0, -100.0, 80.0], "times": TIMES})
    noise = stats.norm(flat(fit.sample_function(new)), flat(fit.sample_noise_sd(new)))
    for y in ("accel", new, new["accel"], new["accel"].tolist()):
        density = fit.log_predictive_density(new, y)
        assert_close(density, np.log(noise.pdf(new["accel"]).mean(0)))
        assert density.index.equals(new.index)


@pytest.mark.parametrize("kind", ["function", "observation"])
def test_a_row_predicts_alike_alone_in_a_batch_and_in_chunks(fit, kind, monkeypatch):
    batch = fit.predict(TIMES, kind=kind)
    assert_close(fit.predict(21.0, kind=kind), batch.loc[["y"]])
    monkeypatch.setattr(chunks, "CHUNK", 3 * fit.ensemble.n_draws)
    assert_same_table(fit.predict(TIMES, kind=kind), batch)


@pytest.mark.slow
def test_a_million_points_never_form_draws_times_points():
    fit, x = quick_fit(small_model("matern32"), X, Y, draws=100), np.linspace(0, 1, 1_000_000)
    tracemalloc.start()
    table = fit.predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(table) == 1_000_000
    assert peak < 8 * 200 * 1_000_000 / 8


@pytest.fixture(scope="module")
def boxed(motorcycle):
    model = pn.PoRBNet(region=(-15, 75), family=pn.Gaussian())
    return quietly(model.fit, "times", "accel", data=motorcycle, method="laplace", draws=200, seed=seeded(1))


@pytest.mark.parametrize("method", ["predict", "sample_function", "sample_observations", "sample_lengthscale"])
def test_prediction_outside_a_stated_region_is_refused(boxed, method):
    with pytest.raises(ValueError, match=r"1 of 2 values outside .* 500.* region="):
        getattr(boxed, method)([10, 500])


def test_prediction_warns_only_near_the_edge_of_a_stated_region(boxed, recwarn):
    boxed.predict([-1.0, 30, 61])
    assert not recwarn.list
    with pytest.warns(pn.EdgeWarning, match="region="):
        boxed.predict([30, 74.5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.predict([1.0], level=90), "level"),
        (lambda fit: fit.predict([1.0], kind="mean"), "kind"),
        (lambda fit: fit.predict([np.nan]), "missing"),
        (lambda fit: fit.predict(pd.DataFrame({"time": [1.0]})), "no column 'times'"),
        (lambda fit: fit.log_predictive_density([1, 2], [1]), "rows"),
        (lambda fit: fit.to_arviz(["prior"]), "groups"),
    ],
)
def test_bad_requests(fit, call, message):
    with pytest.raises(ValueError, match=message):
        call(fit)


def test_the_plot_has_the_data_the_band_and_the_lengthscale(fit, motorcycle):
    top, bottom = fit.plot().axes
    lines = {line.get_label(): line.get_xydata() for line in top.lines}
    assert_same(lines["data"], motorcycle)
    assert_close(lines["mean of f"][:, 1], fit.predict(lines["mean of f"][:, 0])["mean"])
    x, median = bottom.lines[0].get_data()
    assert_close(median, fit.sample_lengthscale(x).median(["chain", "draw"]))
    assert len(top.collections) == 2
    assert (top.get_ylabel(), bottom.get_xlabel()) == ("accel", "times")
    plt.close("all")


def test_a_prior_plots_example_curves_and_takes_names_literally():
    figure = pn.PoRBNet().sample_prior(pd.Series([0, 1], name=r"cost $\nosuch$"), draws=50, seed=seeded(1)).plot()
    figure.canvas.draw()
    assert len(figure.axes[0].lines) == 6
    plt.close("all")
