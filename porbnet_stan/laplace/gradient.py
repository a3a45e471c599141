"""The gradient of the log evidence, and the average information that stands in for its Hessian.

For a response with the covariance V and α = V⁻¹ y, the average information of Gilmour, Thompson and Cullis (1995) is
(dV α)' V⁻¹ (dV α) / 2. It is about the mean of the observed and the expected information, and costs less than either.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from porbnet_stan.laplace.coordinates import STEP, Slopes
from porbnet_stan.laplace.evidence import Conditional, Evidence
from porbnet_stan.laplace.likelihood import Expansion, scale_rows
from porbnet_stan.laplace.parts import Part, Sensitivity
from porbnet_stan.laplace.products import common_ratio


class Differentiator:
    """The derivatives at one conditional, which must be centred on the latent mode."""

    def __init__(self, evidence: Evidence, conditional: Conditional) -> None:
        self._evidence, self._latent, self._expansion = evidence, conditional.latent, conditional.expansion
        self._regression, self._layout = conditional.regression, evidence.layout
        self._parameters = evidence.likelihood.row_parameters(conditional.free[evidence.places[-1]])

    def slopes(self, held: Sequence[Part] = ()) -> Slopes:
        """The gradient and the average information. They are zero for the coordinates of the parts that are `held`."""
        evidence, regression, layout = self._evidence, self._regression, self._layout
        size, family = evidence.places[-1].stop, evidence.places[-1]
        gradient, information = np.zeros(size), np.zeros((size, size))
        gradient[family], information[family, family], of_score = self._of_family()
        # The mode moves with the coordinates, and takes the weights in the determinant along.
        carried, carried_f = self._carried
        indirect = layout.transposed @ (self.tilt - self._expansion.times(carried_f, observed=True))

        sensitivities, explained = dict(self._sensitivities(held)), np.zeros((len(self._latent), size))
        explained[:, family] = -regression.from_nodes(of_score)
        for part, (values, projection, log_determinant, curvature) in sensitivities.items():
            own, nodes, latent = evidence.places[part], layout.nodes[part], regression.latent[part]
            gradient[own] = (self._latent + carried)[latent] @ projection + indirect[nodes] @ values - log_determinant
            weighed = regression.weigh(part, values)
            for other, each in sensitivities.items():
                information[evidence.places[other], own] = 0.5 * each.of_values.T @ weighed[layout.nodes[other]]
            information[own, own] += 0.5 * projection.T @ projection + curvature
            information[family, own] = -0.5 * of_score[nodes].T @ values
            information[own, family] = information[family, own].T
            explained[:, own] = regression.from_nodes(weighed)
            explained[latent, own] -= projection
        explained = regression.factor.whiten(explained)
        overlap = 0.5 * explained.T @ explained
        # What f makes up for is lost to a coupled family in full, as in the Hessian of a profile likelihood.
        overlap[family, family] *= 2 * evidence.likelihood.coupled
        return Slopes(gradient, information - overlap)

    @cached_property
    def variances(self) -> np.ndarray:
        """The variance of f at each row, or under a serial noise of what is fresh in it."""
        lags, design = self._expansion.lags, self._layout.design
        return self._regression.covariances(lags.whiten_rows(design) if lags else design)

    @cached_property
    def weight_slopes(self) -> np.ndarray:
        """The derivative of each row's weight in its f."""
        f, expand = self._expansion.f, self._evidence.likelihood.expand
        if self._evidence.likelihood.quadratic:
            return np.zeros(len(f))
        return (expand(f + STEP, self._parameters).weights - expand(f - STEP, self._parameters).weights) / (2 * STEP)

    @cached_property
    def tilt(self) -> np.ndarray:
        """The derivative of the log evidence's determinant in the f at which each row's weight is taken."""
        return -0.5 * self.variances * self.weight_slopes if self.weight_slopes.any() else self.weight_slopes

    def through_posterior(self, above: Expansion, below: Expansion, only_sum: bool = False) -> np.ndarray:
        """Each row's part of a derivative of the log evidence, less that of its log likelihood at the mode.

        The expansions are a `STEP` above and below in some parameter. It can be quicker to get `only_sum` right.
        """
        weights, lags, design = self._expansion.weights, self._expansion.lags, self._layout.design
        slopes, of_mode = (above.weights - below.weights) / (2 * STEP), (above.score - below.score) / (2 * STEP)
        if only_sum and (ratio := common_ratio(slopes, weights, 1e-7)) is not None:
            # The weights change by one factor, and the rows' leverages add up to the trace of I − Σ.
            of_weights = ratio * (len(self._latent) - self._regression.factor.total_variance) / len(weights)
        else:
            of_weights = self.variances * slopes
        parts = self._carried[1] * of_mode - of_weights / 2
        if not (lags and above.lags and below.lags) or np.allclose(above.lags.shares, below.lags.shares, 1e-12, 0):
            return parts
        earlier = scale_rows(design[lags.earlier], (above.lags.shares - below.lags.shares) / (2 * STEP))
        return parts + weights * self._regression.covariances(lags.whiten_rows(design), earlier)

    @cached_property
    def _carried(self) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of the observed precision times X' tilt, and X times that."""
        regression, expansion, size = self._regression, self._expansion, len(self._latent)
        if not self.tilt.any():
            return np.zeros(size), self.tilt
        carried = regression.factor.solve(target := regression.from_rows(self.tilt))
        if not np.array_equal(expansion.curvatures, expansion.weights):

            def precision(values: np.ndarray) -> np.ndarray:
                return values + regression.from_rows(expansion.times(regression.at_rows(values), observed=True))

            matrix, inverse = (
                LinearOperator((size, size), each, dtype=float) for each in (precision, regression.factor.solve)
            )
            carried, _ = cg(matrix, target, carried, rtol=1e-7, maxiter=50, M=inverse)
        return carried, regression.at_rows(carried)

    def _sensitivities(self, held: Sequence[Part]) -> Iterator[tuple[int, Sensitivity]]:
        regression, score = self._regression, self._layout.transposed @ self._expansion.score
        for number, (part, basis) in enumerate(zip(self._evidence.parts, regression.bases, strict=True)):
            if part.coordinates.size and part not in held:
                latent, own_score = self._latent[regression.latent[number]], score[self._layout.nodes[number]]
                yield number, basis.sensitivity(latent, own_score, regression.uncertainty(number))

    def _of_family(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gradient and information of the family's coordinates, and the derivatives in them of the nodes' score."""
        likelihood, center = self._evidence.likelihood, self._expansion.log_likelihoods
        loadings, size, rises = likelihood.loadings, likelihood.coordinates.size, []
        gradient, information = np.zeros(size), np.zeros((size, size))
        of_score = np.zeros((self._layout.design.shape[1], size))
        for number, (own, effects) in enumerate(loadings):
            above, below = self._shifted(STEP, number), self._shifted(-STEP, number)
            score = (above.score - below.score) / (2 * STEP)
            direct = (above.log_likelihoods - below.log_likelihoods) / (2 * STEP)
            gradient[own] += (direct + self.through_posterior(above, below, np.ptp(effects) == 0)) @ effects
            of_score[:, own] += self._layout.transposed @ (score[:, None] * effects)
            rises.append(above.log_likelihoods - center)
            bends = (center - below.log_likelihoods - rises[-1]) / STEP**2
            information[own, own] += effects.T @ (bends[:, None] * effects)
        for (first, one), (second, other) in itertools.combinations(enumerate(loadings), 2):
            both = self._shifted(STEP, first, second).log_likelihoods - center
            bends = (rises[first] + rises[second] - both) / STEP**2
            block = (bends[:, None] * one.effects).T @ other.effects
            information[one.places, other.places] += block
            information[other.places, one.places] += block.T
        return gradient, information, of_score

    def _shifted(self, step: float, *numbers: int) -> Expansion:
        parameters = [each + step * (number in numbers) for number, each in enumerate(self._parameters)]
        return self._evidence.likelihood.expand(self._expansion.f, parameters)
