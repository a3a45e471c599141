"""The prior covariance of a smooth that has a constant intensity."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from porbnet_stan.numerics.units import lengthscale_for, share_inside
from porbnet_stan.parameters.geometry import ASPECT, aspect_of
from porbnet_stan.terms.fields import NOTHING, KnownField
from porbnet_stan.terms.smooth import BoundSmooth

# A learned level is averaged over by the trapezium rule in its normal score, which converges geometrically.
_SCORES = np.linspace(-6, 6, 97)


def smooth_covariance(smooth: BoundSmooth, x: np.ndarray, edges: bool) -> np.ndarray:
    """E[amplitude²] E[exp(−(x − x')² / (2 lengthscale²))] on the sampler's scale, times eq. 9's factor if `edges`."""
    field, hyperparameters = smooth.field, smooth.hyperparameters
    if not isinstance(field, KnownField) or np.ptp(field.base) > 0 or hyperparameters.learns(ASPECT[0]):
        raise ValueError(
            "The prior covariance is known exactly only for a ConstantIntensity, and with several inputs only if their "
            "lengthscales have fixed ratios. For any other, estimate it with sample_prior(x).covariance(x)."
        )
    medians, x = hyperparameters.medians(), smooth.scaled(x)
    cases, masses = [medians], np.ones(1)
    if field.level and hyperparameters.learns(field.level):
        levels = hyperparameters[field.level].quantile(ndtr(_SCORES)).clip(1e-100)  # a far quantile can round to zero
        cases, masses = [medians | {field.level: level} for level in levels], np.exp(-0.5 * _SCORES**2)
    correlation = np.zeros((len(x), len(x)))
    for values, mass in zip(cases, masses / masses.sum(), strict=True):
        lengthscale = lengthscale_for(field.intensity(values, NOTHING)[0], smooth.s0, smooth.inputs)
        lengthscale = lengthscale / aspect_of(values, smooth.inputs)
        kept = share_inside((x[:, None] + x) / 2, lengthscale, smooth.grid.region).prod(axis=-1) if edges else 1
        correlation += mass * kept * np.exp(-0.5 * cdist(x / lengthscale, x / lengthscale, "sqeuclidean"))
    return hyperparameters[smooth.amplitude].mean_square() * correlation
