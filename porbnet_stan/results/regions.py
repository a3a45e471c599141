"""Joint credible regions, from a normal approximation to draws of shape (draws, dimensions).

Each function gives the probability outside the region whose edge passes through zero.
"""

import numpy as np
from scipy.special import chdtrc

_PAIRED = 300  # draws on each side of the pairs that measure the number of dimensions


def outside_ellipsoid(draws: np.ndarray) -> float:
    """The region of highest density, which suits coefficients that the data determine."""
    count, size = draws.shape
    if count <= size + 2:
        return np.nan
    mean = draws.mean(axis=0)
    distance = mean @ np.linalg.lstsq(np.atleast_2d(np.cov(draws.T)), mean)[0]
    return float(chdtrc(size, distance * (count - size - 2) / (count - 1)))  # an estimated inverse is too large


def outside_ball(draws: np.ndarray, shrunken: bool = False) -> float:
    """A ball around the mean. The squared distance from there is taken as a multiple of a χ² (Satterthwaite, 1946).

    Effects that are `shrunken` by a learned sd are mostly uncertain by that sd, however plain it is that they differ.
    Their region is a ball in only so many of the dimensions as the data determine, which include that of the mean.
    """
    mean, half = draws.mean(axis=0), min(len(draws) // 2, _PAIRED)
    errors = draws - mean
    if half < 2 or not (variance := np.sum(errors**2) / (len(draws) - 1)) > 0:
        return np.nan
    # Products of two different draws give the trace of the squared covariance.
    dimensions = max(variance**2 / np.mean((errors[:half] @ errors[-half:].T) ** 2), 1)
    ratio = mean @ mean / variance
    return float(chdtrc(1 + (dimensions - 1) * ratio / (1 + ratio) if shrunken else dimensions, dimensions * ratio))
