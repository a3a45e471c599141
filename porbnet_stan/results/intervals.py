"""Pointwise summaries. Each returns the mean, sd, lower end and upper end, in shape (points, 4)."""

import numpy as np

from porbnet_stan.families import Gaussian

SUMMARY_COLUMNS = ["mean", "sd", "lower", "upper"]


def summarise_draws(draws: np.ndarray, level: float) -> np.ndarray:
    """For values of shape (draws, points)."""
    # NumPy sorts contiguous rows with SIMD, several times faster than `quantile` selects within columns.
    ordered = np.array(draws.T, order="C")
    ordered.sort(axis=1)
    ends = []
    for place in _tails(level) * (len(draws) - 1):
        below, part = int(place), place % 1
        ends.append((1 - part) * ordered[:, below] + part * ordered[:, min(below + 1, len(draws) - 1)])
    return np.column_stack([ordered.mean(axis=1), ordered.std(axis=1), *ends])


def summarise_mixture(family: Gaussian, f: np.ndarray, noise_sd: np.ndarray, level: float) -> np.ndarray:
    """For a new observation. The quantiles are solved for, so the noise adds no Monte Carlo error."""
    from scipy.optimize.elementwise import find_root  # slow to import

    mean = f.mean(axis=0)
    sd = np.sqrt(f.var(axis=0) + np.mean(noise_sd**2))
    ends = []
    for tail in _tails(level):

        def excess(standard: np.ndarray, points: np.ndarray, tail: float = tail) -> np.ndarray:
            points = points.astype(int)
            return family._cdf(mean[points] + sd[points] * standard, f[:, points], noise_sd).mean(axis=0) - tail

        # The mixture's quantile lies between the least and the greatest of its components' quantiles.
        each = (family._quantile(tail, f, noise_sd) - mean) / sd
        bracket = each.min(axis=0) - 0.01, each.max(axis=0) + 0.01
        root = find_root(excess, bracket, args=(np.arange(len(mean)),), tolerances={"xatol": 1e-7})
        ends.append(mean + sd * root.x)
    return np.column_stack([mean, sd, *ends])


def _tails(level: float) -> np.ndarray:
    return np.array([1 - level, 1 + level]) / 2
