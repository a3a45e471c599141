"""Statistics of residuals that have been put in order along one column."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

_MOST_BINS = 2**17
_FEWEST_CYCLES = 4
_ROUNDING = 1e-9  # of the range


class Correlation(NamedTuple):
    size: float
    score: float  # in standard errors


def correlation(z: np.ndarray, first: np.ndarray, second: np.ndarray) -> Correlation:
    """That of pairs of rows, given standard residuals by draw and row. Its error allows for an uneven noise."""
    products = z[:, first] * z[:, second]
    sums, sizes = products.sum(axis=1), np.sum(z[:, first] ** 2 + z[:, second] ** 2, axis=1) / 2
    errors = np.sqrt(np.sum(products**2, axis=1))
    return Correlation(float(np.median(sums / (sizes + 1e-9))), float(np.median(sums / (errors + 1e-9))))


class Run(NamedTuple):
    rows: slice
    score: float  # in standard errors, with its sign
    tried: int  # the number of runs among which it was the most extreme


def worst_run(z: np.ndarray, least_mean: float) -> Run:
    """The run of three or more neighbours whose sum is most extreme, among those whose mean is large enough.

    Each residual is first divided by the scatter of its neighbours' steps, and clipped, so that neither a noisy stretch
    nor an outlier makes a run.
    """
    steps = ndimage.median_filter(np.abs(np.diff(z, append=z[-2])), 21, mode="mirror")
    sums = np.cumsum(np.r_[0, (z / np.maximum(steps / 0.954, 1)).clip(-3, 3)])  # 0.954 is the median for an sd of one
    widths = np.unique((3 * 1.5 ** np.arange(np.log(max(len(z) / 9, 1)) // np.log(1.5) + 1)).astype(int))
    best = Run(slice(0), 0.0, len(z) * len(widths))
    for width in widths:
        totals = sums[width:] - sums[:-width]
        total = totals[start := np.abs(totals).argmax()]
        if abs(total) >= least_mean * width and abs(total) / np.sqrt(width) > abs(best.score):
            best = best._replace(rows=slice(start, start + width), score=total / np.sqrt(width))
    return best


def usual_step(x: np.ndarray) -> float:
    """The median step between sorted values, not all equal. Those that differ only by rounding count as one."""
    steps = np.diff(x)
    return float(np.median(steps[steps > _ROUNDING * np.ptp(x)]))


class Cycle(NamedTuple):
    period: float
    error: float  # a change of the period that would shift the last cycle by a tenth of one
    share: float  # of the residuals' variance
    chance: float  # of so high a peak anywhere, under a noise whose spectrum is smooth


def strongest_cycle(x: np.ndarray, z: np.ndarray) -> Cycle | None:
    """The highest peak of the periodogram, against the median around it. x is sorted, and may be uneven."""
    span = np.ptp(x)
    cycles = int(min(span / usual_step(x) / 2 + 1e-6, _MOST_BINS / 8)) if span else 0
    if cycles < 4 * _FEWEST_CYCLES:
        return None
    bins, padding = 8 * cycles, 4
    binned = np.bincount(np.round((x - x[0]) / span * bins).astype(int), z - z.mean())
    length = fft.next_fast_len(padding * bins, real=True)
    power = np.abs(fft.rfft(binned, length)[: cycles * length // bins + 1]) ** 2
    peak = (lowest := _FEWEST_CYCLES * padding) + power[lowest:].argmax()
    around = power[max(peak // 2, peak - 30 * padding) : min(2 * peak, peak + 30 * padding) : padding]
    # Ordinates are exponential. The median of a few is uncertain, as a variance with half as many degrees would be.
    degrees, height = len(around) / 2, power[peak] / (np.median(around) / np.log(2) + 1e-12)
    chance = padding * cycles * (1 + height / degrees) ** -degrees
    near = (peak + np.linspace(-1, 1, 21)) * bins / length
    sums = np.abs([np.exp(2j * np.pi * each * (x - x[0]) / span) @ z for each in near]) if chance < 1 else [0]
    count = near[np.argmax(sums)]
    return Cycle(span / count, 0.1 * span / count**2, 2 * max(sums) ** 2 / len(z) / (z @ z), chance)
