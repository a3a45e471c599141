"""Intervals and bands. A summary is the mean, sd, lower end and upper end, in shape (points, 4)."""

from collections.abc import Iterable

import numpy as np

from porbnet_stan.families.distribution import Distribution

SUMMARY_COLUMNS = ["mean", "sd", "lower", "upper"]
_MOST_COUNT = 1e100


def summarise_draws(draws: np.ndarray, level: float) -> np.ndarray:
    """Summarise draws of shape (draws, points) by their mean, sd and central interval at each point."""
    # NumPy sorts contiguous rows with SIMD, several times faster than `quantile` selects within columns.
    ordered = np.array(draws.T, order="C")
    ordered.sort(axis=1)
    ends = []
    for place in _tails(level) * (len(draws) - 1):
        below, part = int(place), place % 1
        ends.append((1 - part) * ordered[:, below] + part * ordered[:, min(below + 1, len(draws) - 1)])
    return np.column_stack([ordered.mean(axis=1), ordered.std(axis=1), *ends])


def widen_to_simultaneous(chunks: Iterable[np.ndarray], level: float) -> np.ndarray:
    """A band that holds a share `level` of whole draws, for values in chunks of shape (draws, points).

    Each pointwise interval is stretched about its median by one common factor. Unlike a multiple of the sd, that
    follows the skew, and at a single point it gives the pointwise interval. The shape is (points, 2).
    """
    medians, reaches, needed = [], [], np.ones(1)
    for draws in chunks:
        median = np.median(draws, axis=0)
        reach = summarise_draws(draws, level)[:, 2:] - median[:, None]
        own = np.where(draws < median, *reach.T)
        stretch = np.divide(draws - median, own, out=np.zeros_like(draws), where=own != 0)
        needed = np.maximum(needed, stretch.max(axis=1))
        medians.append(median)
        reaches.append(reach)
    return np.concatenate(medians)[:, None] + np.quantile(needed, level) * np.concatenate(reaches)


def summarise_mixture(observation: Distribution, level: float) -> np.ndarray:
    """Summarise a new observation's distribution, which is a mixture over the draws.

    The quantiles are solved for, so the noise adds no Monte Carlo error.
    """
    means, variances = observation.moments()
    mean, sd = means.mean(axis=0), np.sqrt(means.var(axis=0) + variances.mean(axis=0))
    return np.column_stack([mean, sd, mixture_quantiles(observation, _tails(level), len(means))])


def mixture_quantiles(observation: Distribution, probabilities: Iterable[float], draws: int) -> np.ndarray:
    """Quantiles of a mixture over so many draws, with the shape (points, probabilities)."""
    components = observation[:: -(-draws // observation.most_mixed)]
    solve = _whole_quantile if observation.discrete else _lumped_quantile if observation.lumped else _quantile
    return np.column_stack([solve(components, each) for each in probabilities])


def _quantile(components: Distribution, tail: float) -> np.ndarray:
    from scipy.optimize.elementwise import find_root  # slow to import

    # The mixture's quantile lies between the least and the greatest of its components' quantiles.
    line = components.support  # the search runs on its scale, which has no ends
    each = line.forward(components.quantile(tail))
    center = each.mean(axis=0)
    unit = np.mean(line.forward(components.quantile(0.84)) - line.forward(components.quantile(0.5)), axis=0).clip(
        1e-300
    )

    def excess(standard: np.ndarray, points: np.ndarray) -> np.ndarray:
        points = points.astype(int)
        return components[:, points].cdf(line.inverse(center[points] + unit[points] * standard)).mean(axis=0) - tail

    bracket = (each.min(axis=0) - center) / unit - 0.01, (each.max(axis=0) - center) / unit + 0.01
    found = find_root(excess, bracket, args=(np.arange(len(unit)),), tolerances={"xatol": 1e-7})
    # A quantile can lie nearer to an end of the range than a float can say, and so outside the bracket.
    return line.inverse(center + unit * np.where(found.success, found.x, bracket[int(tail > 0.5)]))


def _lumped_quantile(components: Distribution, tail: float) -> np.ndarray:
    """Zero if the lump there reaches `tail`, and else the root of a search outward from the mean."""
    from scipy.optimize.elementwise import bracket_root, find_root  # slow to import

    line, quantiles = components.support, np.zeros(components.extent[1])
    above = np.flatnonzero(components.cdf(quantiles).mean(axis=0) < tail)
    start = line.forward(np.median(components[:, above].moments()[0], axis=0))

    def excess(place: np.ndarray, points: np.ndarray) -> np.ndarray:
        return components[:, points.astype(int)].cdf(line.inverse(place)).mean(axis=0) - tail

    with np.errstate(over="ignore"):
        ends = bracket_root(excess, start - 1, start + 1.5, args=(above,), maxiter=7).bracket
        found = find_root(excess, ends, args=(above,), tolerances={"xatol": 1e-7})
    quantiles[above] = line.inverse(np.where(found.success, found.x, np.where(found.f_bracket[0] > 0, *ends)))
    return quantiles


def _whole_quantile(components: Distribution, tail: float) -> np.ndarray:
    """The least count at which the mixture's distribution function reaches `tail`, by doubling and then halving."""
    high = np.floor(np.median(components.moments()[0], axis=0))
    low = np.full(len(high), components.least - 1)

    def reaches(counts: np.ndarray, points: np.ndarray) -> np.ndarray:
        return components[:, points].cdf(counts).mean(axis=0) >= tail

    points = np.arange(len(high))
    while len(points := points[~reaches(high[points], points) & (high[points] < _MOST_COUNT)]):
        low[points], high[points] = high[points], 2 * high[points] + 1 - components.least
    while len(points := np.flatnonzero(high - low > np.maximum(1, 1e-12 * high))):
        middle = (low[points] + high[points]) // 2
        enough = reaches(middle, points)
        high[points[enough]], low[points[~enough]] = middle[enough], middle[~enough]
    return high


def _tails(level: float) -> np.ndarray:
    return np.array([1 - level, 1 + level]) / 2
