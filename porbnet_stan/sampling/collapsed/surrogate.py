"""Gaussian observations of a linear predictor that stand in for any log likelihood of each row.

Where a row only bounds the predictor, as a zero count does, its curvature changes too much for any one Gaussian. So the
surrogate takes the geometric mean of the curvature, which keeps its tails wide. The rest of the arithmetic mean goes to
an auxiliary observation, which each sweep draws around the present value, and which keeps the smooths' moves short
enough to be accepted. The slice steps that follow find their own length, so they go without it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.design import Arrays
from porbnet_stan.sampling.rows import Observations

RowLikelihood = Callable[[np.ndarray], np.ndarray]  # each row's log likelihood, given the predictor at all the rows

STEP = 0.01  # of the differences that give the slope and the curvature at a point
LEAST_CURVATURE = 1e-12
FEWEST_SWEEPS, _MOST_SWEEPS = 3, 100  # that running averages span


class Expansion(NamedTuple):
    """Each row's log likelihood as a quadratic around `f`, with its derivatives averaged over the posterior."""

    f: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray  # the negative of the second derivative
    log_curvature: np.ndarray  # the average of the logarithm

    @classmethod
    def at_point(cls, f: np.ndarray, slope: np.ndarray, curvature: np.ndarray) -> "Expansion":
        return cls(f=f, slope=slope, curvature=curvature, log_curvature=np.log(curvature))

    def surrogate(self, settling: bool) -> Observations:
        """Make the surrogate. A chain that is still settling has far to go, so it gets no auxiliary observation."""
        precision = self.curvature if settling else np.exp(self.log_curvature)
        return Observations(precision, self.f + self.slope / precision)

    def observe(self, f: np.ndarray, settling: bool, rng: np.random.Generator) -> Observations:
        """Merge the surrogate with auxiliary observations of the present `f`."""
        surrogate = self.surrogate(settling)
        # A row whose log likelihood is straight or convex keeps its slope, under a precision that is all but zero.
        precision = np.maximum(np.maximum(self.curvature, surrogate.precision), 1e-6 * self.slope**2)
        pull = surrogate.precision * surrogate.response + draw_auxiliary(f, precision - surrogate.precision, rng)
        return Observations(precision, pull / precision)


def draw_auxiliary(f: np.ndarray, precision: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw an observation of each f, and multiply it by its precision, which may be zero."""
    return precision * f + np.sqrt(precision) * rng.standard_normal(len(f))


def differences(
    log_likelihoods: RowLikelihood, f: np.ndarray, step: np.ndarray | float = STEP
) -> tuple[np.ndarray, np.ndarray]:
    """Find each row's slope and curvature by central differences."""
    below, here, above = (log_likelihoods(f + each) for each in (-step, 0, step))
    return (above - below) / (2 * step), (2 * here - below - above) / step**2


def update_averages(latent: Arrays, now: Arrays, settling: bool) -> Arrays:
    """Let running averages take in one more sweep. The ``sweeps`` that they span grow once a chain has settled."""
    sweeps = latent["sweeps"] if settling else np.minimum(latent["sweeps"] + 0.5, _MOST_SWEEPS)
    return {name: latent[name] + (each - latent[name]) / sweeps for name, each in now.items()} | {"sweeps": sweeps}
