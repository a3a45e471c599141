"""The approximate posterior of the hyperparameters' coordinates: a Gaussian, stretched along its skewed directions.

As in INLA (Rue, Martino and Chopin, 2009), the posterior is probed on both sides of its mode, and each side gets the
sd of the Gaussian that falls as far.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri

from porbnet_stan.laplace.evidence import Conditional, Evidence
from porbnet_stan.laplace.gradient import Differentiator
from porbnet_stan.laplace.search import Peak, covariance_at, log_posterior

_PROBE = 1.7  # sds from the mode
_STRETCH = 0.25, 2.5  # the least and the most
_WORK_OF_PROBES = 2e10  # in floating point operations; beyond it, only the family's and the first others are probed
_FEWEST_PROBED = 4
_HIGHER = 0.5  # the gain at a probe, in nats, that shows the search to have stopped too soon
_CLIFF = 12.0  # in nats: a draw that lies so much lower than it should is pulled toward the mode
_PULLS = 3

Remainders = Sequence[np.ndarray | None]  # of each part's process, and then of the family's


class Offset(NamedTuple):
    """A draw of the coordinates, less the mode."""

    step: np.ndarray
    fall: float  # of the approximation's log density


class Spread:
    """The distribution of the coordinates around a peak."""

    def __init__(self, peak: Peak, keep_going: Callable[[], bool]) -> None:
        self.peak, self.center = peak, peak.conditional.free
        self._evidence = evidence = peak.evidence
        derivatives = Differentiator(evidence, peak.conditional)
        self._tilt, self.skewness = derivatives.tilt, np.zeros(1)
        if self._tilt.any():
            # The third derivatives' correction holds only while it is small, so it is kept within about one sd of f.
            weights = peak.conditional.expansion.weights.clip(1e-300)
            self.skewness = np.sqrt(derivatives.variances) * derivatives.weight_slopes / weights
            self._tilt = self._tilt / np.sqrt(1 + self.skewness**2 / 4)

        covariance, features = covariance_at(peak), self._features()
        moved = features @ covariance
        self._skewed = np.linalg.solve(np.linalg.cholesky(moved @ features.T), moved)
        variances, axes = np.linalg.eigh(covariance - self._skewed.T @ self._skewed)
        self._others = (axes * np.sqrt(variances.clip(0))).T[len(features) :]

        nothing = [None] * len(evidence.coordinates)
        _, self._height = self._evaluate(self.center, nothing)
        probes = self.center + _PROBE * self._skewed[:, None] * np.array([[-1], [1]])
        falls = np.full((len(probes), 2), _PROBE**2 / 2)
        for index in np.ndindex(falls.shape):
            if keep_going():
                falls[index] = self._height - self._evaluate(probes[index], nothing)[1]
        self._stretches = (_PROBE / np.sqrt(2 * falls.clip(1e-9))).clip(*_STRETCH)
        self.concave = bool(np.all(falls.sum(axis=1) > 0))
        highest = falls.min(initial=0) < -_HIGHER
        self.higher: np.ndarray | None = probes.reshape(falls.size, -1)[falls.argmin()] if highest else None

    def draw(self, count: int, rng: np.random.Generator) -> list[Offset]:
        """A Latin hypercube of opposite pairs, so that few draws cover each direction evenly."""
        pairs, size = math.ceil(count / 2), len(self.center)
        strata = rng.permuted(np.tile(np.arange(pairs), (size, 1)), axis=1).T
        away = rng.choice([-0.5, 0.5], strata.shape) * (strata + rng.uniform(0.25, 0.75, strata.shape)) / pairs
        uniform = 0.5 + np.stack([away, -away], axis=1).reshape(2 * pairs, size)[:count]
        skewed, others = np.split(uniform, [len(self._skewed)], axis=1)
        (below, above), others = self._stretches.T, ndtri(others)
        lower = ndtri(np.minimum(skewed * (below + above) / below, 1) / 2)
        upper = -ndtri(np.minimum((1 - skewed) * (below + above) / above, 1) / 2)
        steps = (below * lower + above * upper) @ self._skewed + others @ self._others
        return list(map(Offset, steps, 0.5 * (np.sum((lower + upper) ** 2, axis=1) + np.sum(others**2, axis=1))))

    def conditional(
        self, offset: Offset, remainders: Remainders, evidence: Evidence
    ) -> tuple[Conditional, np.ndarray | None]:
        """The latent values' conditional at a draw, and the remainder of the noise's process that goes with it.

        The `evidence` is the peak's, or that under a draw of the other predictors. It has cliffs, as where a smooth is
        too stiff for the data, which no Gaussian foresees.
        """
        for share in 0.5 ** np.arange(_PULLS + 1):
            free, own = (
                self.center + share * offset.step,
                [None if each is None else share * each for each in remainders],
            )
            conditional, height = self._evaluate(free, own)
            if conditional and height > self._height - share**2 * offset.fall - _CLIFF:
                if evidence is not self._evidence:
                    with suppress(np.linalg.LinAlgError):
                        conditional = evidence.around(self.peak.conditional, self._tilt, free, own)
                return conditional, own[-1]
        return self.peak.conditional, None

    def _features(self) -> np.ndarray:
        """The combinations of the coordinates that are probed, one to a row."""
        evidence, family = self._evidence, self._evidence.coordinates[-1]
        features = block_diag(*(part.features() for part in evidence.parts), np.eye(family.size)[: len(family.scalars)])
        features = np.roll(features, len(family.scalars), axis=0)
        return features[: max(int(_WORK_OF_PROBES / self.peak.conditional.regression.work / 2), _FEWEST_PROBED)]

    def _evaluate(self, free: np.ndarray, remainders: Remainders) -> tuple[Conditional | None, float]:
        """The conditional and the log posterior density, unless rounding prevents them."""
        try:
            conditional = self._evidence.around(self.peak.conditional, self._tilt, free, remainders)
        except np.linalg.LinAlgError:
            return None, -math.inf
        height = log_posterior(self._evidence, conditional, self.peak.scales)
        return (conditional, height) if np.isfinite(height) else (None, -math.inf)
