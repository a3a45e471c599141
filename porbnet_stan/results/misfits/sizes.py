"""Test whether the sizes of residuals follow some columns. It uses their ranks, so that outliers do not sway it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from porbnet_stan.data.design import Design

_WAVES = 4  # cosines along each input


class Unevenness(NamedTuple):
    """What one test of the residuals' sizes has found."""

    chance: float
    ratio: float  # of the median size where it is expected to be greatest to that where it is expected to be least
    largest: float  # the first of those medians
    position: int  # of the column of x that accounts for most of it


def shapes_along(design: Design, x: np.ndarray, position: int) -> np.ndarray:
    """Centred columns for the ways in which a size can follow a column of x: cosines of its ranks, or its levels."""
    from scipy.stats import rankdata  # slow to import

    if levels := design.predictors[position].levels:
        shapes = 1.0 * (x[:, position, None] == np.arange(len(levels)))
    else:
        shapes = np.cos(np.outer(np.pi * (rankdata(x[:, position]) - 0.5) / len(x), np.arange(1, _WAVES + 1)))
    return shapes - shapes.mean(axis=0)


def regress_sizes(sizes: np.ndarray, shapes: Mapping[int, np.ndarray]) -> Unevenness:
    """Regress the ranks of the residuals' sizes, of shape (draws, rows), on the shapes of some columns of x."""
    from scipy.stats import rankdata  # slow to import

    columns, count = np.hstack([*shapes.values()]), sizes.shape[1]
    scores = (rankdata(sizes, axis=1) - (count + 1) / 2).T
    slopes, _, rank, _ = np.linalg.lstsq(columns, scores, rcond=1e-8)
    fitted = columns @ slopes
    statistic = count * np.median(np.sum(fitted**2, axis=0) / np.sum(scores**2, axis=0))
    # The thirds of the rows that are expected to scatter least and most. Rows that tie at a cut go with the middle.
    expected = fitted.mean(axis=1).round(6)
    low, high = np.quantile(expected, [1 / 3, 2 / 3])
    least, most = (
        np.median(sizes[:, (side * expected > side * cut) | (side * expected == np.max(side * expected))])
        for side, cut in ((-1, low), (1, high))
    )
    parts = np.split(slopes.mean(axis=1), np.cumsum([each.shape[1] for each in shapes.values()])[:-1])
    spreads = {position: np.std(own @ part) for (position, own), part in zip(shapes.items(), parts, strict=True)}
    return Unevenness(
        chdtrc(rank, statistic) if rank else 1.0, most / least, most, max(spreads, key=spreads.__getitem__)
    )
