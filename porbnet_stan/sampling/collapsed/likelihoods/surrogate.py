"""The move of any family that has no move of its own. It needs only the family's log density.

Warm-up learns one Gaussian observation for each row, from the average slope and curvature of the row's log likelihood,
and then fixes it. `Correction` makes the moves under that surrogate exact.

Where a row only bounds f, as a zero count does, its curvature changes too much for any one Gaussian. So the surrogate
takes the geometric mean of the curvature, which keeps its tails wide. The rest of the arithmetic mean goes to an
auxiliary observation, which each sweep draws around the present f, and which keeps the smooths' moves short enough to
be accepted. The slice steps that follow find their own length, so they go without it.
"""

from functools import partial

import numpy as np

from porbnet_stan.binding.joint_prior import PartStart
from porbnet_stan.data.design import Arrays
from porbnet_stan.families.base import Family
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.correction import Correction
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood, move_for
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.summands import Summands
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Observations

_STEP = 0.01  # in f, of the differences that give the slope and the curvature
_FEWEST_SWEEPS, _MOST_SWEEPS = 3, 100  # that the running averages span
_MOST_ROUGH_PRECISION = 25.0  # large counts may be far more dispersed than they look one by one


@move_for(Family)
class SurrogateLikelihood(Likelihood):
    """Its latent arrays are the running averages of what `_expand` gives, and the ``sweeps`` that they span."""

    def initial_latent(self, start: PartStart) -> Arrays:
        precision, response = self.rough[:2]
        return _expansion(response, 0 * response, precision) | {"sweeps": np.array([_FEWEST_SWEEPS])}

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        f, values = self.f(state), state.values
        for name in self.prior.family.hyperparameters:
            values = self._slice(values, name, lambda trial: self._log_likelihoods(trial, f).sum(), rng, width=2.0)
        # A chain from a file of a sampler that had no surrogate gets one from where it stands.
        latent = state.latent or self._expand(f, values) | {"sweeps": np.array([_FEWEST_SWEEPS])}
        surrogate = _surrogate(latent, settling)
        # A row whose log likelihood is straight or convex keeps its slope, under a precision that is all but zero.
        precision = np.maximum(np.maximum(latent["curvature"], surrogate.precision), 1e-6 * latent["slope"] ** 2)
        pull = surrogate.precision * surrogate.response + draw_auxiliary(f, precision - surrogate.precision, rng)
        return state._replace(values=values, latent=latent), Observations(precision, pull / precision), {}

    def correction(self, state: CollapsedState, settling: bool) -> Correction:
        log_likelihoods = partial(self._log_likelihoods, state.values)
        return Correction(self.summands, _surrogate(state.latent, settling), log_likelihoods, settling)

    def adapt(self, state: CollapsedState, settling: bool) -> CollapsedState:
        sweeps = state.latent["sweeps"] if settling else np.minimum(state.latent["sweeps"] + 0.5, _MOST_SWEEPS)
        now = self._expand(self.f(state), state.values)
        averages = {name: state.latent[name] + (each - state.latent[name]) / sweeps for name, each in now.items()}
        return state._replace(latent=averages | {"sweeps": sweeps})

    def log_likelihood(self, state: CollapsedState) -> float:
        return float(self._log_likelihoods(state.values, self.f(state)).sum())

    def _log_likelihoods(self, values: Values, f: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # a wild proposal is refused for its infinity or its NaN
            distribution = self.prior.family.specification.distribution(self.offset + f, values, self.known)
            return distribution.log_density(self.y)

    def _expand(self, f: np.ndarray, values: Values) -> dict[str, np.ndarray]:
        below, here, above = (self._log_likelihoods(values, f + step) for step in (-_STEP, 0, _STEP))
        return _expansion(f, (above - below) / (2 * _STEP), np.maximum((2 * here - below - above) / _STEP**2, 1e-12))

    def _summands(self, problem: Problem) -> Summands:
        return Summands(problem, absorbs=False)  # new effects for all the groups at once would seldom be accepted

    def _rough(self) -> Observations:
        """Each row's own estimate of f, and the curvature there."""
        family = self.prior.family
        f = family.specification.spread(self.y, self.known).values - self.offset
        curvature = self._expand(f, family.hyperparameters.medians())["curvature"]
        return Observations(curvature.clip(1e-3, _MOST_ROUGH_PRECISION), f)


def draw_auxiliary(f: np.ndarray, precision: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An observation of each f, multiplied by its precision, which may be zero."""
    return precision * f + np.sqrt(precision) * rng.standard_normal(len(f))


def _expansion(f: np.ndarray, slope: np.ndarray, curvature: np.ndarray) -> dict[str, np.ndarray]:
    return {"f": f, "slope": slope, "curvature": curvature, "log_curvature": np.log(curvature)}


def _surrogate(latent: Arrays, settling: bool) -> Observations:
    """A chain that is still settling has far to go, so it gets no auxiliary observation."""
    precision = latent["curvature"] if settling else np.exp(latent["log_curvature"])
    return Observations(precision, latent["f"] + latent["slope"] / precision)
