"""The likelihood of a stationary GP's lengthscale, at the amplitude and the noise that suit it best.

The kernel is the squared exponential, and x is measured in lengthscales. Results are logarithms, up to a constant.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

_LOG_RATIOS = np.log(10.0) * np.arange(-2, 6.25, 0.5)  # of the signal's variance to the noise's
_SPACING = 0.75  # of the units that stand for a GP of one input, in their widths
_WINDOW = 10  # units on each side of a row, beyond which they are under 10⁻¹² of their peaks
_BINS_PER_LENGTHSCALE = 1024


class Ties(NamedTuple):
    """Observations that have been summed at each distinct place."""

    x: np.ndarray  # (places, inputs), sorted
    counts: np.ndarray
    sums: np.ndarray
    squares: float  # of all the observations

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray) -> "Ties":
        """The ties among rows of x that are sorted."""
        firsts = np.flatnonzero(np.r_[True, np.diff(x, axis=0).any(axis=1)])
        return cls(x[firsts], np.diff(firsts, append=len(x)).astype(float), np.add.reduceat(y, firsts), float(y @ y))


def profile_log_likelihood(rows: Ties, lengthscales: np.ndarray) -> float:
    """The log marginal likelihood of a lengthscale for each input."""
    rows = rows._replace(x=rows.x / lengthscales)
    explained, log_determinants = _on_a_line(rows) if len(lengthscales) == 1 else _in_space(rows)
    left = np.maximum(rows.squares - explained, 1e-14 * rows.squares + 1e-300)
    values = -0.5 * (rows.counts.sum() * np.log(left) + log_determinants)
    if not 0 < (best := int(values.argmax())) < len(values) - 1:
        return float(values[best])
    below, top, above = values[best - 1 : best + 2]
    return float(top + (above - below) ** 2 / (8 * (2 * top - above - below) + 1e-300))  # a parabola's top


def _on_a_line(rows: Ties) -> tuple[np.ndarray, np.ndarray]:
    """The sum of squares that the GP explains, and the log determinant of y's covariance, at each ratio.

    Evenly spaced units have the GP's covariance, and their products form a band. The product of two units is a
    narrower one halfway between them, so the band follows from sums at the centers and halfway between them.
    """
    x, counts, sums = rows.x[:, 0] - rows.x[0, 0], rows.counts, rows.sums
    if len(x) > 2 * _BINS_PER_LENGTHSCALE * x[-1] > 0:
        firsts = np.flatnonzero(np.diff((x * _BINS_PER_LENGTHSCALE).astype(int), prepend=-1))
        x, counts, sums = (np.add.reduceat(each, firsts) for each in (x * counts, counts, sums))
        x /= counts
    places = x * (math.sqrt(2) / _SPACING)
    cells, offsets = places.astype(int), np.arange(2 * _WINDOW + 1)
    size, columns = cells[-1] + len(offsets), (cells[:, None] + offsets).ravel()
    units = np.exp(-0.5 * _SPACING**2 * np.subtract.outer(places - cells + _WINDOW, offsets) ** 2)
    projection, weighted = np.bincount(columns, (units * sums[:, None]).ravel(), size), units * counts[:, None]
    halves = np.zeros(2 * size + len(offsets))
    halves[0 : 2 * size : 2] = np.bincount(columns, (weighted * units).ravel(), size)
    weighted[:, :-1] *= units[:, 1:]
    weighted[:, -1] = 0
    halves[1 : 2 * size : 2] = np.bincount(columns, weighted.ravel(), size) * math.exp(_SPACING**2 / 4)
    gaps, firsts = offsets[:16], np.arange(size)[:, None]
    band = halves[2 * firsts + gaps] * np.exp(-((_SPACING * gaps) ** 2) / 4) * (firsts + gaps < size)
    return _solve_bands(band, projection, np.exp(_LOG_RATIOS) * _SPACING / math.sqrt(math.pi))


def _in_space(rows: Ties) -> tuple[np.ndarray, np.ndarray]:
    """The same as `_on_a_line`. One tridiagonal form, which takes y to the first axis, serves all the ratios."""
    roots, size = np.sqrt(rows.counts), len(rows.counts)
    bordered = np.zeros((size + 1, size + 1), order="F")
    bordered[1:, 0] = rows.sums / roots
    bordered[1:, 1:] = np.exp(-0.5 * cdist(rows.x, rows.x, "sqeuclidean").clip(max=80)) * np.outer(roots, roots)
    _, diagonal, below, _, _ = lapack.dsytrd(bordered, lower=True, lwork=32 * (size + 1), overwrite_a=True)
    ratios, response = np.exp(_LOG_RATIOS), below[0] * (np.arange(size) == 0)
    left, log_determinants = _solve_bands(np.column_stack([diagonal[1:], np.r_[below[1:], 0]]), response, ratios)
    return below[0] ** 2 - left / ratios, log_determinants


def _solve_bands(band: np.ndarray, vector: np.ndarray, ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """r v' (I + r A)⁻¹ v and log det(I + r A) for each ratio r, where each row of the band starts on A's diagonal."""
    bands = ratios[:, None, None] * band
    bands[:, :, 0] += 1
    root, _ = lapack.dpbtrf(bands.reshape(-1, band.shape[1]).T, lower=True, overwrite_ab=True)
    whitened, _ = lapack.dtbtrs(root, np.tile(vector, len(ratios)), uplo="L")
    squares, logs = (each.reshape(len(ratios), -1).sum(axis=1) for each in (whitened**2, np.log(root[0])))
    return ratios * squares, 2 * logs
