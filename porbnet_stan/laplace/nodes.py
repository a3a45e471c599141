"""Merge a smooth's rows into nodes, so that its units are evaluated at a bounded number of places.

Ties merge exactly. Where there are many more distinct rows than the finest unit can tell apart, each row is
interpolated from an even grid.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

_NODES_PER_LENGTHSCALE = 3.0  # at the shortest one allowed, where a cubic's error is 0.3% of the amplitude
_FEWEST_NODES = 128  # along one input, which keeps the error for smoother curves under a millionth
_SURFACE_NODES = {2: 128, 3: 28}  # along each input
_MOST_NODES = 4096


class Nodes(NamedTuple):
    """Places at which a function is known, and the matrix that gives its values at the rows from those."""

    points: np.ndarray  # (nodes, inputs), sorted along the first input
    to_rows: sparse.csr_array


def merge_rows(x: np.ndarray, covered: np.ndarray, shortest_lengthscale: float) -> Nodes:
    """The nodes for the scaled inputs x of the `covered` rows. The function is zero at the others."""
    inputs, span = x.shape[1], np.ptp(x, axis=0) if len(x) else 0.0
    if inputs == 1:
        side = math.ceil(
            np.clip(np.max(span) * _NODES_PER_LENGTHSCALE / shortest_lengthscale, _FEWEST_NODES, _MOST_NODES)
        )
        distinct, places = np.unique(x[:, 0], return_inverse=True)
    else:
        side = _SURFACE_NODES[inputs]
        distinct, places = np.unique(x, axis=0, return_inverse=True)
    if len(distinct) <= (2 * side if inputs == 1 else side**inputs):
        points, columns, weights = distinct.reshape(-1, inputs), places.reshape(-1, 1), np.ones((len(x), 1))
    else:
        points, columns, weights = _interpolate(x, side, order=4 if inputs < 3 else 3)
    starts = np.r_[0, np.cumsum(covered)] * columns.shape[1]
    kind = np.int32 if starts[-1] < 2**31 else np.int64
    parts = weights.ravel(), columns.ravel().astype(kind), starts.astype(kind)
    return Nodes(points, sparse.csr_array(parts, (len(covered), len(points))))


def _interpolate(x: np.ndarray, side: int, order: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A grid's nodes, and each row's nearest `order` along each input, with their weights in Lagrange's formula."""
    low, spacing = x.min(axis=0), np.ptp(x, axis=0).clip(1e-12) / (side - 1)
    columns, weights = np.zeros((len(x), 1), np.int32), np.ones((len(x), 1))
    for place in ((x - low) / spacing).T:
        first = np.floor(place + 1 - order / 2).clip(0, side - order)
        own = np.ones((order, len(x)))
        for node in range(order):
            for other in set(range(order)) - {node}:
                own[node] *= (place - first - other) / (node - other)
        nearest = first.astype(np.int32)[:, None] + np.arange(order, dtype=np.int32)
        columns = (side * columns[:, :, None] + nearest[:, None]).reshape(len(x), -1)
        weights = (weights[:, :, None] * own.T[:, None]).reshape(len(x), -1)
    steps = np.indices([side] * x.shape[1]).reshape(x.shape[1], -1).T
    return low + spacing * steps, columns, weights
