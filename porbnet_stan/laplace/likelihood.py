"""The rows' log likelihood, expanded to second order in f."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from porbnet_stan.laplace.coordinates import Coordinates


class Lags(NamedTuple):
    """Under a serial noise, the share of the residual of each row's predecessor that carries over to it."""

    earlier: np.ndarray
    shares: np.ndarray

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """What is fresh in each row's value."""
        return values - self.shares * values[self.earlier]

    def whiten_transposed(self, values: np.ndarray) -> np.ndarray:
        return values - np.bincount(self.earlier, self.shares * values, len(values))

    def whiten_rows(self, design: sparse.csr_array) -> sparse.csr_array:
        return design - scale_rows(design[self.earlier], self.shares)


class Expansion(NamedTuple):
    """The log likelihood near some f, on the sampler's scale."""

    f: np.ndarray
    log_likelihoods: np.ndarray  # of each row, given the earlier ones
    score: np.ndarray  # the gradient in f
    curvatures: np.ndarray  # the negative second derivatives
    weights: np.ndarray  # the same, or a positive stand-in for them
    lags: Lags | None  # if so, the curvatures and weights belong to what `Lags.whiten` leaves of f

    def times(self, values: np.ndarray, observed: bool = False) -> np.ndarray:
        """The matrix of the weights, or of the `observed` curvatures, times a vector."""
        diagonal = self.curvatures if observed else self.weights
        if self.lags is None:
            return diagonal * values
        return self.lags.whiten_transposed(diagonal * self.lags.whiten(values))


class Loading(NamedTuple):
    """How one row parameter follows from some of a likelihood's coordinates."""

    places: slice
    effects: np.ndarray  # with the shape (rows, those coordinates)


class Likelihood(ABC):
    """The training rows' log likelihood, as a function of the sum of one predictor's terms, which is called f here.

    Its own coordinates act through row parameters, each of which has one of the `loadings`.
    """

    coordinates: Coordinates
    loadings: Sequence[Loading] = ()
    earlier: np.ndarray | None = None  # under a serial noise, each row's predecessor
    quadratic = False  # whether it is quadratic in f
    coupled = False  # whether f can make up for a change in its coordinates

    @abstractmethod
    def rough_f(self) -> np.ndarray:
        """An f from which to start."""

    def row_parameters(self, free: np.ndarray, remainder: np.ndarray | None = None) -> list[np.ndarray]:
        """The row parameters at some coordinates, with any `remainder` of their process."""
        return []

    @abstractmethod
    def expand(self, f: np.ndarray, parameters: Sequence[np.ndarray]) -> Expansion:
        """The expansion at f, under the given row parameters."""


def scale_rows(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    """Each row of a sparse matrix times its factor."""
    return sparse.csr_array(
        (matrix.data * factors.repeat(np.diff(matrix.indptr)), matrix.indices, matrix.indptr), matrix.shape
    )
