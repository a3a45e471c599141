"""The prior covariance of a PoRB-Net with a constant intensity."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from porbnet_stan.network import lengthscale_for, share_inside
from porbnet_stan.resolve import Resolved
from porbnet_stan.sampling.fields import NOTHING, TabulatedField
from porbnet_stan.sampling.scales import AMPLITUDE, ASPECT, LEVEL, aspect_of

# A learned level is averaged over by the trapezium rule in its normal score, which converges geometrically.
_SCORES = np.linspace(-6, 6, 97)


def prior_covariance(resolved: Resolved, edges: bool) -> np.ndarray:
    """bias_sd² + E[amplitude²] E[exp(−(x − x')² / (2 lengthscale²))], with eq. 9's edge factor if `edges`."""
    prior, rows = resolved.prior, resolved.design.rows
    if (
        not isinstance(prior.field, TabulatedField)
        or np.ptp(prior.field.base) > 0
        or prior.scales[ASPECT.start].learned
    ):
        raise ValueError(
            "The prior covariance is known exactly only for a ConstantIntensity, and with several inputs only if their "
            "lengthscales have fixed ratios. For any other, estimate it with sample_prior(x).covariance(x)."
        )
    scales, x = prior.scales.medians(), resolved.geometry.scaling.points(rows.x)
    scores = _SCORES if prior.scales[LEVEL].learned else np.zeros(1)
    masses, correlation = np.exp(-0.5 * scores**2), np.zeros((len(x), len(x)))
    for level, mass in zip(prior.scales[LEVEL].quantile(ndtr(scores)), masses / masses.sum(), strict=True):
        scales[LEVEL] = max(level, 1e-100)  # a far quantile can round to zero
        lengthscale = lengthscale_for(prior.field.table(scales, NOTHING)[0], prior.s0, prior.inputs)
        lengthscale = lengthscale / aspect_of(scales, prior.inputs)
        kept = share_inside((x[:, None] + x) / 2, lengthscale, prior.region).prod(axis=-1) if edges else 1
        correlation += mass * kept * np.exp(-0.5 * cdist(x / lengthscale, x / lengthscale, "sqeuclidean"))
    covariance = (prior.bias_sd**2 + prior.scales[AMPLITUDE].mean_square() * correlation) * resolved.y_scaling.unit**2
    if rows.covariates is not None:
        covariance += (rows.covariates * resolved.linear_sds**2) @ rows.covariates.T
    return covariance
