"""Wright's generalised Bessel function, which is the series in Tweedie's density.

SciPy's `log_wright_bessel` takes up to ten microseconds a value, and a sweep needs it at every row for each trial of
the power. It also overflows for powers near 1. Here the rows share the terms' gamma functions.
"""

import math

import numpy as np

from porbnet_stan.numerics.compiled import compiled, inlined

_TABLED = 256  # terms whose gamma functions are kept
_NEGLIGIBLE = -37.0  # the log of a term over the greatest
_FARTHEST_PEAK = 1e12


def log_wright(a: np.ndarray, log_x: np.ndarray) -> np.ndarray:
    """Find log Σ x^j / (j! Γ(a j)) over j ≥ 1. It is quickest if neighbouring entries have the same `a`."""
    a, log_x = np.broadcast_arrays(a, log_x)
    return _sum_terms(np.array(a, float).ravel(), np.array(log_x, float).ravel()).reshape(a.shape)


@compiled
def _sum_terms(shapes: np.ndarray, log_x: np.ndarray) -> np.ndarray:
    """Add up the terms outward from the greatest (Dunn and Smyth, 2005).

    They form a bell along j. Where that is wide, every few terms give the sum to rounding error.
    """
    sums, table, tabled = np.full(len(log_x), np.nan), np.empty(_TABLED), np.nan
    for i in range(len(log_x)):
        a = shapes[i]
        if a != tabled:
            table[:], tabled = np.nan, a
        middle = math.exp((log_x[i] - a * math.log(a)) / (1 + a))
        if not middle < _FARTHEST_PEAK:
            continue
        peak, width = max(int(middle + 0.5), 1), math.sqrt(middle / (1 + a))
        step = int(width / 2) if width > 6 else 1
        top, total = _log_term(peak, a, log_x[i], table), 1.0
        for stride in (step, -step):
            j, fall = peak + stride, 0.0
            while j >= 1 and fall > _NEGLIGIBLE:
                fall = _log_term(j, a, log_x[i], table) - top
                total, j = total + math.exp(fall), j + stride
        sums[i] = top + math.log(step * total)
    return sums


@inlined
def _log_term(j: int, a: float, log_x: float, table: np.ndarray) -> float:
    if j >= _TABLED:
        return j * log_x - math.lgamma(j + 1) - math.lgamma(a * j)
    if math.isnan(table[j]):
        table[j] = math.lgamma(j + 1) + math.lgamma(a * j)
    return j * log_x - table[j]
