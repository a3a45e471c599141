"""Tell what an unused column is: a name of groups, a measurement, or a record of the outcome."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc, fdtrc

from porbnet_stan.data.columns import Arrays
from porbnet_stan.data.containers import as_series
from porbnet_stan.data.unused import Unused
from porbnet_stan.results.misfits.finding import CHANCE

_WAVES = (1, 2, 4, 8, 16)
_TREND_CHANCE = 0.01
_MOST_LEFT = 0.25  # of the groups' variance, by a trend that accounts for them


def tells_the_outcome(y: np.ndarray, codes: np.ndarray) -> bool:
    """Whether a column, whose values have these codes from zero up, looks as if it were made from y."""
    return _splits_into_ranges(y, codes) or _marks_events(y, codes)


def tells_the_censoring(known: Arrays, codes: np.ndarray) -> bool:
    """Whether a column is a status, such as that from which ``censored`` was made: each value has one side."""
    sides = known.get("censored", np.zeros(1))
    return bool(sides.any()) and np.unique([codes, sides], axis=1).shape[1] == codes.max() + 1


def caveat(present: np.ndarray) -> str:
    """What follows any advice to use an unused column, given the rows at which it has a value."""
    gaps = "" if present.all() else 'The column has gaps, so fill them or pass missing="drop". '
    return f"{gaps}But leave the column out if it is part of the outcome or follows from it."


def ordered_values(unused: Unused, name: object, rows: np.ndarray) -> pd.Series | None:
    """The column at some of the model's rows if it holds numbers or times, of which a smooth can be taken."""
    sources = [source for each, source in unused.table.items() if each == name]
    series = as_series(sources[0], "x").iloc[np.flatnonzero(unused.kept)[rows]].infer_objects()
    return series if len(sources) == 1 and series.dtype.kind in "iufmM" else None


def follows_a_trend(means: np.ndarray, sizes: np.ndarray, within: float) -> bool:
    """Whether a few cosines account for the means of ordered groups, whose rows have the variance `within`."""
    count, roots = len(means), np.sqrt(sizes)
    places, scores = np.pi * (np.arange(count) + 0.5) / count, roots * (means - np.average(means, weights=sizes))
    for waves in (each for each in _WAVES if each <= (count - 1) / 2):
        basis, degrees = roots[:, None] * np.cos(np.outer(places, np.arange(waves + 1))), count - waves - 1
        left = np.sum((scores - basis @ np.linalg.lstsq(basis, scores)[0]) ** 2) / degrees
        clear = fdtrc(waves, degrees, (scores @ scores - left * degrees) / waves / left) < _TREND_CHANCE
        little_left = left - within < _MOST_LEFT * (scores @ scores / (count - 1) - within)
        if clear and (little_left or fdtrc(degrees, sizes.sum() - count, left / within) > _TREND_CHANCE):
            return True
    return False


def _splits_into_ranges(y: np.ndarray, codes: np.ndarray) -> bool:
    """Whether each group is a range of y. Groups of one row each always are, which says nothing."""
    order = np.lexsort((codes, y))
    changes = np.diff(codes[order]) != 0
    return bool(changes.sum() == codes.max() < len(y) - 1 and np.all(np.diff(y[order])[changes] > 0))


def _marks_events(y: np.ndarray, codes: np.ndarray) -> bool:
    """Whether too many of its values occur only with an event, as the times at which follow-up stopped do.

    An event is any y but the commonest. However strongly groups differ, the share of them that holds only events is
    at most the share of the rows that are events, unless the outcome decides which group a row is in.
    """
    values, counts = np.unique(y, return_counts=True)
    usual = y == values[counts.argmax()]
    only_events = np.bincount(codes, usual) == 0
    return bool(bdtrc(only_events.sum() - 1, len(only_events), 1 - usual.mean()) < CHANCE)
