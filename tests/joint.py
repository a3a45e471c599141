"""The joint densities that the samplers target, written with SciPy from the model's definition."""

import numpy as np
import oracle
from scipy import integrate, interpolate, linalg, stats
from scipy.special import expit

import porbnet_stan as pn
from porbnet_stan.families.noise import LEAST_NOISE
from porbnet_stan.sampling.paper.gp import JITTER


def log_scale_priors(model, values):
    """The density of the learned scales' unconstrained values."""
    intensity, settings = model.intensity, {"noise_sd": model.family.sd, "amplitude": model.amplitude}
    for name in ("gp_mean", "gp_sd", "gp_lengthscale", "lengthscale", "squared_intensity"):
        if isinstance(setting := getattr(intensity, name, None), pn.priors.Prior):
            settings[name] = setting
    total = 0.0
    for name, setting in settings.items():
        total += oracle.distribution(setting).logpdf(values[name])
        if not (name == "gp_mean" and isinstance(setting, pn.priors.Normal)):
            total += np.log(values[name] - (LEAST_NOISE if name == "noise_sd" else 0))
    return total


def log_logit_jacobian(model, centers):
    low, high = np.transpose(model.region)
    return np.sum(np.log((centers - low) * (high - centers)))


def unit_values(model, x, centers, intensity):
    return np.exp(-0.5 * (model.s0 * intensity * (x[:, None] - centers)) ** 2)


def weight_variance(model, values):
    return values["amplitude"] ** 2 * model.s0 / np.sqrt(np.pi)


def paper_log_density(model, x, y, state, whitened=False):
    """Against unit-rate Poisson processes for the points. If `whitened`, in the coordinates that NUTS moves."""
    intensity, values = model.intensity, state.values
    total = log_scale_priors(model, values) + (log_logit_jacobian(model, state.centers) if whitened else 0)
    if isinstance(intensity, pn.CoxIntensity):
        bound = np.sqrt(2) / (model.s0 * intensity.min_lengthscale)
        at_centers = bound * expit(state.g_centers)
        total += np.log(bound * expit(-state.g_thinned)).sum()
        points, g = np.append(state.centers, state.thinned), np.append(state.g_centers, state.g_thinned)
        if len(points):
            matrix = oracle.correlation(intensity.kernel, (points[:, None] - points) / values["gp_lengthscale"])
            covariance = values["gp_sd"] ** 2 * (matrix + JITTER * np.eye(len(points)))
            total += stats.multivariate_normal(np.full(len(g), values["gp_mean"]), covariance).logpdf(g)
            total += 0.5 * np.linalg.slogdet(covariance)[1] if whitened else 0
    else:

        def rate(at):
            if isinstance(intensity, pn.FixedIntensity):
                return np.sqrt(2) / (model.s0 * intensity.lengthscale(at))
            if intensity.lengthscale:
                return np.sqrt(2) / (model.s0 * values["lengthscale"]) + 0 * at
            return np.sqrt(values["squared_intensity"]) + 0 * at

        at_centers = rate(state.centers)
        total -= integrate.quad(rate, *model.region)[0]
    f = state.bias + unit_values(model, x, state.centers, at_centers) @ state.weights
    return (
        total
        + np.log(at_centers).sum()
        + stats.norm(0, np.sqrt(weight_variance(model, values))).logpdf(state.weights).sum()
        + stats.norm(0, model.bias_sd).logpdf(state.bias)
        + stats.norm(f, values["noise_sd"]).logpdf(y).sum()
    )


def collapsed_log_density(model, problem, state):
    """In the coordinates that NUTS moves, with the intensity tabulated by the problem's field."""
    field, inputs, values = problem.prior.smooth.field, problem.x.shape[1], state.values
    table = field.intensity(values, field.g(values, state.whitened)).reshape(field.grid.shape)
    axes = list(map(np.linspace, *np.reshape(model.region, (inputs, 2)).T, table.shape))
    at_centers, integral = interpolate.interpn(axes, table, state.centers), table
    for axis in axes:
        integral = np.trapezoid(integral, axis, axis=0)

    contrasts = np.array([values[f"aspect_{number}"] for number in range(1, inputs)])
    logs, sides = contrasts @ linalg.helmert(inputs), np.log([np.ptp(axis) for axis in axes])
    scales = model.s0 * at_centers[:, None] ** (1 / inputs) * np.exp(logs)
    units = np.exp(-0.5 * np.sum(((problem.x[:, None] - state.centers) * scales) ** 2, axis=2))
    covariance = values["amplitude"] ** 2 * (model.s0 / np.sqrt(np.pi)) ** inputs * units @ units.T
    covariance += model.bias_sd**2 + problem.covariates @ problem.covariates.T
    return (
        log_scale_priors(model, values)
        - np.sum((logs + sides - sides.mean()) ** 2)
        + log_logit_jacobian(model, state.centers)
        + stats.norm.logpdf(state.whitened).sum()
        + np.log(at_centers).sum()
        - integral
        + stats.multivariate_normal(cov=covariance + values["noise_sd"] ** 2 * np.eye(len(units))).logpdf(problem.y)
    )
