"""Binomial and negative binomial counts, which are Gaussian given a Pólya-Gamma variable for each row.

Both likelihoods are exp(y ψ) / (1 + exp(ψ))^size, where the log odds ψ are f plus a shift. With rare events or
large counts, the Pólya-Gamma variables hold f far more tightly than the data do, and f alone would crawl. So
the weights also take a Metropolis step under the family itself, proposed by one step of iteratively reweighted
least squares (Gamerman, 1997).
"""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from porbnet_stan.distributions import BinomialCounts, NegativeBinomialCounts
from porbnet_stan.sampling.collapsed.factor import Regression, log_marginal
from porbnet_stan.sampling.collapsed.state import CollapsedState, redraw_weights, regression_of
from porbnet_stan.sampling.likelihoods.base import Likelihood
from porbnet_stan.sampling.likelihoods.polya_gamma import draw_polya_gamma
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.sampling.sampler import Statistics
from porbnet_stan.sampling.scales import SHAPE

_LEAST_CURVATURE = 1e-8


class Quadratic(NamedTuple):
    """The log likelihood's expansion around one f, as a regression."""

    precision: np.ndarray
    response: np.ndarray
    regression: Regression
    log_marginal: float

    def log_density(self, f: np.ndarray) -> float:
        """Of proposing the weights that give f, over their prior's."""
        return float(self.precision * f @ (self.response - f / 2)) - self.log_marginal


class CountLikelihood(Likelihood):
    @staticmethod
    @abstractmethod
    def empirical(y: Any, known: Any) -> tuple[Any, Any]:
        """Each row's own estimate of f, and its precision."""

    @abstractmethod
    def _distribution(self, f: np.ndarray, scales: np.ndarray) -> BinomialCounts | NegativeBinomialCounts: ...

    @abstractmethod
    def _size(self, scales: np.ndarray) -> np.ndarray: ...

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Rows, Statistics]:
        state, f, accepted = self._move_weights(state, rng)
        scales = self._slice(state.scales, SHAPE, lambda scales: self._total(f, scales), rng, width=2.0)
        size, log_odds = self._size(scales), self._distribution(f, scales).log_odds
        precision = draw_polya_gamma(size, log_odds, rng)
        rows = self.merge(precision, (self.y - size / 2) / precision - (log_odds - f))
        return state._replace(scales=scales), rows, {"weight_acceptance": float(accepted)}

    def log_likelihood(self, state: CollapsedState) -> float:
        return self._total(self.f(state), state.scales)

    def _rough(self) -> tuple[np.ndarray, np.ndarray]:
        estimate, precision = self.empirical(self.y, self.known)
        # Large counts may be far more dispersed than they look one by one.
        return np.minimum(precision, 25.0), estimate - self.offset

    def _total(self, f: np.ndarray, scales: np.ndarray) -> float:
        return float(self._distribution(f, scales).log_density(self.y).sum())

    def _move_weights(self, state: CollapsedState, rng: np.random.Generator) -> tuple[CollapsedState, np.ndarray, bool]:
        """Returns the state, its f, and whether it moved."""
        f = self.f(state)
        forward = self._expand(state, f)
        proposal = redraw_weights(state, forward.regression, rng)
        new_f = self.f(proposal)
        log_ratio = self._total(new_f, state.scales) - self._total(f, state.scales)
        if np.isfinite(log_ratio):
            log_ratio += self._expand(state, new_f).log_density(f) - forward.log_density(new_f)
        return (proposal, new_f, True) if log_ratio > -rng.standard_exponential() else (state, f, False)

    def _expand(self, state: CollapsedState, f: np.ndarray) -> Quadratic:
        size, log_odds = self._size(state.scales), self._distribution(f, state.scales).log_odds
        expected = size * expit(log_odds)
        precision = np.maximum(expected * expit(-log_odds), _LEAST_CURVATURE)
        response = f + (self.y - expected) / precision
        regression = regression_of(self.prior, self.merge(precision, response), state.scales)
        return Quadratic(precision, response, regression, log_marginal(regression, state.centers, state.unit_scales))


class BinomialLikelihood(CountLikelihood):
    @staticmethod
    def empirical(y: Any, known: Any) -> tuple[Any, Any]:
        successes, failures = y + 0.5, known - y + 0.5
        return np.log(successes / failures), successes * failures / (known + 1)

    def _distribution(self, f: np.ndarray, scales: np.ndarray) -> BinomialCounts:
        return BinomialCounts(self.offset + f, self.known)

    def _size(self, scales: np.ndarray) -> np.ndarray:
        return self.known


class NegativeBinomialLikelihood(CountLikelihood):
    @staticmethod
    def empirical(y: Any, known: Any) -> tuple[Any, Any]:
        return np.log((y + 0.5) / known), y + 0.5

    def _distribution(self, f: np.ndarray, scales: np.ndarray) -> NegativeBinomialCounts:
        return NegativeBinomialCounts(self.offset + f + np.log(self.known), scales[SHAPE])

    def _size(self, scales: np.ndarray) -> np.ndarray:
        return self.y + scales[SHAPE]
