"""The analytic prior covariance of a PoRB-Net with a constant intensity."""

import numpy as np

from porbnet_stan.network import reciprocal_scale, share_inside
from porbnet_stan.resolve import Resolved
from porbnet_stan.sampling.fields import NOTHING, TabulatedField
from porbnet_stan.sampling.scales import AMPLITUDE, LEVEL


def prior_covariance(resolved: Resolved, edges: bool) -> np.ndarray:
    """bias_sd² + E[amplitude²] exp(−(x − x')² / (2 lengthscale²)), times eq. 9's edge factor if `edges`."""
    prior = resolved.prior
    if not isinstance(prior.field, TabulatedField) or np.ptp(prior.field.base) > 0 or prior.scales[LEVEL].learned:
        raise ValueError(
            "The prior covariance has a closed form only for intensity=ConstantIntensity(lengthscale=<a number>). "
            "For any other, estimate it from sample_prior(x).sample_function(x)."
        )
    intensity = prior.field.table(prior.scales.quantiles(np.full(5, 0.5)), NOTHING)[0]
    lengthscale = reciprocal_scale(intensity, prior.s0)
    x = resolved.x_scaling.to_sampler(resolved.x.values)
    correlation = np.exp(-0.5 * ((x[:, None] - x) / lengthscale) ** 2)
    if edges:
        correlation *= share_inside((x[:, None] + x) / 2, lengthscale, prior.region)
    return (prior.bias_sd**2 + prior.scales[AMPLITUDE].mean_square() * correlation) * resolved.y_scaling.unit**2
