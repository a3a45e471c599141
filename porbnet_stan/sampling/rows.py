"""Merge weighted observations into fewer rows, so that the cost of the moves stops growing with their number.

Within a bin a few widths of the narrowest unit across, f is all but a polynomial. The likelihood of a
polynomial depends on the bin's observations only through the Gauss quadrature rule of their inputs and the
projection of their responses, which together act as a handful of weighted rows. Ties merge exactly. With
several inputs, only ties merge.

Covariates are projected like the response. What the projection leaves of them and of the response is beyond
the reach of any unit, so a few last rows, on which the units have no weight, can stand for all of it.
"""

import math
from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled, leaf
from porbnet_stan.numerics.vectors import dot
from porbnet_stan.stan.interface import StanData

ROWS_PER_BIN = 12
WIDTHS_PER_BIN = 4.0


NO_ROWS, NO_LAGS = np.empty(0, np.int64), np.empty(0)


class Mixing(NamedTuple):
    """A square sparse matrix, by compressed columns whose rows ascend. One of no columns stands for the identity."""

    starts: np.ndarray  # where each column's entries begin, and the last one's end
    rows: np.ndarray
    entries: np.ndarray


NO_MIXING = Mixing(starts=np.empty(0, np.uint32), rows=np.empty(0, np.uint32), entries=np.empty(0))


class Rows(NamedTuple):
    """A regression with noise of unit variance: ``response = root_precision * network(x) + coefficients @ linear``.

    Under a serial noise, the `mixing` multiplies the first of those two terms. Its columns have unit length.
    """

    x: np.ndarray  # (inputs, rows), sorted along the first input
    root_precision: np.ndarray
    response: np.ndarray
    linear: np.ndarray  # (coefficients, rows)
    mixing: Mixing = NO_MIXING

    @property
    def stan_data(self) -> StanData:
        """The rows supply this part of the data of ``collapsed.stan``."""
        arrays = {name: getattr(self, name) for name in self._fields[:-1]}
        arrays |= {f"mixing_{name}": each for name, each in self.mixing._asdict().items()}
        sizes = {"N": len(self.response), "n_starts": len(self.mixing.starts), "n_entries": len(self.mixing.entries)}
        return arrays | sizes


class Observations(NamedTuple):
    """Gaussian observations of f, in the order of a sorted problem. Their noise leaves out a learned ``noise_sd``.

    Under a serial noise, each residual has the mean ``lag * residuals[earlier]``, and its precision is about that mean.
    """

    precision: np.ndarray
    response: np.ndarray
    lag: np.ndarray = NO_LAGS
    earlier: np.ndarray = NO_ROWS

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """Put values along the observations, in their last dimension, on the scale where the noise is standard."""
        return np.sqrt(self.precision) * (values - self.lag * values[..., self.earlier] if len(self.lag) else values)


class Merger:
    """A merger of observations whose inputs stay fixed, while their precisions and responses change between calls.

    x has the shape (observations, inputs), and must be sorted by row. `linear` has a row for each coefficient. The
    `factors` multiply the network at each observation, and none is zero.
    """

    def __init__(
        self,
        x: np.ndarray,
        linear: np.ndarray,
        shortest_lengthscale: float,
        often: bool = False,
        factors: np.ndarray | float = 1.0,
    ) -> None:
        """If it will be called `often`, it leaves alone the bins that cost more to merge than to keep."""
        self._linear, self._most_kept = linear, ROWS_PER_BIN * (3 if often else 1)
        self._factors = factors
        self._ties = np.flatnonzero(np.r_[True, np.diff(x, axis=0).any(axis=1)][: len(x)])
        self._distinct = np.ascontiguousarray(x[self._ties].T)
        self._bins = None
        if len(self._distinct) == 1 and len(x):
            edges = bin_edges(self._distinct[0], shortest_lengthscale)
            self._bins = edges if np.diff(edges).max() > self._most_kept else None

    def __call__(self, root_precision: np.ndarray, response: np.ndarray, others: np.ndarray | None = None) -> Rows:
        """Merge the observations into rows with the same likelihood.

        `response` is already multiplied by `root_precision`. `others` has the weighted products of the linear columns
        and the response, summed over any further observations that no unit touches.
        """
        root = heights = root_precision * self._factors
        whole = columns = np.vstack([self._linear * root_precision, response])
        if len(self._ties) < len(root):
            root = np.sqrt(np.add.reduceat(heights**2, self._ties))
            columns = np.add.reduceat(columns * heights, self._ties, axis=1) / root
        if others is not None:
            return self._finish(root, columns, whole @ whole.T + others)
        merges = self._bins is not None or len(root) < len(root_precision)
        return self._finish(root, columns, whole @ whole.T if merges else None)

    def of_ties(self, factors: np.ndarray, columns: np.ndarray, products: np.ndarray) -> Rows:
        """Merge observations whose noise has a covariance V that links only ties.

        With m for the factors and C for the linear columns and the response, the arguments are V⁻¹ m,
        (V⁻¹ C)' and C' V⁻¹ C.
        """
        root = np.sqrt(np.add.reduceat(self._factors * factors, self._ties).clip(1e-100))
        return self._finish(root, np.add.reduceat(self._factors * columns, self._ties, axis=1) / root, products)

    def _finish(self, root: np.ndarray, columns: np.ndarray, products: np.ndarray | None) -> Rows:
        """Merge the bins of the distinct inputs' rows, and add rows for what those leave of the whole's `products`."""
        x = self._distinct
        if self._bins is not None:
            x, root, columns = merge_bins(x[0], root, columns, self._bins, self._most_kept)
        return rows_of(x, root, columns, None if products is None else products - columns @ columns.T)


