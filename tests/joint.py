"""The joint densities that the samplers target, written with SciPy from the model's definition."""

import numpy as np
import oracle
from scipy import integrate, stats
from scipy.special import expit

import porbnet_stan as pn
from porbnet_stan.resolve import LEAST_NOISE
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
    return np.sum(np.log((centers - model.region[0]) * (model.region[1] - centers)))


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


def collapsed_log_density(model, field, x, y, state):
    """In the coordinates that NUTS moves, with the intensity tabulated by `field`."""
    table = field.table(state.scales, field.g(state.scales, state.whitened))
    nodes = np.linspace(*model.region, len(table))
    at_centers = np.interp(state.centers, nodes, table)
    units = unit_values(model, x, state.centers, at_centers)
    covariance = model.bias_sd**2 + weight_variance(model, state.scales) * units @ units.T
    return (
        log_scale_priors(model, state.scales)
        + log_logit_jacobian(model, state.centers)
        + stats.norm.logpdf(state.whitened).sum()
        + np.log(at_centers).sum()
        - np.trapezoid(table, nodes)
        + stats.multivariate_normal(cov=covariance + state.scales[0] ** 2 * np.eye(len(x))).logpdf(y)
    )
