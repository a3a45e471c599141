"""The rows' log likelihood, expanded to second order in f. It asks the family, whatever that is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.families.correlation import predecessors
from porbnet_stan.families.gaussian import NormalNoise
from porbnet_stan.families.noise_field import relative_variance
from porbnet_stan.laplace.coordinates import Coordinates
from porbnet_stan.laplace.process import Process
from porbnet_stan.parameters.hyperparameters import Hyperparameters

_LEAST_INFORMATION = 0.1  # on a coefficient of h at its prior's median scale, for it to be a coordinate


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


class Likelihood:
    """The training rows under a family.

    The family's coordinates act through its row parameters: each learned scalar, and then h if the noise varies. Each
    of those is its `loading` times its own coordinates.
    """

    def __init__(self, bound: BoundModel) -> None:
        self._family, self._scaling, design = bound.family, bound.y_scaling, bound.design
        self._y, self._known, self.size = design.response.values, design.known, len(design.response.values)
        self._places = (
            self._family.variation.places(bound.x_scaling.points(design.x.values)) if self._family.variation else []
        )
        self.coordinates = Coordinates(self._family.hyperparameters, self._process())
        self.loadings = [np.ones((self.size, 1))] * len(self.coordinates.scalars)
        if process := self.coordinates.process:
            self.loadings.append(self._h_at_rows(process.effects.T).T)
        self.earlier: np.ndarray | None = None  # under a serial noise, each row's predecessor
        if self._family.specification.correlation:
            self.earlier, self._gaps = predecessors(self._known)

    def rough_f(self) -> np.ndarray:
        """Each row's own estimate of f."""
        return self._scaling.to_sampler(self._family.specification.spread(self._y, self._known).values)

    def row_parameters(self, free: np.ndarray, remainder: np.ndarray | None = None) -> list[np.ndarray]:
        """The unconstrained scalars, and then h at the rows."""
        parameters = list(free[: len(self.coordinates.scalars)])
        if process := self.coordinates.process:
            h = self.loadings[-1] @ free[self.coordinates.of_process]
            parameters.append(h if remainder is None else h + self._h_at_rows((process.functions @ remainder)[None])[0])
        return parameters

    def expand(self, f: np.ndarray, parameters: Sequence[np.ndarray]) -> Expansion:
        """The expansion at f, under the given row parameters."""
        family, unit = self._family, self._scaling.unit
        scalars = self.coordinates.values(np.array(parameters[: len(self.coordinates.scalars)]))
        values = {name: (each * family.hyperparameters[name].unit).reshape(1, 1) for name, each in scalars.items()}
        if family.variation:
            values["noise_sd"] = values["noise_sd"] * np.sqrt(relative_variance(parameters[-1]))
        specification, lags = family.specification, None
        distribution = specification.distribution(self._scaling.to_user(f)[None], values, self._known)
        if self.earlier is not None:
            assert isinstance(distribution, NormalNoise)
            distribution, shares = distribution.given(self._y, self.earlier, self._gaps / values["noise_timescale"])
            lags = Lags(self.earlier, shares[0])
        log_likelihoods = specification.log_likelihood(distribution, self._y, self._known)[0]
        slope, curvature, weight = (
            np.broadcast_to(each, (1, self.size))[0]
            for each in specification.derivatives(distribution, self._y, self._known)
        )
        score = lags.whiten_transposed(slope * unit) if lags else slope * unit
        return Expansion(f, log_likelihoods, score, curvature * unit**2, weight * unit**2, lags)

    def _h_at_rows(self, at_nodes: np.ndarray) -> np.ndarray:
        assert self._family.variation is not None
        return self._family.variation.h(at_nodes, self._places)

    def _process(self) -> Process | None:
        if (variation := self._family.variation) is None:
            return None
        scale, squares = self._family.hyperparameters["varying_sd"], variation.squares
        functions = block_diag(*(field.functions.T for field in variation.fields))
        # A row has an information of two on the logarithm of its sd.
        size = max(int(np.sum(2 * squares * scale.quantile(0.5) ** 2 > _LEAST_INFORMATION)), 1)
        ones = np.ones(len(squares))
        return Process(
            functions, lambda values: values["varying_sd"] * ones, Hyperparameters([scale]), np.diag(squares), size
        )


def scale_rows(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    """Each row of a sparse matrix times its factor."""
    return sparse.csr_array(
        (matrix.data * factors.repeat(np.diff(matrix.indptr)), matrix.indices, matrix.indptr), matrix.shape
    )
