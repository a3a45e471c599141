"""A noise that is correlated in time, against dense linear algebra."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_agree,
    assert_close,
    assert_recovered,
    flat,
    independent_mean,
    posterior_of,
    quick_fit,
    z_score,
)
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.cli import main

FAMILY = pn.Gaussian(correlation=pn.AR1(time="day", by="site"), weights="w")


def covariance(rows, sd, timescale):
    day, site, weight = (rows[name].to_numpy() for name in ("day", "site", "w"))
    correlation = np.exp(-np.abs(day[:, None] - day) / timescale) * (site[:, None] == site)
    return sd**2 * correlation / np.sqrt(np.outer(weight, weight))


def simulate():
    """Three series, with uneven steps and in no order."""
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"day": rng.permutation(300)[:150] / 4, "site": rng.choice(list("abc"), 150)})
    table["w"] = rng.uniform(0.5, 2, 150)
    return table.assign(y=rng.multivariate_normal(np.sin(table.day / 20), covariance(table, 0.4, 3)))


TABLE = simulate()
NEW = pd.DataFrame({"day": [75.5, 76.0, 30.1, 30.1], "site": ["a", "a", "b", "new"], "w": [1, 2, 0.5, 1]})


@pytest.fixture(scope="module")
def fit():
    return quick_fit(pn.PoRBNet(family=FAMILY), "day", "y", data=TABLE, warmup=100, draws=100)


def by_draw(fit, rows):
    """Each draw's f and covariance of the noise."""
    posterior = fit.to_arviz(["posterior"])["posterior"]
    values = zip(posterior["noise_sd"].values.ravel(), posterior["noise_timescale"].values.ravel(), strict=True)
    return zip(flat(fit.sample_function(rows)), (covariance(rows, *each) for each in values), strict=True)


def given_training(fit):
    """The mean and covariance of the new observations under each draw."""
    old = len(TABLE)
    for f, both in by_draw(fit, pd.concat([TABLE, NEW])):
        slopes = np.linalg.solve(both[:old, :old], both[:old, old:]).T
        yield f[old:] + slopes @ (TABLE.y - f[:old]), both[old:, old:] - slopes @ both[:old, old:]


def test_the_sd_and_the_timescale_are_recovered(fit):
    assert_recovered(np.log(posterior_of(fit, "noise_sd")), np.log(0.4), widest=0.35)
    assert_recovered(np.log(posterior_of(fit, "noise_timescale")), np.log(3), widest=0.7)


def test_each_rows_log_likelihood_is_given_the_others_and_the_total_is_joint(fit):
    groups, pointwise, totals = fit.to_arviz(), [], []
    for f, noise in by_draw(fit, TABLE):
        precision, residuals = np.linalg.inv(noise), TABLE.y.to_numpy() - f
        diagonal = np.diag(precision)
        pointwise.append(stats.norm(0, diagonal**-0.5).logpdf(precision @ residuals / diagonal))
        totals.append((np.linalg.slogdet(precision / (2 * np.pi))[1] - residuals @ precision @ residuals) / 2)
    assert_close(groups["log_likelihood"]["y"].values.reshape(-1, len(TABLE)), pointwise, atol=1e-8)
    assert_close(groups["sample_stats"]["total_log_likelihood"].values.ravel(), totals, atol=1e-4)


def test_a_forecast_uses_the_residuals_of_its_own_series(fit):
    means, covariances = map(np.array, zip(*given_training(fit), strict=True))
    forecast, variances = fit.predict(NEW, kind="observation"), covariances.diagonal(axis1=1, axis2=2)
    assert_close(forecast["mean"], means.mean(0))
    assert_close(forecast["sd"] ** 2, means.var(0) + variances.mean(0))
    densities = stats.norm(means, variances**0.5).pdf(0.3).mean(0)
    assert_close(fit.log_predictive_density(NEW.assign(y=0.3), "y"), np.log(densities))


def test_sampled_observations_are_whole_paths(fit):
    means, covariances = map(np.array, zip(*given_training(fit), strict=True))
    errors = np.vstack([flat(fit.sample_observations(NEW, seed=seeded(seed))) - means for seed in range(10)])
    products, expected = errors[:, :, None] * errors[:, None], covariances.mean(0)
    assert_agree(dict(enumerate(z_score(independent_mean(products), (expected, 0)).ravel())))


def test_dates_in_a_file_give_the_fit_of_numbers_in_days(tmp_path):
    dated = TABLE.assign(when=pd.Timestamp("2024-01-13") + pd.to_timedelta(TABLE.day, "D"))
    dated.to_csv(tmp_path / "data.csv", index=False)
    flags = ["--x=day", "--y=y", "--weights=w", "--ar1-time=when", "--ar1-by=site", f"--save={tmp_path / 'fit.nc'}"]
    assert (
        main(
            ["fit", str(tmp_path / "data.csv"), *flags, "--chains=1", "--warmup=0", "--draws=4", f"--seed={seeded(1)}"]
        )
        == 0
    )
    found = pn.load(tmp_path / "fit.nc")
    expected = quick_fit(pn.PoRBNet(family=FAMILY), "day", "y", data=TABLE, chains=1, warmup=0, draws=4)
    assert_close(found.summary()["mean"], expected.summary()["mean"], rtol=1e-3)
    assert found.summary().loc["noise_timescale", "unit"] == "days"
    with pytest.raises(TypeError, match="must hold dates"):
        found.predict(NEW.assign(when=NEW.day), kind="observation")


@pytest.mark.parametrize("option", [{"known_sd": "se"}, {"censored": "status"}], ids=str)
def test_an_option_that_does_not_go_with_it_is_named(option):
    with pytest.raises(ValueError, match=f"does not go with {next(iter(option))}="):
        pn.Gaussian(correlation=pn.AR1(time="day"), **option)
