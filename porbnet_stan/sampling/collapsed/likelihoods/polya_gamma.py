"""Pólya-Gamma variables (Polson, Scott and Windle, 2013).

Two of the `polyagamma` package's methods are used. Its "alternate" and "saddle" methods, on which its default
also relies, miss the mean by many standard errors for some shapes and tilts. Its "devroye" method
is wrong from a tilt of 178, where its mean is 0.16 in place of 0.003, so large tilts never reach the package.
"""

import numpy as np
from polyagamma import random_polyagamma

_MOST_SUMMED = 24  # Devroye's method costs as much as the shape
_TERMS = 200  # that the package's "gamma" method adds up
_LARGE_TILT = 50.0


def draw_polya_gamma(shape: np.ndarray, tilt: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One variable for each shape and tilt, which is exact for a small whole shape or a large tilt.

    Others are 200 terms of the defining series, and the mean of the rest. That leaves the mean exact, and the variance
    short by under 1e-6 of itself while the tilt is within ±15, and by under 3e-5 beyond.
    """
    values, size = np.empty(len(shape)), np.maximum(np.abs(tilt), 1e-8)
    large = size > _LARGE_TILT
    whole = ~large & (shape <= _MOST_SUMMED) & (shape % 1 == 0)
    summed = ~large & ~whole
    if whole.any():
        values[whole] = random_polyagamma(shape[whole], tilt[whole], method="devroye", random_state=rng)
    if summed.any():
        rest = shape[summed] * np.arctan(size[summed] / (2 * np.pi * _TERMS)) / (np.pi * size[summed])
        terms = random_polyagamma(shape[summed], size[summed], method="gamma", disable_checks=True, random_state=rng)
        values[summed] = rest + terms
    if large.any():
        # The Laplace transform is then an inverse Gaussian's, to a relative error of shape · exp(−|tilt|).
        # At a tiny shape, rounding can give a zero.
        values[large] = np.maximum(rng.wald(shape[large] / (2 * size[large]), shape[large] ** 2 / 4), 1e-100)
    return values
