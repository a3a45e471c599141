"""The stationary GP against scikit-learn's."""

import numpy as np
import pytest
from helpers import assert_agree, assert_close, flat, independent_mean, z_score
from scipy import stats
from seeds import seeded
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import porbnet_stan as pn
from porbnet_stan.baselines import GP

pytestmark = pytest.mark.usefixtures("no_stan")
DATA = pn.datasets.motorcycle().sample(frac=1, random_state=seeded(0))
NEW = np.array([-20.0, 5, 21, 33.3, 80])


@pytest.fixture(scope="module")
def gp():
    return GP().fit("times", "accel", data=DATA, seed=seeded(1))


def reference(model, rows=DATA, **options):
    kernel = ConstantKernel(model.amplitude**2) * RBF(model.lengthscale) + WhiteKernel(model.family.sd**2)
    regressor = GaussianProcessRegressor(kernel, **{"optimizer": None} | options)
    return regressor.fit(rows[["times"]].to_numpy(), rows.accel - model.bias_mean)


def test_predictions_and_densities_are_exact(gp):
    mean, sd = reference(gp.model).predict(NEW[:, None], return_std=True)
    exact = stats.norm(mean + DATA.accel.mean(), sd)
    table = gp.predict(NEW, kind="observation", level=0.8)
    assert_close(table.T, [exact.mean(), sd, exact.ppf(0.1), exact.ppf(0.9)], atol=1e-4)
    assert_close(gp.predict(NEW)["sd"] ** 2, sd**2 - gp.model.family.sd**2, rtol=1e-6)
    assert_close(gp.log_predictive_density(NEW, NEW), exact.logpdf(NEW), rtol=1e-6)


def test_draws_have_the_exact_mean_and_covariance(gp):
    mean, covariance = reference(gp.model).predict(NEW[:, None], return_cov=True)
    gaps = flat(gp.sample_function(NEW)) - mean - DATA.accel.mean()
    covariance -= gp.model.family.sd**2 * np.eye(len(NEW))
    assert_agree(dict(enumerate(z_score(independent_mean(gaps), (0, 0)))))
    assert_agree(dict(enumerate(z_score(independent_mean(gaps[:, :, None] * gaps[:, None]), (covariance, 0)).ravel())))


def test_the_hyperparameters_maximise_the_marginal_likelihood(gp):
    assert gp.log_marginal_likelihood == pytest.approx(reference(gp.model).log_marginal_likelihood_value_, abs=1e-5)
    best = reference(gp.model, optimizer="fmin_l_bfgs_b", n_restarts_optimizer=5, random_state=seeded(0))
    assert gp.log_marginal_likelihood > best.log_marginal_likelihood_value_ - 1e-4
    assert list(gp.summary().index) == ["noise_sd", "amplitude", "lengthscale"]


def test_the_higher_of_two_peaks_is_found():
    x = np.linspace(0, 1, 200)
    y = 3 * np.sin(4 * x) + 0.5 * np.sin(150 * x) + np.random.default_rng(seeded(0)).normal(0, 0.05, 200)
    free, smooth = (GP(min_lengthscale=least).fit(x, y, draws=1) for least in (None, 0.1))
    assert free.model.lengthscale < 0.05 < 0.2 < smooth.model.lengthscale
    assert free.log_marginal_likelihood > smooth.log_marginal_likelihood


def test_what_is_given_stays_and_a_bound_that_binds_is_noted():
    fit = GP(min_lengthscale=12.0, family=pn.Gaussian(sd=20.0)).fit("times", "accel", data=DATA, draws=1)
    assert (fit.model.lengthscale, fit.model.family.sd) == (pytest.approx(12, rel=1e-3), 20)
    assert "lower bound" in str(fit.diagnose())
    again = fit.model.fit("times", "accel", data=DATA, draws=1)
    assert (again.model, again.summary().empty) == (fit.model, True)
    assert "converged" in repr(again)


def test_leave_one_out_is_that_of_refits(gp):
    exact = []
    for row in range(12):
        refit, held = reference(gp.model, DATA.drop(DATA.index[row])), DATA.iloc[row]
        mean, sd = refit.predict([[held.times]], return_std=True)
        exact.append(stats.norm(mean + gp.model.bias_mean, sd).logpdf(held.accel).item())
    assert_close(gp.ensemble.leave_one_out()[0][:12], exact, rtol=1e-6)


def test_data_with_no_noise_or_no_signal_can_be_fitted():
    x = np.linspace(0, 1, 30)
    assert_close(GP().fit(x, np.sin(6 * x), draws=1).predict([0.51])["mean"], np.sin(3.06), atol=1e-3)
    assert GP().fit(x, np.random.default_rng(seeded(1)).normal(size=30), draws=1).model.family.sd > 0.5
