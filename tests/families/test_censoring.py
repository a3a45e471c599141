"""Rows whose y is only a bound."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_recovered, assert_same_table, flat, quick_fit
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.cli import main


def simulate():
    rng = np.random.default_rng(seeded(0))
    x = rng.random(200)
    logs = rng.normal(2 * x - 1, 0.5)
    status = np.select([logs < -0.8, logs > 0.5], ["left", "right"], "none")
    return pd.DataFrame({"x": x, "y": np.exp(logs.clip(-0.8, 0.5)), "status": status})


TABLE, MODEL = simulate(), pn.PoRBNet(family=pn.LogNormal(censored="status"))


@pytest.fixture(scope="module")
def fit():
    return quick_fit(MODEL, "x", "y", data=TABLE, warmup=100, draws=300)


def test_the_curve_is_found_beyond_the_bounds_and_the_residuals_pass(fit):
    f = fit.sample_function([0.03, 0.5, 0.97], scale="link")
    assert_recovered(f, [-0.94, 0, 0.94], widest=0.2)
    assert f[..., -1].mean() > np.log(TABLE.y.max())
    assert "family=" not in str(fit.diagnose())


def test_a_censored_rows_log_likelihood_is_its_probability(fit):
    exact, groups = (
        stats.lognorm(flat(fit.sample_noise_sd(TABLE)), scale=flat(fit.sample_function(TABLE))),
        fit.to_arviz(),
    )
    sides = [TABLE.status == "left", TABLE.status == "right"]
    expected = np.select(sides, [exact.logcdf(TABLE.y), exact.logsf(TABLE.y)], exact.logpdf(TABLE.y))
    assert_close(groups["log_likelihood"]["y"].values.reshape(expected.shape), expected, atol=1e-8)
    assert_close(groups["sample_stats"]["total_log_likelihood"].values.ravel(), expected.sum(axis=1), atol=1e-4)
    assert_close(fit.log_predictive_density(TABLE, "y"), np.log(np.exp(expected).mean(axis=0)))


def test_a_new_observation_needs_no_status_and_the_plot_marks_the_bounds(fit):
    assert fit.predict([0.97], kind="observation")["lower"].item() > 0
    marked = {line.get_marker(): len(line.get_xdata()) for line in fit.plot().axes[0].lines}
    assert [marked["v"], marked["^"]] == [sum(TABLE.status == side) for side in ("left", "right")]


def test_booleans_mean_right_censored_in_a_table_and_in_a_file(tmp_path):
    rows = TABLE[TABLE.status != "left"].round(4)
    flagged, options = (
        rows.assign(status=rows.status == "right"),
        {"chains": 1, "warmup": 3, "draws": 4, "seed": seeded(1)},
    )
    flagged.to_csv(tmp_path / "data.csv", index=False)
    flags = ["--x=x", "--y=y", "--family=log-normal", "--censored=status", f"--save={tmp_path / 'fit.nc'}"]
    assert main(["fit", str(tmp_path / "data.csv"), *flags, *(f"--{name}={n}" for name, n in options.items())]) == 0
    for other in (quick_fit(MODEL, "x", "y", data=flagged, **options), pn.load(tmp_path / "fit.nc")):
        assert_same_table(other.predict([0.5]), quick_fit(MODEL, "x", "y", data=rows, **options).predict([0.5]))


def test_fits_that_censor_other_rows_are_not_compared(fit):
    with pytest.raises(ValueError, match="censor different rows"):
        pn.compare({"bounds": fit, "values": quick_fit(pn.PoRBNet(family=pn.LogNormal()), "x", "y", data=TABLE)})
