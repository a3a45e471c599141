"""A smooth's rows under a serial noise, where each whitened observation depends on the network at two places.

The network's values at the observations follow from those at fewer points: the distinct places, or Chebyshev's nodes in
a bin that has many of those. So the whitened design is some matrix D times the units at those points. The Cholesky
factor of D'D then gives one row for each point, with the same likelihood. Along time itself that factor is a band.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy import sparse

from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.numerics.envelope import Envelope, factorise
from porbnet_stan.sampling.rows import ROWS_PER_BIN, Mixing, Observations, Rows, bin_edges, rows_of, sorted_order

_DECIMALS = 12  # places that agree to so many, as a season's do, differ by rounding error alone
# One more row costs a sweep about as much as so many entries of the mixing, or so many products in its factorisation.
_ENTRIES_PER_ROW, _PRODUCTS_PER_ROW = 20, 2000


class Interpolation(NamedTuple):
    """What multiplies the network at some consecutive points, to give its part of each observation."""

    firsts: np.ndarray
    counts: np.ndarray  # zero where the smooth has no part
    shares: np.ndarray  # (observations, most points)


class Lagger:
    """Makes rows from observations whose places and predecessors stay fixed.

    The `factors` multiply the network at each observation, and are zero where the smooth does not cover it.
    """

    def __init__(
        self, places: np.ndarray, factors: np.ndarray, earlier: np.ndarray, shortest_lengthscale: float
    ) -> None:
        self._earlier = earlier
        self._points, self._interpolation = _interpolate(places, factors, shortest_lengthscale)
        self._envelope = _envelope(self._interpolation, earlier, self._points.shape[1])
        touched = (factors != 0) | (factors[earlier] != 0)
        if _cost(self._envelope) < touched.sum():
            self._order, self._rows = None, self._envelope.columns()
            return
        # Merging would not pay, so each observation that the smooth touches is a row, and a point.
        places = np.where(factors[:, None] != 0, places, places[earlier])
        self._order = np.flatnonzero(touched)[sorted_order(places[touched])]
        self._points, self._factors = places[self._order].T, factors
        self._ranks = np.zeros(len(factors), np.int64)
        self._ranks[self._order] = np.arange(len(self._order))

    def __call__(self, observations: Observations, linear: np.ndarray) -> Rows:
        whole = observations.whiten(np.vstack([linear, observations.response]))
        root, size = np.sqrt(observations.precision), self._points.shape[1]
        lag = root * observations.lag
        if (order := self._order) is None:
            entries, columns = _products(self._interpolation, self._envelope, self._earlier, root, lag, whole)
            factorise(self._envelope, entries, columns)
            design = sparse.csc_array((entries, self._rows, self._envelope.starts), (size, size), copy=True)
        else:
            columns, earlier, own = whole[:, order], self._earlier[order], np.arange(size)
            entries = np.r_[root[order] * self._factors[order], -lag[order] * self._factors[earlier]]
            design = sparse.csc_array((entries, (np.tile(own, 2), np.r_[own, self._ranks[earlier]])), (size, size))
        design.eliminate_zeros()
        owners = np.repeat(np.arange(size), np.diff(design.indptr))
        lengths = np.sqrt(np.bincount(owners, design.data**2, size))
        rows = rows_of(self._points, lengths, columns, whole @ whole.T - columns @ columns.T)
        starts = np.pad(design.indptr, (0, len(rows.response) - size), "edge").astype(np.uint32)
        mixing = Mixing(starts=starts, rows=design.indices.astype(np.uint32), entries=design.data / lengths[owners])
        return rows._replace(mixing=mixing)


def _interpolate(
    places: np.ndarray, factors: np.ndarray, shortest_lengthscale: float
) -> tuple[np.ndarray, Interpolation]:
    """Choose the sorted points, with the shape (inputs, points), and find the observations' shares in them."""
    covered = np.flatnonzero(factors)
    distinct, own = np.unique(places[covered].round(_DECIMALS), axis=0, return_inverse=True)
    along, own = distinct[:, 0], own.ravel()
    is_curve = places.shape[1] == 1 and len(along) > 0
    edges = bin_edges(along, shortest_lengthscale) if is_curve else np.arange(len(along) + 1)
    sizes = np.diff(edges)
    counts, is_dense = np.minimum(sizes, ROWS_PER_BIN), sizes > ROWS_PER_BIN
    middles, radii = (along[edges[1:] - 1] + along[edges[:-1]]) / 2, (along[edges[1:] - 1] - along[edges[:-1]]) / 2

    nodes, starts = chebpts1(ROWS_PER_BIN), np.cumsum(counts) - counts
    points = distinct[np.arange(counts.sum()) + np.repeat(edges[:-1] - starts, counts)]
    points[np.repeat(is_dense, counts), 0] = (middles[is_dense, None] + radii[is_dense, None] * nodes).ravel()

    bins = np.repeat(np.arange(len(sizes)), sizes)[own]
    dense, found = is_dense[bins], np.zeros((2, len(places)), np.int64)
    found[:, covered] = starts[bins] + np.where(dense, 0, own - edges[bins]), np.where(dense, ROWS_PER_BIN, 1)
    shares = np.zeros((len(places), ROWS_PER_BIN if dense.any() else 1))
    shares[covered, 0] = 1
    if dense.any():
        within = (along[own[dense]] - middles[bins[dense]]) / radii[bins[dense]]
        to_coefficients = np.linalg.inv(chebvander(nodes, ROWS_PER_BIN - 1))
        shares[covered[dense]] = chebvander(within, ROWS_PER_BIN - 1) @ to_coefficients
    return points.T, Interpolation(firsts=found[0], counts=found[1], shares=shares * factors[:, None])


