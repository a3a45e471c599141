"""Small problems, and comparisons in Monte Carlo standard errors."""

import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import arviz as az
import numpy as np
import oracle
import pandas as pd
import pytest
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.models.reading import Reading
from porbnet_stan.priors import Gamma, HalfNormal, LogNormal, Normal
from porbnet_stan.sampling.problem import Problem

MOST_Z = 4.5
LEAST_ESS = 50
# The second needs a compile of its own for each program.
ENGINES = ["resident", pytest.param("cmdstanpy", marks=pytest.mark.slow)]
# The methods and models whose Stan programs `make test` does not compile.
SLOW_TO_COMPILE = {"nuts", "pathfinder", "stan_laplace", "lgp", "bnn"}

# x spans [0, 1], and y has mean 0 and sd 1, so the sampler's scale is the user's.
X = np.array([0.0, 0.15, 0.4, 0.4, 0.7, 1.0])
Y = np.array([1.2, -0.4, 0.9, 0.5, -1.1, 0.3])
Y = (Y - Y.mean()) / Y.std()


def cox(kernel):
    return pn.CoxIntensity(
        min_lengthscale=0.2,
        gp_mean=Normal(mean=-0.3, sd=0.7),
        gp_sd=LogNormal(median=1.2, sigma=0.3),
        gp_lengthscale=Gamma(shape=12, rate=30),
        kernel=kernel,
    )


INTENSITIES = {
    "lengthscale": pn.ConstantIntensity(lengthscale=LogNormal(median=0.4, sigma=0.4)),
    "squared_intensity": pn.ConstantIntensity(squared_intensity=Gamma(shape=2, rate=0.1)),
    "fixed": pn.FixedIntensity(lengthscale=lambda x: 0.2 + 0.8 * (x - 0.3) ** 2),
    "matern32": cox("matern32"),
    "squared_exponential": cox("squared_exponential"),
    "positive_mean": replace(cox("matern32"), min_lengthscale=0.35, gp_mean=HalfNormal(sd=1)),
}


def small_model(intensity, **changes):
    """A fully specified model in which every scale is learned, and a network has a handful of units."""
    model = pn.PoRBNet(
        intensity=INTENSITIES.get(intensity, intensity),
        family=pn.Gaussian(sd=Gamma(shape=10, rate=14)),
        amplitude=Normal(mean=1, sd=0.4),
        bias_mean=0.0,
        bias_sd=0.6,
        s0=1.2,
        region=(-0.3, 1.2),
    )
    return replace(model, **changes)


@cache
def exact_prior(intensity):
    """The oracle's draws of `small_model` at `X`. Tests share them, and must not change them."""
    return oracle.simulate(small_model(intensity), X, 60_000, np.random.default_rng(seeded(0)))


def small_problem(intensity, x=X, y=Y, **changes):
    return Problem.of(bind(small_model(intensity, **changes), x, y))


def bind(model, x, y, data=None):
    return model.bind(model.read(x, y, data, Reading()))


def lone_state(state):
    """The only smooth's state as its moves take it, with the family's values too."""
    return state.smooths[0].with_values(**state.values)


def fresh_surrogate(likelihood, state):
    """The state with a surrogate, if it has one, that follows from the present y alone. Half of it is auxiliary."""
    if "curvature" not in state.latent:
        return state
    latent = likelihood.expand(np.zeros(len(likelihood.y)), likelihood.typical_values())._asdict()
    return state._replace(latent=latent | {"log_curvature": np.log(latent["curvature"] / 2)})


def collapsed_input(sampler, own, metric):
    """The data and the position that Stan gets for a `lone_state`. No tolerance lets it take a shortcut."""
    data, position, _ = sampler.moves[0].stan_input(own, sampler.likelihood.lone_rows(sampler.likelihood.rough), metric)
    return data | {"tolerance": 0.0}, position


def surface_model(intensity, inputs, **changes):
    """`small_model` for several inputs, each of which spans [0, 1]."""
    intensities = {
        "lengthscale": pn.ConstantIntensity(lengthscale=LogNormal(median=0.7, sigma=0.25)),
        "squared_intensity": pn.ConstantIntensity(squared_intensity=Gamma(shape=3, rate=0.4)),
        "fixed": pn.FixedIntensity(lengthscale=lambda x: 0.5 + 0.6 * (x[:, 0] - x[:, -1]) ** 2),
        "matern32": replace(cox("matern32"), min_lengthscale=0.5, gp_lengthscale=Gamma(shape=12, rate=12)),
        "squared_exponential": replace(cox("squared_exponential"), min_lengthscale=0.5, gp_lengthscale=0.9),
    }
    region = [(-0.3, 1.2), (-0.1, 1.1), (0.0, 1.3)][:inputs]
    return small_model(intensities.get(intensity, intensity), region=region, **changes)


