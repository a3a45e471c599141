"""The move of binomial and negative binomial counts, which are Gaussian given a Pólya-Gamma variable for each row.

Both likelihoods are exp(y ψ) / (1 + exp(ψ))^size, where the log odds ψ are f plus a shift. With rare events or
large counts, the Pólya-Gamma variables hold f far more tightly than the data do, and f alone would crawl. So
the weights also take a Metropolis step under the family itself, proposed by one step of iteratively reweighted
least squares (Gamerman, 1997).
"""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from porbnet_stan.families.counts import Counts
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood
from porbnet_stan.sampling.collapsed.likelihoods.polya_gamma import draw_polya_gamma
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.weights import Block, JointWeights, LoneWeights, choose_blocks, conditional_weights
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.rows import Observations

_LEAST_CURVATURE = 1e-8


class Quadratic(NamedTuple):
    """The log likelihood's expansion around one f, as a regression."""

    precision: np.ndarray
    response: np.ndarray
    weights: LoneWeights | JointWeights
    log_marginal: float

    def log_density(self, f: np.ndarray) -> float:
        """The log density of proposing the weights that give f, less that of their prior."""
        return float(self.precision * f @ (self.response - f / 2)) - self.log_marginal


class CountLikelihood(Likelihood):
    """The move of a family of `Counts` whose distribution has the attribute ``log_odds``."""

    @abstractmethod
    def _size(self, values: Values) -> np.ndarray:
        """Each row's power of 1 + exp(ψ) in the likelihood."""

    @property
    def _family(self) -> Counts:
        assert isinstance(self.prior.family.specification, Counts)
        return self.prior.family.specification

    def _distribution(self, f: np.ndarray, values: Values) -> Any:
        return self._family._distribution(self.offset + f, values, self.known)

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        for block in choose_blocks(self.summands, state, rng):
            state, f, accepted = self._move_weights(state, block, rng)
        values = state.values
        for name in self.prior.family.hyperparameters:
            values = self._slice(values, name, lambda trial: self._total(f, trial), rng, width=2.0)
        size, log_odds = self._size(values), self._distribution(f, values).log_odds
        precision = draw_polya_gamma(size, log_odds, rng)
        observations = Observations(precision, (self.y - size / 2) / precision - (log_odds - f))
        return state._replace(values=values), observations, {"weight_acceptance": float(accepted)}

    def log_likelihood(self, state: CollapsedState) -> float:
        return self._total(self.f(state), state.values)

    def _rough(self) -> Observations:
        estimate, precision = self._family._empirical(self.y, self.known[self._family._per])
        # Large counts may be far more dispersed than they look one by one.
        return Observations(np.minimum(precision, 25.0), estimate - self.offset)

    def _total(self, f: np.ndarray, values: Values) -> float:
        return float(self._distribution(f, values).log_density(self.y).sum())

    def _move_weights(
        self, state: CollapsedState, block: Block, rng: np.random.Generator
    ) -> tuple[CollapsedState, np.ndarray, bool]:
        """Take one Metropolis step for all of a block's weights. Returns the state, its f, and whether it moved."""
        f = self.f(state)
        forward = self._expand(state, block, f)
        proposal = forward.weights.draw(state, rng)
        new_f = self.f(proposal)
        log_ratio = self._total(new_f, state.values) - self._total(f, state.values)
        if np.isfinite(log_ratio):
            log_ratio += self._expand(state, block, new_f).log_density(f) - forward.log_density(new_f)
        return (proposal, new_f, True) if log_ratio > -rng.standard_exponential() else (state, f, False)

    def _expand(self, state: CollapsedState, block: Block, f: np.ndarray) -> Quadratic:
        size, log_odds = self._size(state.values), self._distribution(f, state.values).log_odds
        expected = size * expit(log_odds)
        precision = np.maximum(expected * expit(-log_odds), _LEAST_CURVATURE)
        response = f + (self.y - expected) / precision
        weights = conditional_weights(self.summands, block, state, Observations(precision, response))
        return Quadratic(precision, response, weights, weights.log_marginal(state))
