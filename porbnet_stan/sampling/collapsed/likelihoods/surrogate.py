"""The move of a family that has no move of its own. It needs only the family's log density.

Warm-up learns one Gaussian observation for each row, from the average slope and curvature of the row's log likelihood,
and then fixes it. `Correction` makes the moves under that surrogate exact.
"""

from functools import partial

import numpy as np

from porbnet_stan.binding.joint_prior import PartStart
from porbnet_stan.data.columns import Arrays
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.correction import Correction
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.summands import Summands
from porbnet_stan.sampling.collapsed.surrogate import (
    FEWEST_SWEEPS,
    LEAST_CURVATURE,
    Expansion,
    differences,
    update_averages,
)
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Observations

_MOST_ROUGH_PRECISION = 25.0  # large counts may be far more dispersed than they look one by one


class SurrogateLikelihood(Likelihood):
    """Its latent arrays are running averages of the fields of an `Expansion`, and the ``sweeps`` that they span."""

    def initial_latent(self, start: PartStart) -> Arrays:
        precision, response = self.rough[:2]
        return _latent(Expansion.at_point(response, 0 * response, precision))

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        f, values, modelled = self.f(state), state.values, self.modelled(state)
        for name in self.prior.family.hyperparameters:
            values = self._slice(
                values, name, lambda trial: self.row_log_likelihoods(f, {**trial, **modelled}).sum(), rng, width=2.0
            )
        # A chain from a file of a sampler that had no surrogate gets one from where it stands.
        latent = state.latent or _latent(self.expand(f, values))
        return state._replace(values=values, latent=latent), _expansion(latent).observe(f, settling, rng), {}

    def correction(self, state: CollapsedState, settling: bool) -> Correction:
        log_likelihoods = partial(self.row_log_likelihoods, values=self.values(state))
        return Correction(self.summands, _expansion(state.latent).surrogate(settling), log_likelihoods, settling)

    def adapt(self, state: CollapsedState, settling: bool) -> CollapsedState:
        now = self.expand(self.f(state), self.values(state))
        return state._replace(latent=update_averages(state.latent, now._asdict(), settling))

    def log_likelihood(self, state: CollapsedState) -> float:
        return float(self.row_log_likelihoods(self.f(state), self.values(state)).sum())

    def expand(self, f: np.ndarray, values: Values) -> Expansion:
        """Expand each row's log likelihood around one value of f."""
        slope, curvature = differences(partial(self.row_log_likelihoods, values=values), f)
        return Expansion.at_point(f, slope, np.maximum(curvature, LEAST_CURVATURE))

    def _summands(self, problem: Problem) -> Summands:
        return Summands(problem, absorbs=False)  # new effects for all the groups at once would seldom be accepted

    def _rough(self) -> Observations:
        """Take each row's own estimate of f, and the curvature there."""
        f = self.prior.family.specification.spread(self.y, self.known).values - self.offset
        return Observations(self.expand(f, self.typical_values()).curvature.clip(1e-3, _MOST_ROUGH_PRECISION), f)


def _latent(expansion: Expansion) -> Arrays:
    return expansion._asdict() | {"sweeps": np.array([FEWEST_SWEEPS])}


def _expansion(latent: Arrays) -> Expansion:
    return Expansion(*(latent[name] for name in Expansion._fields))
