"""A family's parameter that has a formula, and the surrogate under which its predictor moves.

What a row says of such a parameter depends on its residual, which changes whenever the mean does. So no fixed surrogate
would stay close. Warm-up learns only the predictor's posterior mean and variance at each row. Each sweep then expands
the rows' log likelihoods over that range, given the rest of the state. The result does not depend on the predictor's
own present value, so `Correction` makes its moves exact.
"""

import numpy as np

from porbnet_stan.data.design import Arrays
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.summands import Summands
from porbnet_stan.sampling.collapsed.surrogate import (
    FEWEST_SWEEPS,
    LEAST_CURVATURE,
    STEP,
    Expansion,
    RowLikelihood,
    differences,
    update_averages,
)
from porbnet_stan.sampling.problem import Problem

_LONGEST_STEP = 2.0  # of the differences, on the scale of the link
_LEAST_SHARE = 0.1  # that is kept of the rows' positive curvature


class ModelledParameter:
    """One parameter's predictor at the observations, which are in the order of the mean's sorted problem.

    Its state's latent arrays are running averages: the predictor ``f``, its ``variance``, and the ``sweeps`` spanned.
    """

    def __init__(self, option: str, problem: Problem) -> None:
        self.name = problem.prior.family.modelled[option].name  # among the family's values
        self.summands = Summands(problem, absorbs=False)
        self._predictor, self._rows = problem.prior.predictor, len(problem.y)

    def value(self, f: np.ndarray) -> np.ndarray:
        """Turn a sum of the terms into the parameter, in the user's units."""
        with np.errstate(over="ignore"):
            return self._predictor.link.inverse(self._predictor.scaling.to_user(f))

    def initial_latent(self) -> Arrays:
        """A chain starts with the parameter at the median of its prior in every row."""
        return at_rest(np.zeros(self._rows))

    def expand(self, own: CollapsedState, log_likelihoods: RowLikelihood, settling: bool) -> Expansion:
        """Expand the rows' log likelihoods over the range that warm-up has learned."""
        return expand_over(own.latent["f"], own.latent["variance"], log_likelihoods, settling)

    def adapt(self, own: CollapsedState, settling: bool) -> CollapsedState:
        """Learn the predictor's range from one more sweep."""
        return own._replace(latent=learn_range(own.latent, self.summands.f(own), settling))


def expand_over(f: np.ndarray, variance: np.ndarray, log_likelihoods: RowLikelihood, settling: bool) -> Expansion:
    """Expand the rows' log likelihoods over the range of a predictor that has this mean and variance."""
    slope, curvature = differences(log_likelihoods, f)
    if settling:  # Newton's step from far away could be of any length, and this holds it to one
        return Expansion.at_point(f, slope, _positive(np.maximum(curvature, np.abs(slope)), slope))
    # At √3 sds, the differences are those of a Gauss–Hermite rule, so they are averages over the posterior.
    slope, average = differences(log_likelihoods, f, np.sqrt(3 * variance).clip(STEP, _LONGEST_STEP))
    average = _positive(average, slope)
    # Where the curvature is exponential in f, its value at the mean is its geometric mean.
    central = np.minimum(_positive(curvature, slope), average)
    return Expansion(f=f, slope=slope, curvature=average, log_curvature=np.log(central))


def learn_range(latent: Arrays, f: np.ndarray, settling: bool) -> Arrays:
    """Let the running averages take in a predictor's value. While a chain settles, the range is that value alone."""
    return at_rest(f) if settling else update_averages(latent, {"f": f, "variance": (f - latent["f"]) ** 2}, settling)


def at_rest(f: np.ndarray) -> Arrays:
    """Start the running averages at one value of a predictor."""
    return {"f": f, "variance": np.zeros(len(f)), "sweeps": np.array([FEWEST_SWEEPS])}


def _positive(curvature: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Make the curvatures positive, and keep their total, which the rows that are convex lower."""
    positive = np.maximum(curvature, LEAST_CURVATURE)
    share = np.clip(curvature.sum() / positive.sum(), _LEAST_SHARE, 1)
    return np.maximum(share * positive, 1e-4 * slope**2)
