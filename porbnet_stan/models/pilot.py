"""Quick rough fits, which tell the defaults how much f varies and how fine its structure is."""

from functools import cache

import numpy as np

from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.numerics.stationary import Ties, profile_log_likelihood
from porbnet_stan.priors import LogNormal

LINEAR_SDS = 2.5  # a coefficient's default prior sd, in sds of y for each sd of its covariate
_LENGTHSCALES = 2.0 ** -np.arange(0, 9.5, 0.5)
_MOST_ROWS, _MOST_DENSE_ROWS = 20_000, 700


def default_amplitude(sd: float) -> LogNormal:
    """The prior of a smooth's amplitude. It keeps clear of zero, so a smooth with no effect loses its units instead."""
    return LogNormal(median=sd, sigma=0.6)


def pilot_lengthscale(x: np.ndarray, y: np.ndarray, isotropic: bool = False) -> np.ndarray:
    """The most probable lengthscales of a squared exponential GP, for scaled x (rows by inputs) and centred y."""
    return _best(x, y, isotropic)[0]


def pilot_score(x: np.ndarray, y: np.ndarray) -> float:
    """The log posterior of that GP at its best, up to a constant that depends on y alone. x is one input."""
    return _best(((x - x.min()) / np.ptp(x))[:, None], y - y.mean(), isotropic=False)[1]


def _best(x: np.ndarray, y: np.ndarray, isotropic: bool) -> tuple[np.ndarray, float]:
    inputs = x.shape[1]
    order = np.lexsort((y, *x.T[::-1]))[:: -(-len(x) // (_MOST_ROWS if inputs == 1 else _MOST_DENSE_ROWS))]
    rows = Ties.of(x[order], y[order])

    @cache
    def score(choice: tuple[int, ...]) -> float:
        logs = np.log(_LENGTHSCALES[list(choice)] / DIMENSIONS[inputs].typical_lengthscale)
        # A weak prior settles the choice when the data hold no signal.
        prior = -0.5 * (logs.mean() / 1.5) ** 2 - np.sum((logs - logs.mean()) ** 2)
        return prior + profile_log_likelihood(rows, _LENGTHSCALES[list(choice)])

    options = range(len(_LENGTHSCALES) if inputs == 1 else 11)
    best, last = max(((option,) * inputs for option in options), key=score), None
    while best != last and inputs > 1 and not isotropic:
        steps = [(*best[:d], best[d] + step, *best[d + 1 :]) for d in range(inputs) for step in (-1, 1)]
        best, last = max([best, *(each for each in steps if set(each) <= set(options))], key=score), best
    return _LENGTHSCALES[list(best)], score(best)
