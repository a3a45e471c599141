"""Draw f together with a parameter that can make up for it, as the probability of an extra zero can for a low rate.

Each predictor's Gaussian is its conditional given the other's mode. With a and b for their standard normal coordinates,
the cross derivatives of the log likelihood add −a' M b to the joint log density, which is then still Gaussian.
"""

import numpy as np

from porbnet_stan.laplace.evidence import Conditional, Evidence
from porbnet_stan.laplace.family_likelihood import FamilyLikelihood
from porbnet_stan.laplace.likelihood import scale_rows

_STEP = 1e-3  # of the differences in the parameter's predictor
_MOST_COUPLED = 500  # of the parameter's coordinates. Those that are left out belong to single groups
_MOST_EXCESS = 0.6  # of the parameter's precision in any direction, that is taken back
_MOST_SQUARED = 0.97  # of a canonical correlation, which may pass 1 away from the joint mode


class Coupling:
    """How the rows tie f to the predictor of one parameter."""

    def __init__(self, option: str, family: FamilyLikelihood, mean: Evidence, center: Conditional) -> None:
        """The parameter's conditionals are given f at the `center` of the mean's."""
        self.option, self._mode, self._family, self._own = option, family.modelled[option], family, mean.places[-1]
        self._sides = [family.given({option: self._mode + step}) for step in (-_STEP, _STEP)]
        below, above = (each.expand(center.expansion.f, self._parameters(center)).score for each in self._sides)
        self._cross, self._score = (below - above) / (2 * _STEP), self._score_under(center)

    def whites(
        self, mean: Conditional, other: Conditional, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Joint draws of the coordinates of a conditional of the mean's and of one of the parameter's, as columns."""
        first, second, size = mean.regression, other.regression, len(other.latent)
        skipped = max(size - _MOST_COUPLED, 0)
        root = second.at_nodes(second.factor.colour(np.eye(size, size - skipped, -skipped)))
        at_nodes = (first.layout.transposed @ scale_rows(second.layout.design, self._cross)) @ root
        ties = first.factor.whiten(first.from_nodes(at_nodes))
        # Under drawn hyperparameters each center has moved, which pulls on the other.
        pull = first.factor.whiten(first.from_rows(self._cross * (self._mode - second.at_rows(other.latent))))
        other_pull = root.T @ (second.layout.transposed @ (self._score_under(mean) - self._score)) - ties.T @ pull

        # The parameter's weights only stand in for its rows' curvatures, some of which are negative.
        design, expansion = second.layout.design, other.expansion
        excess = root.T @ (
            (second.layout.transposed @ scale_rows(design, expansion.weights - expansion.curvatures)) @ root
        )
        shares, axes = np.linalg.eigh(excess)
        squares, axes = np.linalg.eigh(ties.T @ ties + (axes * shares.clip(max=_MOST_EXCESS)) @ axes.T)
        sds = (1 - squares.clip(max=_MOST_SQUARED))[:, None] ** -0.5
        a, b = rng.standard_normal((len(mean.latent), count)), rng.standard_normal((size, count))
        b[skipped:] = axes @ (sds * (axes.T @ b[skipped:]) + sds**2 * (axes.T @ other_pull)[:, None])
        return a + pull[:, None] - ties @ b[skipped:], b

    def _score_under(self, mean: Conditional) -> np.ndarray:
        """The slope of each row's log likelihood in the parameter's predictor, at the center of a conditional."""
        f, parameters = mean.regression.at_rows(mean.latent), self._parameters(mean)
        below, above = (each.log_likelihoods(f, parameters) for each in self._sides)
        return (above - below) / (2 * _STEP)

    def _parameters(self, mean: Conditional) -> list[np.ndarray]:
        return self._family.row_parameters(mean.free[self._own])
