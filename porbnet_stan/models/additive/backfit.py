"""A quick rough fit of all the terms, which tells each smooth's defaults what the others leave for it."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy.linalg import cho_factor, cho_solve, khatri_rao

_BUMPS = {1: 10, 2: 5, 3: 4}  # along each input
_PASSES = 6
_RIDGE = 0.01


def rough_basis(x: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Bumps at even steps in the ranks of each column of x, times each column of `members`."""
    count, along = _BUMPS[x.shape[1]], []
    for values in x.T:
        ranks = np.unique(values, return_inverse=True)[1]
        along.append(np.exp(-0.5 * (np.arange(count)[:, None] - (count - 1) * ranks / max(ranks.max(), 1)) ** 2))
    return reduce(khatri_rao, [*along, members.T]).T


def partial_residuals(
    y: np.ndarray, bases: Sequence[np.ndarray], linear: np.ndarray, groupings: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray]:
    """For each basis, y less all the other terms; and y less the linear columns' terms alone.

    Ridge regression on the bases and the linear columns alternates with shrunken means of the groups' codes. With too
    few rows for that, each result is y itself.
    """
    linear = linear[:, np.ptp(linear, axis=0) > 0]
    blocks = [*bases, (linear - linear.mean(axis=0)) / linear.std(axis=0)]
    columns, y = np.hstack(blocks), y - y.mean()
    columns -= columns.mean(axis=0)
    if not columns.size or len(y) < 1.5 * columns.shape[1]:
        return [y] * len(bases), y
    factor = cho_factor(columns.T @ columns + _RIDGE * np.eye(columns.shape[1]))
    effects = np.zeros((len(groupings), len(y)))
    for _ in range(_PASSES if groupings else 1):
        coefficients = cho_solve(factor, columns.T @ (y - effects.sum(axis=0)))
        residuals = y - columns @ coefficients - effects.sum(axis=0)
        for own, codes in zip(effects, groupings, strict=True):
            residuals += own
            own[:] = (np.bincount(codes, residuals) / (np.bincount(codes) + 1))[codes]
            residuals -= own
    ends = np.cumsum([each.shape[1] for each in bases], dtype=int)
    *fits, of_linear = map(np.matmul, np.split(columns, ends, axis=1), np.split(coefficients, ends))
    return [residuals + each for each in fits], y - of_linear
