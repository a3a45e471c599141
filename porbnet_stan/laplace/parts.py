"""What Laplace's method asks of a summand of f.

A part is ``design @ basis.matrix @ latent``. The sparse design takes its nodes to the rows, and never changes. The
basis follows from the part's hyperparameters, and the latent values are standard normal in the prior.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from porbnet_stan.laplace.coordinates import Coordinates
from porbnet_stan.laplace.units import Matrix
from porbnet_stan.parameters.hyperparameters import Hyperparameters


class Uncertainty(Protocol):
    """What a basis B can ask of the latent values' covariance Σ. X is the whole design in them, and W the weights."""

    def variances(self, width: int) -> np.ndarray:
        """The diagonal blocks of the part's own Σ, with the shape (blocks, width, width)."""

    def pull(self) -> np.ndarray:
        """The derivative of log det(I + X' W X) / 2 in each entry of B."""


class Sensitivity(NamedTuple):
    """How a basis B changes with each of its part's coordinates, which run along the last dimension."""

    of_values: np.ndarray  # dB @ latent, at the nodes
    of_projection: np.ndarray  # dB' @ score
    of_log_determinant: np.ndarray  # d log det(I + X' W X) / 2
    curvature: np.ndarray | float = 0.0  # what the average information leaves out, since B is not linear in them


class Basis(ABC):
    """A part's functions at its nodes, under some values of its hyperparameters."""

    matrix: Matrix  # (nodes, latent values)
    strain = 1.0  # above one, how far the hyperparameters have moved from those for which it was laid out

    @abstractmethod
    def sensitivity(self, latent: np.ndarray, score: np.ndarray, uncertainty: Uncertainty) -> Sensitivity:
        """The derivatives of the basis, given the latent mode and the log likelihood's gradient at the nodes."""


class Setting(NamedTuple):
    """What a part's basis follows from."""

    free: np.ndarray  # its coordinates
    information: float  # as `Part.information` gives it
    remainder: np.ndarray | None = None  # what the coordinates leave of the coefficients of its process
    earlier: Basis | None = None  # whose layout should be kept if it can be


class Part(ABC):
    """One summand of f at the training rows."""

    design: sparse.csr_array  # (rows, nodes)
    coordinates: Coordinates

    @abstractmethod
    def basis(self, setting: Setting) -> Basis:
        """The part's functions under a setting."""

    def information(self, weights: np.ndarray) -> float:
        """The precision with which rows of the given weights measure the part's level."""
        return float(weights.sum())

    def start(self) -> np.ndarray:
        """The coordinates from which the search starts."""
        return self.coordinates.start({})

    def features(self) -> np.ndarray:
        """Combinations of the coordinates, one to a row, along which the posterior is likely to be skewed."""
        return np.eye(self.coordinates.size)[: len(self.coordinates.scalars)]


@dataclass(frozen=True, eq=False)
class FixedBasis(Basis):
    """A basis that no hyperparameter changes."""

    matrix: Matrix

    def sensitivity(self, latent: np.ndarray, score: np.ndarray, uncertainty: Uncertainty) -> Sensitivity:
        return Sensitivity(np.empty((len(score), 0)), np.empty((len(latent), 0)), np.empty(0))


class Coefficients(Part):
    """The bias and the coefficients of all the linear terms, each in units of its prior sd."""

    def __init__(self, design: sparse.csr_array) -> None:
        self.design, self.coordinates = design, Coordinates(Hyperparameters())
        self._basis = FixedBasis(np.eye(design.shape[1]))

    def basis(self, setting: Setting) -> Basis:
        return self._basis
