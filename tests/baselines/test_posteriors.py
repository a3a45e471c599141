"""The sampled comparison models against exact posteriors, from prior draws weighted by their marginal likelihood."""

from dataclasses import replace

import numpy as np
import oracle
import pytest
from helpers import X, Y, assert_agree, assert_close, assert_detected, bind, chain_mean, quick_fit, z_score
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.baselines import BNN, BRBFN, LGP
from porbnet_stan.baselines.brbfn import UntiedField
from porbnet_stan.baselines.scaled import sorted_rows
from porbnet_stan.baselines.whitened import PROGRAM
from porbnet_stan.priors import Gamma, LogNormal
from porbnet_stan.stan.programs import whole_program
from porbnet_stan.terms.fields import KnownField

# In other units than the samplers', and out of order.
ORDER = [3, 0, 5, 1, 4, 2]
ROWS_X, ROWS_Y, NEW = 10 + 4 * X[ORDER], 7 + 3 * Y[ORDER], np.array([9.5, 11.0, 12.2])
AT = np.append(ROWS_X, NEW)
SHARED = {"family": pn.Gaussian(sd=Gamma(shape=10, rate=6)), "bias_mean": 6.0}
LENGTH, HEIGHT = LogNormal(median=1.2, sigma=0.5), Gamma(shape=6, rate=2.5)
MODELS = {
    "LGP": LGP(median_lengthscale=LENGTH, gp_sd=Gamma(shape=8, rate=8), gp_lengthscale=1.5, amplitude=HEIGHT, **SHARED),
    "BNN": BNN(n_units=3, lengthscale=LENGTH, weight_sd=HEIGHT, bias_sd=2.0, origin=11.0, center_spread=1.5, **SHARED),
    "B-RBFN": BRBFN(
        lengthscale=LENGTH,
        expected_units=Gamma(shape=5, rate=1),
        weight_sd=HEIGHT,
        bias_sd=2.0,
        region=(9, 15),
        **SHARED,
    ),
}


def simulate(model, count, rng):
    """Prior draws of the scalars, and the covariance of f at `AT` given all but the weights."""
    settings = {name: value for name, value in vars(model).items() if isinstance(value, pn.priors.Prior)}
    named = {
        name: oracle.draw_setting(each, count, rng) for name, each in (settings | {"noise_sd": model.family.sd}).items()
    }
    if isinstance(model, LGP):
        kernel = oracle.correlation("squared_exponential", (AT[:, None] - AT) / model.gp_lengthscale)
        logs = named["gp_sd"][:, None] * rng.multivariate_normal(0 * AT, kernel, count, method="eigh")
        length = named["median_lengthscale"][:, None] * np.exp(logs)
        named |= {f"log l{i}": np.log(length[:, i - len(NEW)]) for i in range(len(NEW))}
        return named, named["amplitude"][:, None, None] ** 2 * oracle.gibbs(AT, length)
    length = named["lengthscale"][:, None, None]
    if isinstance(model, BNN):
        slopes, offsets = rng.normal(size=(2, count, 1, model.n_units))
        units = np.exp(-(((slopes * (AT[:, None] - model.origin) + offsets * model.center_spread) / length) ** 2))
    else:
        named["n_units"] = rng.poisson(named["expected_units"])
        alive = np.arange(named["n_units"].max()) < named["n_units"][:, None, None]
        units = alive * np.exp(-(((AT[:, None] - rng.uniform(*model.region, alive.shape)) / length) ** 2))
    return named, model.bias_sd**2 + named["weight_sd"][:, None, None] ** 2 * units @ units.transpose(0, 2, 1)


