"""Tests of whether the residuals of an additive noise call for another family."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

_FALSE_ALARM = 0.002  # the chance of each note when the family is right
_LEAST_RATIO = 1.5  # of the noise's greatest sd to its least, to be worth a note
_WAVES = 4  # cosines along each input


class Residuals(NamedTuple):
    """Under the model, each draw's residuals are a sample of the noise itself, however closely f follows the data."""

    x: np.ndarray  # (rows, inputs)
    standard: np.ndarray  # (draws, rows): each y's normal score under the draw


def unevenness_notes(residuals: Residuals, family: str) -> list[str]:
    """A note if the size of the residuals changes along x."""
    chance, ratio = _unevenness(residuals.x, np.sqrt(np.mean(residuals.standard**2, axis=0)))
    if not (chance < _FALSE_ALARM and ratio > _LEAST_RATIO):
        return []
    return [
        f"The residuals are about {ratio:.1f} times as large in some places as in others. "
        f"Refit with family={family}(varying=True)."
    ]


def outlier_notes(residuals: Residuals) -> list[str]:
    """A note if some residual is too large for a Gaussian noise."""
    largest = np.abs(residuals.standard.mean(axis=0)).max()
    if not 2 * ndtr(-largest) * len(residuals.x) < _FALSE_ALARM:
        return []
    return [
        f"The largest residual is {'over 8' if largest > 8 else f'{largest:.1f}'} noise sds, which Gaussian noise "
        "would hardly give. If there are outliers, refit with family=StudentT()."
    ]


def _unevenness(x: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """A Breusch–Pagan test on ranks, so that outliers do not sway it.

    Returns its p value, and the ratio of the median size in the third of the rows where it is expected to be
    largest to that in the third where it is expected to be least.
    """
    from scipy.stats import rankdata  # slow to import

    places = np.pi * (rankdata(x, axis=0) - 0.5) / len(x)
    waves = np.hstack([np.cos(wave * places) for wave in range(1, _WAVES + 1)])
    waves -= waves.mean(axis=0)
    scores = rankdata(sizes) - (len(x) + 1) / 2
    slopes, _, rank, _ = np.linalg.lstsq(waves, scores, rcond=1e-8)
    fitted = waves @ slopes
    least, _, most = np.array_split(sizes[np.argsort(fitted)], 3)
    return chdtrc(rank, len(x) * (fitted @ fitted) / max(scores @ scores, 1)), np.median(most) / np.median(least)
