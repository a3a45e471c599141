"""The analytic prior covariance of a PoRB-Net with a constant intensity."""

import numpy as np
from scipy.spatial.distance import cdist

from porbnet_stan.network import lengthscale_for, share_inside
from porbnet_stan.resolve import Resolved
from porbnet_stan.sampling.fields import NOTHING, TabulatedField
from porbnet_stan.sampling.scales import AMPLITUDE, ASPECT, LEVEL, aspect_of


def prior_covariance(resolved: Resolved, edges: bool) -> np.ndarray:
    """bias_sd² + E[amplitude²] exp(−(x − x')² / (2 lengthscale²)), times eq. 9's edge factor if `edges`."""
    prior, rows = resolved.prior, resolved.design.rows
    learned = prior.scales[LEVEL].learned or prior.scales[ASPECT.start].learned
    if not isinstance(prior.field, TabulatedField) or np.ptp(prior.field.base) > 0 or learned:
        raise ValueError(
            "The prior covariance has a closed form only for intensity=ConstantIntensity(lengthscale=<a number for "
            "each input>). For any other, estimate it from sample_prior(x).sample_function(x)."
        )
    scales, x = prior.scales.medians(), resolved.scaled(rows.x)
    lengthscale = lengthscale_for(prior.field.table(scales, NOTHING)[0], prior.s0, prior.inputs)
    lengthscale = lengthscale / aspect_of(scales, prior.inputs)
    correlation = np.exp(-0.5 * cdist(x / lengthscale, x / lengthscale, "sqeuclidean"))
    if edges:
        correlation *= share_inside((x[:, None] + x) / 2, lengthscale, prior.region).prod(axis=-1)
    covariance = (prior.bias_sd**2 + prior.scales[AMPLITUDE].mean_square() * correlation) * resolved.y_scaling.unit**2
    if rows.covariates is not None:
        covariance += (rows.covariates * resolved.linear_sds**2) @ rows.covariates.T
    return covariance