def z_scores(model, draws):
    named, covariance = simulate(model, 60_000, np.random.default_rng(seeded(0)))
    rows, y = len(ROWS_X), ROWS_Y - model.bias_mean
    observed = covariance[:, :rows, :rows] + named["noise_sd"][:, None, None] ** 2 * np.eye(rows)
    weights = np.exp(-0.5 * (np.linalg.solve(observed, y) @ y + np.linalg.slogdet(observed)[1]))
    weights /= weights.sum()
    gain = np.linalg.solve(observed, covariance[:, :rows, rows:])
    mean = y @ gain
    variance = np.einsum("nii->ni", covariance[:, rows:, rows:] - covariance[:, rows:, :rows] @ gain)

    fit = quick_fit(model, ROWS_X, ROWS_Y, warmup=300, draws=draws)
    sampled, f = (
        dict(fit.to_arviz(["posterior"])["posterior"].items()),
        fit.sample_function(NEW).values - model.bias_mean,
    )
    for i in range(len(NEW)):
        named |= {f"f{i}": mean[:, i], f"f{i}^2": mean[:, i] ** 2 + variance[:, i]}
        sampled |= {f"f{i}": f[..., i], f"f{i}^2": f[..., i] ** 2}
        if isinstance(model, LGP):
            sampled[f"log l{i}"] = np.log(fit.sample_lengthscale(NEW).values[..., i])
    exact = {name: (weights @ v, np.linalg.norm(weights * (v - weights @ v))) for name, v in named.items()}
    return {name: z_score(chain_mean(sampled[name]), each) for name, each in exact.items()}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "draws"), [("B-RBFN", 3000), ("BNN", 2500), ("LGP", 1200)])
def test_a_fit_has_the_exact_posterior(name, draws):
    assert_agree(z_scores(MODELS[name], draws))


@pytest.mark.slow
def test_widths_that_follow_the_intensity_are_detected(monkeypatch):
    monkeypatch.setattr(UntiedField, "crowding", KnownField.crowding)
    assert_detected(z_scores(MODELS["B-RBFN"], 1000))


@pytest.mark.parametrize(
    "model", [MODELS["LGP"], MODELS["BNN"], replace(MODELS["BNN"], n_units=40)], ids=["LGP", "3", "40"]
)
@pytest.mark.slow
def test_the_programs_density_and_gradient_agree_with_scipy(model):
    rng = np.random.default_rng(seeded(0))
    x = rng.uniform(10, 14, 21)
    bound = bind(model, x, 7 + np.sin(3 * x))
    scales, (x, y), unit = model.hyperparameters(bound), sorted_rows(bound), bound.y_scaling.unit
    data = scales.stan_data([*scales]) | {"N": len(x), "y": y} | model._stan_data(bound, x)
    count = len(scales)

    def log_density(position):
        (noise_sd, height, length, *gp_sd), z = scales.constrain(position[:count], {}).values(), position[count:]
        if gp_sd:
            covariance = height**2 * oracle.gibbs(x, length * np.exp(gp_sd[0] * z @ data["basis"]))
        else:
            units = np.exp(
                -((np.column_stack([data["x"], 0 * x + data["center_spread"]]) @ z.reshape(2, -1) / length) ** 2)
            )
            covariance = height**2 * units @ units.T + (model.bias_sd / unit) ** 2
        prior = sum(each.log_prior(position[i]) for i, each in enumerate(scales.values())) - z @ z / 2
        return prior + stats.multivariate_normal(cov=covariance + noise_sd**2 * np.eye(len(x))).logpdf(y)

    gaps = []
    for _ in range(3):
        position = np.append(rng.normal(-0.8, 0.4, count), rng.normal(size=model._n_coordinates(bound)))
        values = {"free": position[:count], "whitened": position[count:]}
        value, *gradient = whole_program(PROGRAM)._model.log_prob(values, data, sig_figs=18).iloc[0]
        slopes = [(log_density(position + h) - log_density(position - h)) / 2e-6 for h in 1e-6 * np.eye(len(position))]
        assert_close(gradient, slopes, rtol=1e-4, atol=1e-4)
        gaps.append(value - log_density(position))
    assert np.ptp(gaps) < 1e-6