def quick_fit(model, x, y, **options):
    """A fit that need not converge."""
    options = {"chains": 2, "cores": 1, "warmup": 20, "draws": 20, "seed": seeded(1), "progress": False} | options
    return quietly(model.fit, x, y, **options)


def tiered(cases):
    """Return the names or files as parameters, of which those that need a further Stan program are slow tests."""
    return [
        pytest.param(case, marks=[pytest.mark.slow] * (Path(case).stem.lower() in SLOW_TO_COMPILE), id=str(case))
        for case in cases
    ]


def quietly(fit, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pn.ConvergenceWarning)
        warnings.simplefilter("ignore", pn.MisfitWarning)
        return fit(*arguments, **options)


PAPERS_MODEL = pn.FixedRBFNet(n_units=6, standardize=False)


def papers_curve(x):
    """Barber and Schottky's eq. 21."""
    return (1 + x - 2 * x**2) * np.exp(-(x**2))


def demonstration(seed):
    rng = np.random.default_rng(seeded(seed))
    x = rng.uniform(-4, 4, 40)
    return x, rng.normal(papers_curve(x), 0.005**0.5)


def flat(draws):
    """A DataArray's values, of shape (draws, points)."""
    return draws.values.reshape(-1, draws.sizes["point"])


def chain_mean(values):
    """The mean of draws of shape (chain, draw) or (draw,), and its standard error.

    A chain that runs away has so few effective draws that it would agree with anything, so the ESS has a floor.
    """
    values = np.atleast_2d(np.asarray(values, dtype=float))
    return values.mean(), values.std() / np.sqrt(np.maximum(float(az.ess(values, method="mean")), LEAST_ESS))


def independent_mean(values):
    return np.mean(values, axis=0), np.std(values, axis=0) / np.sqrt(len(values))


def z_score(first, second):
    """For two (estimate, standard error) pairs."""
    return (first[0] - second[0]) / np.hypot(first[1], second[1])


def wrap(monkeypatch, owner, name, wrapper):
    """Replace a function by `wrapper`, which gets the right function and then its arguments."""
    right = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: wrapper(right, *arguments))


def largest_z(z_scores):
    """The largest size of some named z scores. There must be some, and none may be NaN, which `max` would skip."""
    assert z_scores, "There are no z scores."
    undefined = [name for name, z in z_scores.items() if np.isnan(z)]
    assert not undefined, f"These z scores are NaN: {undefined}"
    return max(abs(z) for z in z_scores.values())


def assert_detected(z_scores):
    assert largest_z(z_scores) > MOST_Z, {name: round(z, 1) for name, z in z_scores.items()}


def assert_agree(z_scores):
    assert largest_z(z_scores) < MOST_Z, {name: round(z, 1) for name, z in z_scores.items()}


def assert_recovered(draws, truth, widest):
    """Check draws of the shape (chain, draw) or (chain, draw, point) against the truth that made their data.

    The truth is about one posterior sd from the posterior's mean, and the draws' own mean adds its Monte Carlo error.
    A vague posterior would hold any truth, so the sd must be under `widest` on average.
    """
    draws = np.moveaxis(np.atleast_3d(draws), 2, 0)
    truths, sds = np.broadcast_to(truth, len(draws)), draws.std(axis=(1, 2))
    assert_agree({n: z_score(chain_mean(each), (truths[n], sds[n])) for n, each in enumerate(draws)})
    assert sds.mean() < widest


def posterior_of(fit, name):
    return fit.to_arviz(["posterior"])["posterior"][name].values


def present(values):
    """Return the values, and fail if there are none or any is missing.

    NumPy's and pandas' assertions take two NaNs to be equal, and the reductions of pandas and xarray skip them.
    """
    assert np.size(values), "There are no values."
    assert not pd.isna(np.asarray(values)).any(), f"Some values are missing: {values}"
    return values


def assert_close(actual, desired, **tolerances):
    present(actual)
    np.testing.assert_allclose(actual, desired, **tolerances)


def assert_same(actual, desired):
    present(actual)
    np.testing.assert_array_equal(actual, desired)


def assert_same_table(actual, desired, **options):
    present(actual)
    pd.testing.assert_frame_equal(actual, desired, **options)
