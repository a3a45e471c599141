"""Ridge regression on a unit at each training point, tuned by leave-one-out cross-validation (section 4)."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

PENALTIES = 10.0 ** np.arange(-8, 4.1, 0.25)


class Ridge(NamedTuple):
    """A ridge fit and its leave-one-out error."""

    error: float  # the mean square of the leave-one-out residuals
    penalty: float
    rates: np.ndarray
    weights: np.ndarray


def cross_validate_ridge(x: np.ndarray, y: np.ndarray, rates: np.ndarray, penalties: np.ndarray) -> Ridge:
    """Fit with the penalty of least leave-one-out error, for rates of shape (inputs,) that all units share.

    A row is left out of the squared error, and its unit stays. That residual is r_i / (1 − H_ii), for the hat matrix H.
    """
    stretched = x * np.sqrt(rates)
    eigenvalues, axes = np.linalg.eigh(np.exp(-cdist(stretched, stretched, "sqeuclidean")))
    projection = y @ axes
    unexplained = penalties[:, None] / (eigenvalues**2 + penalties[:, None])
    errors = np.mean(((unexplained * projection) @ axes.T / (unexplained @ axes.T**2)) ** 2, axis=1)
    penalty = penalties[errors.argmin()]
    return Ridge(errors.min(), penalty, rates, axes @ (eigenvalues / (eigenvalues**2 + penalty) * projection))
