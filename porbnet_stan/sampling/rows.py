"""Merge observations into weighted rows, so that a sweep's cost stops growing with their number.

Within a bin a few widths of the narrowest unit across, f is all but a polynomial. The likelihood of a
polynomial depends on the bin's observations only through the Gauss quadrature rule of their inputs and the
projection of their responses, which together act as a handful of weighted rows. Ties merge exactly.
"""

import math
from typing import NamedTuple

import numpy as np

ROWS_PER_BIN = 12
WIDTHS_PER_BIN = 4.0


class Rows(NamedTuple):
    """Row i acts as ``root_count[i] ** 2`` observations at ``x[i]`` with mean ``y[i]``. x is sorted."""

    x: np.ndarray
    y: np.ndarray
    root_count: np.ndarray
    n_observations: float
    lost_squares: float  # the part of the residual sum of squares that is the same for every f


def merge_rows(x: np.ndarray, y: np.ndarray, shortest_lengthscale: float) -> Rows:
    """Rows with the observations' likelihood, for units no narrower than the given lengthscale allows."""
    distinct, group, counts = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(group, y) / counts
    lost = float(np.sum((y - means[group]) ** 2))

    bins = np.floor((distinct - distinct[0]) / (WIDTHS_PER_BIN * shortest_lengthscale / math.sqrt(2)))
    parts = []
    for part in np.split(np.stack([distinct, means, np.sqrt(counts)]), np.flatnonzero(np.diff(bins)) + 1, axis=1):
        if part.shape[1] > ROWS_PER_BIN:
            part, lost_here = _quadrature(*part)
            lost += lost_here
        parts.append(part)
    nodes, responses, root_count = np.ascontiguousarray(np.hstack(parts))
    return Rows(nodes, responses, root_count, float(len(x)), lost)


def _quadrature(x: np.ndarray, y: np.ndarray, root_count: np.ndarray) -> tuple[np.ndarray, float]:
    """One bin's rows, as a (3, rows) array, and the squares that they leave out (Golub and Welsch's method)."""
    local = (x - x[0]) / (x[-1] - x[0])
    polynomials = (root_count / np.linalg.norm(root_count))[None]
    while len(polynomials) < ROWS_PER_BIN:
        following = local * polynomials[-1]
        for _ in range(2):  # once leaves too much rounding error
            following -= (polynomials @ following) @ polynomials
        if (norm := np.linalg.norm(following)) < 1e-9:  # the inputs form fewer clusters than that
            break
        polynomials = np.vstack([polynomials, following / norm])

    nodes, rotation = np.linalg.eigh((polynomials * local) @ polynomials.T)
    directions = rotation.T @ polynomials
    signed_root, projection = directions @ root_count, directions @ (root_count * y)
    lost = float(np.sum((root_count * y - projection @ directions) ** 2))
    return np.stack([x[0] + nodes * (x[-1] - x[0]), projection / signed_root, np.abs(signed_root)]), lost