def bin_edges(along: np.ndarray, shortest_lengthscale: float) -> np.ndarray:
    """Cut some sorted places into bins. Returns where each bin's begin, and the last one's end."""
    bins = np.floor((along - along[0]) / (WIDTHS_PER_BIN * shortest_lengthscale / math.sqrt(2)))
    return np.flatnonzero(np.r_[True, np.diff(bins), True])


def rows_of(x: np.ndarray, root: np.ndarray, columns: np.ndarray, rest: np.ndarray | None) -> Rows:
    """Make rows from linear columns and a response, and a few that no unit touches, whose products are the `rest`."""
    if rest is not None:
        squares, axes = np.linalg.eigh(rest)
        last = x[:, -1:] if len(root) else np.zeros((len(x), 1))
        x = np.hstack([x, last.repeat(len(squares), axis=1)])
        root = np.concatenate([root, np.zeros(len(squares))])
        columns = np.hstack([columns, axes * np.sqrt(squares.clip(0))])
    columns = np.ascontiguousarray(columns)
    return Rows(np.ascontiguousarray(x), root, columns[-1], columns[:-1])


def sorted_order(x: np.ndarray) -> np.ndarray:
    """Find the order in which `Merger` takes points of shape (points, inputs)."""
    return np.lexsort(x.T[::-1]) if x.shape[1] else np.arange(len(x))


@compiled
def merge_bins(
    x: np.ndarray, root: np.ndarray, columns: np.ndarray, edges: np.ndarray, most_kept: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Replace the rows of each bin that has over `most_kept` by their Gauss rule, by Golub and Welsch's method."""
    most = min(len(x), most_kept * (len(edges) - 1))
    new_x, new_root, new_columns = np.empty((1, most)), np.empty(most), np.empty((len(columns), most))
    count = 0
    for n in range(len(edges) - 1):
        start, stop = edges[n], edges[n + 1]
        if stop - start <= most_kept:
            for i in range(start, stop):
                new_x[0, count], new_root[count] = x[i], root[i]
                for c in range(len(columns)):
                    new_columns[c, count] = columns[c, i]
                count += 1
            continue
        width = x[stop - 1] - x[start]
        polynomials, recurrence = _orthonormal_polynomials((x[start:stop] - x[start]) / width, root[start:stop])
        nodes, rotation = np.linalg.eigh(recurrence)
        size = len(nodes)
        for j in range(size):
            new_x[0, count + j] = x[start] + nodes[j] * width
        signed_root = (polynomials @ root[start:stop]) @ rotation
        for j in range(size):
            new_root[count + j] = abs(signed_root[j])
        for c in range(len(columns)):
            projection = (polynomials @ np.ascontiguousarray(columns[c, start:stop])) @ rotation
            for j in range(size):
                new_columns[c, count + j] = projection[j] if signed_root[j] > 0 else -projection[j]
        count += size
    return new_x[:, :count], new_root[:count], new_columns[:, :count]


@compiled
def _orthonormal_polynomials(x: np.ndarray, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find orthonormal polynomials times `root`, one to a row, and the matrix of multiplication by x among them."""
    polynomials, recurrence = np.empty((ROWS_PER_BIN, len(x))), np.zeros((ROWS_PER_BIN, ROWS_PER_BIN))
    following, norm, size = root.copy(), math.sqrt(dot(root, root)), 0
    while size < ROWS_PER_BIN:
        for i in range(np.uint64(len(x))):
            polynomials[size, i] = following[i] * (1 / norm)
            following[i] = x[i] * polynomials[size, i]
        # The last two polynomials have all that is to be taken out, but for rounding error.
        for j in range(max(size - 1, 0), size + 1):
            recurrence[size, j] = recurrence[j, size] = _take_out(following, polynomials[j])
        size += 1
        for j in range(size):
            _take_out(following, polynomials[j])
        norm = math.sqrt(dot(following, following))
        if norm < 1e-9:  # the inputs form too few clusters for another polynomial
            break
    return polynomials[:size], recurrence[:size, :size].copy()


@leaf
def _take_out(vector: np.ndarray, direction: np.ndarray) -> float:
    """Take a direction of unit length out of a vector, and return how much of it there was."""
    overlap = dot(vector, direction)
    for i in range(np.uint64(len(vector))):
        vector[i] -= overlap * direction[i]
    return overlap
