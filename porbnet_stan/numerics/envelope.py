"""Cholesky's factorisation of a symmetric matrix whose rows each start at a column of their own.

The factor has the same envelope as the matrix. That suits a band, a band that closes into a circle, and a dense matrix.
"""

import math
from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import leaf
from porbnet_stan.numerics.vectors import dot

_LEAST_PIVOT = 1e-12  # as a share of the diagonal; less is rounding error


class Envelope(NamedTuple):
    """Where a lower triangle's entries lie in a vector. Each row has those from its first column to the diagonal."""

    firsts: np.ndarray
    starts: np.ndarray  # where each row's begin, and the last one's end

    @classmethod
    def of(cls, firsts: np.ndarray) -> "Envelope":
        return cls(firsts, np.r_[0, np.cumsum(np.arange(len(firsts)) + 1 - firsts)])

    def columns(self) -> np.ndarray:
        """List the column of each entry."""
        return np.arange(self.starts[-1]) - np.repeat(self.starts[:-1] - self.firsts, np.diff(self.starts))


@leaf
def factorise(envelope: Envelope, entries: np.ndarray, right: np.ndarray) -> None:
    """Replace a positive semidefinite matrix by its factor L, and each row b of `right` by L⁻¹ b."""
    firsts, starts = envelope
    for j, first in enumerate(firsts):
        row = entries[starts[j] : starts[j + 1]]
        for k in range(first, j):
            shared = max(first, firsts[k])
            other = entries[starts[k] + shared - firsts[k] : starts[k + 1]]
            row[k - first] = (row[k - first] - dot(row[shared - first : k - first], other[:-1])) / other[-1]
        row[-1] = math.sqrt(max(row[-1] - dot(row[:-1], row[:-1]), _LEAST_PIVOT * row[-1], 1e-100))
        for n in range(len(right)):
            right[n, j] = (right[n, j] - dot(row[:-1], right[n, first:j])) / row[-1]
