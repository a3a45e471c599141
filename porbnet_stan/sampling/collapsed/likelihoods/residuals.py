"""The log density of a noise's residuals, whose variance differs between rows."""

import math
from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import leaf


class Residuals(NamedTuple):
    """Residuals from Student's t, or a Gaussian if `df` is infinite, with the squared scale known² + sd² · relative."""

    squares: np.ndarray
    known: np.ndarray
    sd: float
    df: float


@leaf
def total_log_density(residuals: Residuals, relative: np.ndarray) -> float:
    """Sum the residuals' log densities, given each one's relative variance."""
    squares, known, sd, df = residuals
    total = 0.0
    for i in range(len(squares)):
        variance = known[i] ** 2 + sd**2 * relative[i]
        standard = squares[i] / variance
        total -= 0.5 * (np.log(variance) + (standard if df == np.inf else (df + 1) * np.log1p(standard / df)))
    if df == np.inf:
        return total - 0.5 * len(squares) * np.log(2 * np.pi)
    return total + len(squares) * (math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * np.log(df * np.pi))
