import numpy as np
import oracle
import pytest
from helpers import INTENSITIES, X, assert_agree, assert_close, independent_mean, small_model, z_score
from seeds import seeded

import porbnet_stan as pn

pytestmark = pytest.mark.usefixtures("no_stan")


def constant(lengthscale, **changes):
    options = {"amplitude": 2.0, "bias_mean": 10.0, "bias_sd": 0.5, "region": (-10, 10)} | changes
    return pn.PoRBNet(intensity=pn.ConstantIntensity(lengthscale=lengthscale), **options)


def prior_function(model, x, draws):
    return model.sample_prior(x, draws=draws, seed=seeded(1)).sample_function(x).values[0]


@pytest.mark.parametrize("amplitude", [2.0, pn.priors.Gamma(shape=8, rate=4), pn.priors.Normal(mean=1, sd=1)])
def test_draws_have_the_analytic_covariance_up_to_the_edge(amplitude):
    model, x = constant(2.0, amplitude=amplitude, s0=0.7), np.array([-10, -9, 0, 1, 3.0])
    f = prior_function(model, x, 20_000) - 10
    z = z_score(independent_mean(f[:, :, None] * f[:, None]), (model.prior_covariance(x), 0))
    assert_agree(dict(enumerate(z.ravel())))


@pytest.mark.slow
@pytest.mark.parametrize("intensity", ["lengthscale", "squared_intensity"])
def test_draws_have_the_covariance_of_a_learned_intensity(intensity):
    f = prior_function(small_model(intensity), X, 20_000)
    z = z_score(independent_mean(f[:, :, None] * f[:, None]), (small_model(intensity).prior_covariance(X), 0))
    assert_agree(dict(enumerate(z.ravel())))


def test_the_covariance_is_squared_exponential_away_from_the_edges():
    model, x = constant(2.0), np.array([-10.0, 0, 3])
    stationary = 0.25 + 4 * np.exp(-0.5 * ((x[:, None] - x) / 2) ** 2)
    assert_close(model.prior_covariance(x, edges=False), stationary)
    assert_close(model.prior_covariance(x)[1:, 1:], stationary[1:, 1:])
    assert model.prior_covariance(x)[0, 0] == pytest.approx(0.25 + 4 / 2)


@pytest.mark.parametrize("intensity", ["fixed", "matern32"])
def test_the_covariance_is_refused_without_a_closed_form(intensity):
    with pytest.raises(ValueError, match="sample_prior"):
        small_model(intensity).prior_covariance(X)


@pytest.mark.slow
def test_the_variance_does_not_change_with_the_lengthscale():
    x = np.array([-5.0, 5.0])
    step = pn.FixedIntensity(lengthscale=lambda x: np.where(x < 0, 1.5, 0.15))
    models = {lengthscale: constant(lengthscale) for lengthscale in (0.2, 1.0, 2.5)}
    models["step"] = pn.PoRBNet(**vars(constant(1.0)) | {"intensity": step})
    for model in models.values():
        assert_agree(dict(enumerate(z_score(independent_mean((prior_function(model, x, 8000) - 10) ** 2), (4.25, 0)))))


def test_upcrossings_approach_those_of_a_gaussian_process():
    x = np.linspace(-7, 7, 701)

    def relative_rate(s0):
        f = prior_function(constant(0.5, s0=s0, bias_mean=0.0, bias_sd=1e-9), x, 1500)
        return independent_mean(np.sum((f[:, :-1] < 0) & (f[:, 1:] >= 0), axis=1) / 14 * (2 * np.pi * 0.5))

    assert_agree({"s0 = 0.1": z_score(relative_rate(0.1), (1, 0))})
    assert z_score(relative_rate(1.0), (1, 0)) < -5


@pytest.mark.slow
@pytest.mark.parametrize("intensity", INTENSITIES)
def test_draws_match_an_independent_simulation(intensity):
    model = small_model(intensity)
    ours, exact = (
        model.sample_prior(X, draws=8000, seed=seeded(1)),
        oracle.simulate(model, X, 8000, np.random.default_rng(seeded(2))),
    )
    pairs = {
        "K": (ours.ensemble.counts()["n_units"], exact["n_units"]),
        "K^2": (ours.ensemble.counts()["n_units"] ** 2, exact["n_units"] ** 2),
        "|f|": (np.abs(ours.sample_function(X).values[0, :, 2]), np.abs(exact["f"][:, 2])),
        "noise": (ours.sample_noise_sd(X).values[0, :, 0], exact["noise_sd"]),
    }
    if intensity != "fixed":
        pairs["l"] = np.log(ours.sample_lengthscale(X).values[0, :, 2]), np.log(exact["lengthscale"][:, 2])
    assert_agree({name: z_score(*map(independent_mean, pair)) for name, pair in pairs.items()})


def test_a_fixed_lengthscale_function_is_read_in_the_users_units():
    model = pn.PoRBNet(intensity=pn.FixedIntensity(lengthscale=lambda x: 5 + (x - 1000) ** 2 / 200))
    x = np.array([950.0, 1000, 1030])
    assert_close(model.sample_prior(x, draws=2).sample_lengthscale(x)[0, 1], [17.5, 5, 9.5], rtol=1e-4)


@pytest.mark.parametrize("intensity", INTENSITIES)
def test_a_fully_specified_prior_does_not_depend_on_the_data(intensity):
    first = small_model(intensity).sample_prior([0, 1], [0, 1], draws=5, seed=seeded(1))
    second = small_model(intensity).sample_prior([0, 0.1, 1], [70, 10, 20], draws=5, seed=seeded(1))
    assert_close(first.sample_function(X), second.sample_function(X))
