"""The joint densities that the samplers target, written with SciPy from the model's definition."""

import numpy as np
import oracle
from scipy import integrate, interpolate, linalg, stats
from scipy.special import expit

import porbnet_stan as pn
from porbnet_stan.families import LEAST_NOISE
from porbnet_stan.sampling.paper.gp import JITTER


def log_scale_priors(model, scales):
    """The density of the learned scales' unconstrained values."""
    intensity, settings = model.intensity, [model.family.sd, model.amplitude]
    if isinstance(intensity, pn.CoxIntensity):
        settings += [intensity.gp_mean, intensity.gp_sd, intensity.gp_lengthscale]
    elif isinstance(intensity, pn.ConstantIntensity):
        settings.append(intensity.lengthscale or intensity.squared_intensity)
    total = 0.0
    for i, setting in enumerate(settings):
        total += oracle.distribution(setting).logpdf(scales[i])
        if not (i == 2 and isinstance(setting, pn.priors.Normal)):
            total += np.log(scales[i] - (LEAST_NOISE if i == 0 else 0))
    return total


def log_logit_jacobian(model, centers):
    low, high = np.transpose(model.region)
    return np.sum(np.log((centers - low) * (high - centers)))


def unit_values(model, x, centers, intensity):
    return np.exp(-0.5 * (model.s0 * intensity * (x[:, None] - centers)) ** 2)


def weight_variance(model, scales):
    return scales[1] ** 2 * model.s0 / np.sqrt(np.pi)


def paper_log_density(model, x, y, state, whitened=False):
    """Against unit-rate Poisson processes for the points. If `whitened`, in the coordinates that NUTS moves."""
    intensity, scales = model.intensity, state.scales
    total = log_scale_priors(model, scales) + (log_logit_jacobian(model, state.centers) if whitened else 0)
    if isinstance(intensity, pn.CoxIntensity):
        bound = np.sqrt(2) / (model.s0 * intensity.min_lengthscale)
        at_centers = bound * expit(state.g_centers)
        total += np.log(bound * expit(-state.g_thinned)).sum()
        points, g = np.append(state.centers, state.thinned), np.append(state.g_centers, state.g_thinned)
        if len(points):
            matrix = oracle.correlation(intensity.kernel, (points[:, None] - points) / scales[4])
            covariance = scales[3] ** 2 * (matrix + JITTER * np.eye(len(points)))
            total += stats.multivariate_normal(np.full(len(g), scales[2]), covariance).logpdf(g)
            total += 0.5 * np.linalg.slogdet(covariance)[1] if whitened else 0
    else:

        def rate(at):
            if isinstance(intensity, pn.FixedIntensity):
                return np.sqrt(2) / (model.s0 * intensity.lengthscale(at))
            return (np.sqrt(2) / (model.s0 * scales[2]) if intensity.lengthscale else np.sqrt(scales[2])) + 0 * at

        at_centers = rate(state.centers)
        total -= integrate.quad(rate, *model.region)[0]
    f = state.bias + unit_values(model, x, state.centers, at_centers) @ state.weights
    return (
        total
        + np.log(at_centers).sum()
        + stats.norm(0, np.sqrt(weight_variance(model, scales))).logpdf(state.weights).sum()
        + stats.norm(0, model.bias_sd).logpdf(state.bias)
        + stats.norm(f, scales[0]).logpdf(y).sum()
    )


def collapsed_log_density(model, problem, state):
    """In the coordinates that NUTS moves, with the intensity tabulated by the problem's field."""
    field, inputs = problem.prior.field, problem.x.shape[1]
    table = field.table(state.scales, field.g(state.scales, state.whitened)).reshape(field.grid.shape)
    axes = list(map(np.linspace, *np.reshape(model.region, (inputs, 2)).T, table.shape))
    at_centers, integral = interpolate.interpn(axes, table, state.centers), table
    for axis in axes:
        integral = np.trapezoid(integral, axis, axis=0)

    logs, sides = state.scales[7 : 6 + inputs] @ linalg.helmert(inputs), np.log([np.ptp(axis) for axis in axes])
    scales = model.s0 * at_centers[:, None] ** (1 / inputs) * np.exp(logs)
    units = np.exp(-0.5 * np.sum(((problem.x[:, None] - state.centers) * scales) ** 2, axis=2))
    covariance = state.scales[1] ** 2 * (model.s0 / np.sqrt(np.pi)) ** inputs * units @ units.T
    covariance += model.bias_sd**2 + problem.covariates @ problem.covariates.T
    return (
        log_scale_priors(model, state.scales)
        - np.sum((logs + sides - sides.mean()) ** 2)
        + log_logit_jacobian(model, state.centers)
        + stats.norm.logpdf(state.whitened).sum()
        + np.log(at_centers).sum()
        - integral
        + stats.multivariate_normal(cov=covariance + state.scales[0] ** 2 * np.eye(len(units))).logpdf(problem.y)
    )
