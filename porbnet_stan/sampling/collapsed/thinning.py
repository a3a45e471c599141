"""Flips between kept and thinned points, which change the intensity and the units together.

See the centers as the points of a unit-rate process on the (center, mark) plane whose marks lie under the
intensity; the rest are thinned. That process does not depend on the intensity, so a flip holds it, proposes
another intensity, and keeps the points that now lie under it. Only the thinned points between the two
curves matter, so only those are drawn.
"""

from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled, inlined, leaf
from porbnet_stan.numerics.grid import Grid, draw_process, inverse_widths_at, value_at
from porbnet_stan.numerics.units import bell
from porbnet_stan.sampling.collapsed.frontal import log_marginal
from porbnet_stan.sampling.collapsed.regression import Regression

_MILD_PRIOR_RATIO = 3.0  # a log ratio beyond this is judged on its own, before the likelihood is worked out


class Cox(NamedTuple):
    """A Cox process of centers, whose intensity is bound · sigmoid(g), and the coordinates behind its g."""

    g: np.ndarray  # at the grid's nodes
    whitened: np.ndarray  # which are standard normal under the prior
    bound: float
    grid: Grid
    s0: float


class Steps(NamedTuple):
    """Proposed changes of g, one to a row. Each must be as likely as its negative."""

    of_whitened: np.ndarray
    of_g: np.ndarray


@compiled
def choose_steps(directions: np.ndarray, count: int, size: float, rng: np.random.Generator) -> np.ndarray:
    """Draw steps along evenly spread `directions`, in a random order and with random signs.

    Their lengths stay near `size`, since a short step costs as much as a long one (Yang and Rodríguez, 2013).
    """
    steps = np.empty((count, directions.shape[1]))
    for n in range(len(steps)):
        place, turn, length = rng.random(), rng.random(), rng.random()
        chosen = min(int((n + place) * len(directions) / len(steps)), len(directions) - 1)
        length, other = size * (2 * length - (1.5 if length < 0.5 else 0.5)), int(turn * (n + 1))
        for j in range(steps.shape[1]):  # Fisher and Yates's shuffle, from the inside out
            steps[n, j] = steps[other, j]
            steps[other, j] = length * directions[chosen, j]
    return steps


@compiled
def rethin(centers: np.ndarray, old: np.ndarray, new: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Turn a Poisson process with the `old` intensity into one with the `new`, sharing all points that it can."""
    rise = np.maximum(new - old, 0)
    points = np.concatenate((centers, draw_process(rise, grid, rng)))
    return points[: _keep(points, len(centers), old, new, rise, grid, rng)]


@leaf
def _keep(
    points: np.ndarray,
    n_centers: int,
    old: np.ndarray,
    new: np.ndarray,
    rise: np.ndarray,
    grid: Grid,
    rng: np.random.Generator,
) -> int:
    """Move the points that lie under `new` to the start, and count them. Candidates follow the centers."""
    count = 0
    for k in range(len(points)):
        before, after = value_at(old, grid, points[k]), value_at(new, grid, points[k])
        if k < n_centers:
            kept = rng.random() * before < after
        else:  # in a cell where the curves cross, the interpolant of `rise` overshoots the gap between them
            kept = rng.random() * value_at(rise, grid, points[k]) < after - before
        for axis in range(points.shape[1]):
            points[count, axis] = points[k, axis]
        count += kept
    return count


@compiled
def flip_points(
    data: Regression, centers: np.ndarray, cox: Cox, proposed_steps: Steps, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """Propose one flip for each step. Returns the centers, the whitened coordinates and the acceptance rate."""
    (steps, changes), bound, grid, s0 = proposed_steps, cox.bound, cox.grid, cox.s0
    g, whitened, accepted = cox.g.copy(), cox.whitened.copy(), 0
    intensity, new_intensity = np.empty(len(g)), np.empty(len(g))
    for node in range(np.uint64(len(g))):
        intensity[node] = bound * _sigmoid(g[node])
    current = log_marginal(data, centers, inverse_widths_at(intensity, grid, centers, s0))
    for n in range(len(steps)):
        log_prior_ratio = 0.0
        for j in range(len(whitened)):
            log_prior_ratio -= steps[n, j] * (whitened[j] + 0.5 * steps[n, j])
        # Acceptance in two stages is exact, since each part of the ratio changes sign when the flip is undone.
        mild = min(max(log_prior_ratio, -_MILD_PRIOR_RATIO), _MILD_PRIOR_RATIO)
        if log_prior_ratio - mild < -rng.standard_exponential():
            continue
        for node in range(np.uint64(len(g))):
            new_intensity[node] = bound * _sigmoid(g[node] + changes[n, node])
        new_centers = rethin(centers, intensity, new_intensity, grid, rng)
        proposed = log_marginal(data, new_centers, inverse_widths_at(new_intensity, grid, new_centers, s0))
        if proposed - current + mild > -rng.standard_exponential():
            whitened += steps[n]
            g += changes[n]
            intensity, new_intensity, centers, current = new_intensity, intensity, new_centers, proposed
            accepted += 1
    return centers, whitened, accepted / len(steps)


@inlined
def _sigmoid(g: float) -> float:
    """Compute the logistic function in a form that compiles to SIMD. Its relative error is under 1e-7 for g > −16."""
    tail = bell(min(2 * abs(g), 120.0))
    return (1.0 if g > 0 else tail) / (1 + tail)