def _envelope(interpolation: Interpolation, earlier: np.ndarray, size: int) -> Envelope:
    """Find for each point the first one with which it shares a whitened observation."""
    firsts, counts, shares = interpolation
    own, least = np.where(counts > 0, firsts, size), np.arange(size)
    lowest = np.minimum(own, own[earlier])
    for rows in (np.arange(len(earlier)), earlier):
        for n in range(shares.shape[1]):
            reaches = counts[rows] > n
            np.minimum.at(least, firsts[rows[reaches]] + n, lowest[reaches])
    return Envelope.of(least)


def _cost(envelope: Envelope) -> float:
    """Find about how many plain rows would cost a sweep as much as the merged ones."""
    widths = np.diff(envelope.starts)
    shared = np.minimum(widths, np.median(widths) if len(widths) else 0)  # a long row meets mostly short ones
    return len(widths) + widths.sum() / _ENTRIES_PER_ROW + widths @ shared / _PRODUCTS_PER_ROW


@compiled
def _products(
    interpolation: Interpolation,
    envelope: Envelope,
    earlier: np.ndarray,
    root: np.ndarray,
    lag: np.ndarray,
    columns: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the entries of D'D, and the products of some whitened `columns` with D."""
    firsts, counts, shares = interpolation
    entries, products = np.zeros(envelope.starts[-1]), np.zeros((len(columns), len(envelope.firsts)))
    points, values = np.empty(2 * shares.shape[1], np.uint64), np.empty(2 * shares.shape[1])
    for i, before in enumerate(earlier):
        # The two sets of points are the same, or else apart. They are listed in ascending order.
        low, high, count = (i, before, 0) if firsts[i] < firsts[before] else (before, i, 0)
        if is_same := firsts[i] == firsts[before] and counts[i] == counts[before]:
            for n in range(counts[i]):
                points[n], values[n] = firsts[i] + n, root[i] * shares[i, n] - lag[i] * shares[before, n]
            count = counts[i]
        for row in (low, high):
            for n in range(0 if is_same else counts[row]):
                points[count], values[count] = firsts[row] + n, (root[i] if row == i else -lag[i]) * shares[row, n]
                count += 1
        for a in range(np.uint64(count)):
            start = np.uint64(envelope.starts[points[a]] - envelope.firsts[points[a]])
            for b in range(a + np.uint64(1)):
                entries[start + points[b]] += values[a] * values[b]
            for c in range(np.uint64(len(columns))):
                products[c, points[a]] += values[a] * columns[c, i]
    return entries, products
