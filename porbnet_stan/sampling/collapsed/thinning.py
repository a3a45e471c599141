"""Flips between kept and thinned points, which change the intensity and the units together.

See the centers as the points of a unit-rate process on the (center, mark) plane whose marks lie under the
intensity; the rest are thinned. That process does not depend on the intensity, so a flip holds it, proposes
another intensity, and keeps the points that now lie under it. Only the thinned points between the two
curves matter, so only those are drawn.
"""

import numpy as np

from porbnet_stan.compiled import kernel
from porbnet_stan.sampling.collapsed.factor import Regression, allocate, factorise
from porbnet_stan.sampling.table import Region, draw_process, interpolate, value_at


@kernel
def rethin(
    centers: np.ndarray, old: np.ndarray, new: np.ndarray, region: Region, rng: np.random.Generator
) -> np.ndarray:
    """Turn a Poisson process with the `old` table into one with the `new`, sharing all points that it can."""
    rise = np.maximum(new - old, 0)
    candidates = draw_process(rise, region, rng)
    kept, count = np.empty(len(centers) + len(candidates)), 0
    for point in centers:
        if rng.random() * value_at(old, region, point) < value_at(new, region, point):
            kept[count] = point
            count += 1
    for point in candidates:
        # In a cell where the curves cross, the interpolant of `rise` overshoots the gap between them.
        gap = value_at(new, region, point) - value_at(old, region, point)
        if rng.random() * value_at(rise, region, point) < gap:
            kept[count] = point
            count += 1
    return kept[:count]


@kernel
def log_marginal(data: Regression, centers: np.ndarray, table: np.ndarray, region: Region, s0: float) -> float:
    factor = allocate(len(centers) + 1, len(data.x))
    return factorise(factor, data, centers, s0 * interpolate(table, region, centers))


@kernel
def flip_points(
    data: Regression,
    centers: np.ndarray,
    g: np.ndarray,
    bound: float,
    region: Region,
    s0: float,
    whitened: np.ndarray,
    steps: np.ndarray,
    changes: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, float]:
    """One flip for each row of `steps`. Returns the centers, `whitened` and the acceptance rate.

    `whitened` is standard normal under the prior. Adding a row of `steps` to it adds the same row of
    `changes` to g. The steps must be as likely as their negatives.
    """
    table = bound / (1 + np.exp(-g))
    current = log_marginal(data, centers, table, region, s0)
    accepted = 0
    for n in range(len(steps)):
        new_g = g + changes[n]
        new_table = bound / (1 + np.exp(-new_g))
        new_centers = rethin(centers, table, new_table, region, rng)
        proposed = log_marginal(data, new_centers, new_table, region, s0)
        log_prior_ratio = -np.sum(steps[n] * (whitened + 0.5 * steps[n]))
        if proposed - current + log_prior_ratio > -rng.standard_exponential():
            whitened, g, table, centers, current = (
                whitened + steps[n],
                new_g,
                new_table,
                new_centers,
                proposed,
            )
            accepted += 1
    return centers, whitened, accepted / len(steps)
