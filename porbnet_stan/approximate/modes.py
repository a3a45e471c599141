"""Optima of the penalised training error (eq. 8), with α and β at their prior means."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from porbnet_stan.approximate.problem import RBFProblem, mean_of

_ROWS_SPANNED = 6
_PLACES = 8  # tried for each unit of a start; they are few so that starts differ


class Mode(NamedTuple):
    """A local optimum of the penalised training error."""

    error: float  # T of eq. 8
    offsets: np.ndarray
    rates: np.ndarray


def find_modes(problem: RBFProblem, starts: int, rng: np.random.Generator) -> list[Mode]:
    """Descend from `starts` random starts, and return their optima, the best first."""
    modes = [descend(problem, _start(problem, rng)) for _ in range(starts)]
    return sorted(modes, key=lambda mode: mode.error)


def choose_widths(problem: RBFProblem, starts: int, rng: np.random.Generator) -> Mode:
    """The best optimum found when each unit's rates may also be scaled by a factor of its own.

    Left free, units shrink onto single rows or spread into constants. So a unit must span about six rows, were
    they evenly spread, and no more than the inputs' extent. `problem.rates` gives each input's share.
    """
    units, inputs = problem.rates.shape
    # Half of the inputs' extent, in the present lengthscales.
    widest = np.sqrt(np.mean(problem.rates[0] * np.ptp(problem.x, axis=0) ** 2)) / 2
    narrowest = widest * min(_ROWS_SPANNED / len(problem.y), 0.5) ** (1 / inputs)
    bounds = -2 * np.log(widest), -2 * np.log(narrowest)
    modes = []
    for _ in range(starts):
        log_factors = rng.uniform(bounds[0], min(bounds[1], bounds[0] + 2 * np.log(3 * units) / inputs), units)
        start = _start(replace(problem, rates=problem.rates * np.exp(log_factors)[:, None]), rng)
        modes.append(descend(problem, start, log_factors, bounds))
    return min(modes, key=lambda mode: mode.error)


def descend(
    problem: RBFProblem,
    offsets: np.ndarray,
    log_factors: np.ndarray | None = None,
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> Mode:
    """Descend from a start to an optimum. Given `log_factors` for the units' rates, move those too, within `bounds`."""
    size, root_beta = problem.size, np.sqrt(mean_of(problem.beta))
    start = offsets if log_factors is None else np.append(offsets, log_factors)
    penalty = np.eye(size, len(start)) * np.sqrt(problem.prior_precision(mean_of(problem.alpha)))[:, None]

    def rates_at(point: np.ndarray) -> np.ndarray:
        return problem.rates if log_factors is None else problem.rates * np.exp(point[size:, None])

    def parts(point: np.ndarray) -> tuple[np.ndarray, ...]:
        centers, weights = problem.split(point[:size])
        distance = problem.x[:, None] - centers
        exponent = np.sum(rates_at(point) * distance**2, axis=2)
        return weights, distance, exponent, np.exp(-exponent)

    def residuals(point: np.ndarray) -> np.ndarray:
        weights, _, _, bumps = parts(point)
        return np.append(root_beta * (bumps @ weights - problem.y), penalty @ point)

    def jacobian(point: np.ndarray) -> np.ndarray:
        weights, distance, exponent, bumps = parts(point)
        by_center = (2 * rates_at(point) * distance * (weights * bumps)[..., None]).reshape(len(bumps), -1)
        columns = np.hstack([by_center, bumps, -weights * bumps * exponent])[:, problem.free][:, : len(point)]
        return np.vstack([root_beta * columns, penalty])

    low, high = (
        np.append(np.full(size, far), [near] * (len(start) - size))
        for far, near in zip((-np.inf, np.inf), bounds, strict=True)
    )
    result = least_squares(residuals, start, jacobian, (low, high), ftol=1e-12, xtol=1e-12, max_nfev=500)
    return Mode(result.cost, result.x[:size], rates_at(result.x))


def _start(problem: RBFProblem, rng: np.random.Generator) -> np.ndarray:
    """Draw offsets to start from: each unit in random order takes the best of a few random places for the residual."""
    centers, bumps = problem.anchors.copy(), np.zeros((len(problem.y), len(problem.anchors)))
    ridge, weights = mean_of(problem.alpha) / mean_of(problem.beta), np.zeros(len(centers))
    for unit in rng.permutation(len(centers)):
        if problem.center_sd is None:
            places = rng.choice(problem.x, _PLACES)
        else:
            places = rng.normal(problem.anchors[unit], problem.center_sd, (_PLACES, problem.x.shape[1]))
        trials = np.exp(-((problem.x[:, None] - places) ** 2) @ problem.rates[unit])
        best = np.argmax(((problem.y - bumps @ weights) @ trials) ** 2 / (np.sum(trials**2, axis=0) + ridge))
        centers[unit], bumps[:, unit] = places[best], trials[:, best]
        weights = np.linalg.solve(bumps.T @ bumps + ridge * np.eye(len(centers)), bumps.T @ problem.y)
    return np.append(centers - problem.anchors, weights)[problem.free]
