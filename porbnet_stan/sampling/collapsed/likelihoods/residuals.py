"""The log density of a noise's residuals, whose variance differs between rows."""

import math
from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.sampling.rows import NO_LAGS, NO_ROWS


class Residuals(NamedTuple):
    """Residuals from Student's t, or a Gaussian if `df` is infinite, with the squared scale known² + sd² · relative.

    A serial noise is Gaussian, and has no known errors.
    """

    values: np.ndarray
    known: np.ndarray
    sd: float
    df: float
    correlations: np.ndarray = NO_LAGS  # under a serial noise, of each row with an `earlier` one
    earlier: np.ndarray = NO_ROWS


@compiled
def standard_squares(residuals: Residuals, relative: np.ndarray) -> np.ndarray:
    """Square each standard residual z, or under a serial noise find its part z · (C⁻¹ z) of their quadratic form.

    Either way, a Gaussian log density has the derivative of that less one in the row's log sd.
    """
    values, known, sd, _, correlations, earlier = residuals
    standard = values / np.sqrt(known**2 + sd**2 * relative)
    if not len(correlations):
        return standard**2
    solved = np.zeros(len(standard))
    for i, correlation in enumerate(correlations):
        fresh = (standard[i] - correlation * standard[earlier[i]]) / (1 - correlation**2)
        solved[i] += fresh
        solved[earlier[i]] -= correlation * fresh
    return standard * solved


@compiled
def total_log_density(residuals: Residuals, relative: np.ndarray) -> float:
    """Sum the residuals' log densities, given each one's relative variance. Correlations' determinant is left out."""
    squares, known, sd, df = standard_squares(residuals, relative), residuals.known, residuals.sd, residuals.df
    total = 0.0
    for i, square in enumerate(squares):
        variance = known[i] ** 2 + sd**2 * relative[i]
        total -= 0.5 * (np.log(variance) + (square if df == np.inf else (df + 1) * np.log1p(square / df)))
    if df == np.inf:
        return total - 0.5 * len(squares) * np.log(2 * np.pi)
    return total + len(squares) * (math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * np.log(df * np.pi))
