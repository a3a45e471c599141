"""Pólya-Gamma variables (Polson, Scott and Windle, 2013).

Two of the `polyagamma` package's methods are used. Its "alternate" and "saddle" methods, on which its default
also relies, miss the mean by many standard errors for some shapes and tilts.
"""

import numpy as np
from polyagamma import random_polyagamma

_MOST_SUMMED = 24  # Devroye's method costs as much as the shape
_TERMS = 200  # that the package's "gamma" method adds up


def draw_polya_gamma(shape: np.ndarray, tilt: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Exact for small whole shapes. Others are 200 terms of the defining series, and the mean of the rest.

    That leaves the mean exact, and the variance short by under 1e-6 of itself while the tilt is within ±15.
    """
    values = np.empty(len(shape))
    whole = (shape <= _MOST_SUMMED) & (shape % 1 == 0)
    if whole.any():
        values[whole] = random_polyagamma(shape[whole], tilt[whole], method="devroye", random_state=rng)
    if not whole.all():
        shape, tilt = shape[~whole], np.maximum(np.abs(tilt[~whole]), 1e-8)
        rest = shape * np.arctan(tilt / (2 * np.pi * _TERMS)) / (np.pi * tilt)
        values[~whole] = rest + random_polyagamma(shape, tilt, method="gamma", disable_checks=True, random_state=rng)
    return values
