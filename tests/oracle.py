"""The model's prior, simulated the slow and obvious way. It shares no code with the samplers."""

import numpy as np
from scipy import stats
from scipy.special import expit

import porbnet_stan as pn


def distribution(setting):
    match setting:
        case pn.priors.Gamma(shape=shape, rate=rate):
            return stats.gamma(shape, scale=1 / rate)
        case pn.priors.LogNormal(median=median, sigma=sigma):
            return stats.lognorm(sigma, scale=median)
        case pn.priors.HalfNormal(sd=sd):
            return stats.halfnorm(scale=sd)
        case pn.priors.Normal(mean=mean, sd=sd):
            return stats.norm(mean, sd)


def draw_setting(setting, count, rng, positive=True):
    if not isinstance(setting, pn.priors.Prior):
        return np.full(count, setting)
    values = distribution(setting).rvs(3 * count, random_state=rng)
    return (values[values > 0] if positive else values)[:count]


def correlation(kernel, distance):
    if kernel == "matern32":
        return (1 + np.sqrt(3) * np.abs(distance)) * np.exp(-np.sqrt(3) * np.abs(distance))
    return np.exp(-0.5 * distance**2)


def gibbs(x, lengthscale):
    """The correlation of a GP whose lengthscale changes. Leading dimensions of the lengthscale carry over."""
    first, second = lengthscale[..., None], lengthscale[..., None, :]
    total = first**2 + second**2
    return np.sqrt(2 * first * second / total) * np.exp(-((x[:, None] - x) ** 2) / total)


def simulate(model, x, count, rng):
    """Prior draws of a fully specified model: its scalars, and f, f's covariance and the lengthscale at x.

    The covariance is that given the centers and widths.
    """
    intensity, volume = model.intensity, np.ptp(model.region)
    out = {
        "noise_sd": draw_setting(model.family.sd, count, rng),
        "amplitude": draw_setting(model.amplitude, count, rng),
    }
    if isinstance(intensity, pn.CoxIntensity):
        for name in ("gp_mean", "gp_sd", "gp_lengthscale"):
            out[name] = draw_setting(getattr(intensity, name), count, rng, positive=name != "gp_mean")
        shortest = np.full(count, intensity.min_lengthscale)
    elif isinstance(intensity, pn.FixedIntensity):
        shortest = np.full(count, intensity.lengthscale(np.linspace(*model.region, 10_001)).min())
    elif intensity.lengthscale is not None:
        shortest = draw_setting(intensity.lengthscale, count, rng)
    else:
        shortest = np.sqrt(2 / draw_setting(intensity.squared_intensity, count, rng)) / model.s0

    rows = []
    for i in range(count):
        candidates = rng.uniform(*model.region, rng.poisson(np.sqrt(2) / (model.s0 * shortest[i]) * volume))
        points = np.append(x, candidates)
        if isinstance(intensity, pn.CoxIntensity):
            matrix = correlation(intensity.kernel, (points[:, None] - points) / out["gp_lengthscale"][i])
            root = np.linalg.cholesky(matrix + 1e-9 * np.eye(len(points)))
            lengthscale = shortest[i] / expit(out["gp_mean"][i] + out["gp_sd"][i] * root @ rng.normal(size=len(points)))
        elif isinstance(intensity, pn.FixedIntensity):
            lengthscale = intensity.lengthscale(points)
        else:
            lengthscale = np.full(len(points), shortest[i])
        kept = rng.random(len(candidates)) < shortest[i] / lengthscale[len(x) :]
        units = np.exp(-(((x[:, None] - candidates[kept]) / lengthscale[len(x) :][kept]) ** 2))
        design = np.column_stack(
            [units * out["amplitude"][i] * (model.s0**2 / np.pi) ** 0.25, [model.bias_sd] * len(x)]
        )
        f = model.bias_mean + design @ rng.normal(size=design.shape[1])
        rows.append((kept.sum(), f, design @ design.T, lengthscale[: len(x)]))
    return out | dict(
        zip(("n_units", "f", "covariance", "lengthscale"), map(np.array, zip(*rows, strict=True)), strict=True)
    )
