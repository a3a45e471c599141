"""Weigh whether a row's numbers summarize a block of other rows, or agree with their summaries by chance.

The weight of evidence is a likelihood ratio: the chance of the row's numbers if it is a summary, over their chance if
it is data. The second chance is taken generously, as the largest that any of several views of a column gives it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr


class Summary(NamedTuple):
    """A summary is a number that people write under a column."""

    name: str
    share: float  # This is the prior probability that a summary is of this kind.
    compute: Callable[[np.ndarray], float]
    power: float  # Rounding each of n values moves the summary by about n ** power times as much as one value.


SUMMARIES = (
    Summary("sum", 0.35, np.sum, 0.5),
    Summary("mean", 0.3, np.mean, -0.5),
    Summary("median", 0.1, np.median, 0),
    Summary("minimum", 0.05, np.min, -np.inf),
    Summary("maximum", 0.05, np.max, -np.inf),
    Summary("standard deviation", 0.07, lambda values: values.std(ddof=1), -0.5),
    Summary("standard deviation", 0.01, np.std, -0.5),
    Summary("standard error", 0.02, lambda values: values.std(ddof=1) / len(values) ** 0.5, -1),
    Summary("variance", 0.02, lambda values: values.var(ddof=1), -0.5),
    Summary("count", 0.03, len, -np.inf),
)
_SHARES = np.array([summary.share for summary in SUMMARIES])
_POWERS = np.array([summary.power for summary in SUMMARIES])
# A cell of a summary row holds the row's main summary, another summary, or something else, with these probabilities.
_MAIN, _OTHER, _NEITHER = 0.7, 0.25, 0.05
_MOST_COMPARED_ROWS = 2000


@dataclass(frozen=True)
class Numbers:
    """The numeric columns of a file, with the precision in which they are written."""

    names: list[str]
    values: np.ndarray  # The shape is (rows, columns), with NaN where a cell holds no number.
    places: np.ndarray  # Each value's last digit is worth this much.
    usual_places: np.ndarray  # Each column's values are usually rounded to this.
    steps: np.ndarray  # Each column's usual values are multiples of this, such as 5 or 0.25.
    n_used: int  # The first columns, this many, are those that the command uses.


class Evidence(NamedTuple):
    """The evidence that a row summarizes a block."""

    log_ratio: float
    matches: dict[str, str]  # This maps the name of a column to the summary that its cell surprisingly equals.


def summarize(values: np.ndarray) -> np.ndarray:
    """Return every summary of every column, with shape (columns, summaries). Gaps are skipped, as spreadsheets do."""
    columns = [column[~np.isnan(column)] for column in values.T]
    return np.array([[each.compute(column) if len(column) > 1 else np.nan for each in SUMMARIES] for column in columns])


def weigh(numbers: Numbers, row: int, block: slice, summaries: np.ndarray, peers: np.ndarray) -> Evidence:
    """Weigh a row against a block's summaries. The rows numbered in `peers` show what data look like."""
    cells, used = numbers.values[row], slice(numbers.n_used)
    # Cells that repeat another row's may be a replicate, so it means nothing that they are also a median or a maximum.
    repeated = (numbers.values[peers, used] == cells[used]).all(axis=1).any()
    columns = np.flatnonzero(~np.isnan(cells) & ~np.isnan(summaries[:, 0]))
    ratios = np.zeros((len(columns), len(SUMMARIES)))
    for i, column in enumerate(columns.tolist()):
        count, usual = summaries[column, -1], numbers.usual_places[column]
        errors, blur = np.abs(cells[column] - summaries[column]), usual * count**_POWERS / 12**0.5
        place = numbers.places[row, column]
        # A short number has either lost its trailing zeros or been rounded more than the others.
        for width, share in [(usual, 0.9), (place, 0.1)] if place > usual else [(place, 1.0)]:
            if (agreement := _agreement(errors, width, blur)).any():
                window = max(width, numbers.steps[column]) if place >= usual else width
                chance = _chance_as_data(numbers.values, row, column, columns[:i], window, block, peers)
                ratios[i] += share * agreement / (1 if repeated and column < numbers.n_used else chance)
    factors = _MAIN * ratios + _OTHER * (ratios @ _SHARES)[:, None] + _NEITHER
    by_main_summary = np.log(_SHARES) + np.log(factors).sum(axis=0)
    shares = _OTHER * _SHARES + _MAIN * (np.arange(len(SUMMARIES)) == by_main_summary.argmax())
    matches = {
        numbers.names[column]: SUMMARIES[np.argmax(ratio * shares)].name
        for column, ratio in zip(columns, ratios, strict=True)
        if ratio.max() >= 2
    }
    return Evidence(float(np.logaddexp.reduce(by_main_summary)) if matches else -np.inf, matches)


def _agreement(errors: np.ndarray, width: float, blur: np.ndarray) -> np.ndarray:
    """Return the chance that each summary, rounded to `width`, is shown as a number that lies `errors` from it.

    A spreadsheet may compute with digits that it does not save, which moves a summary by a normal error of sd `blur`.
    """
    half, blur = 0.5001 * width, np.maximum(blur, 1e-6 * width)
    blurred = ndtr((half - errors) / blur) - ndtr((-half - errors) / blur)
    return np.where(errors <= half + 4 * blur, 0.6 * (errors <= half) + 0.4 * blurred, 0)


def _chance_as_data(
    values: np.ndarray, row: int, column: int, earlier: np.ndarray, width: float, block: slice, peers: np.ndarray
) -> float:
    """Return the chance that a row of data has this cell's value to within `width`, given its `earlier` cells."""
    value, inside = values[row, column], values[block, column]
    inside = inside[~np.isnan(inside)]
    peers = peers[~np.isnan(values[peers, column])]
    peers = peers[:: 1 + len(peers) // _MOST_COMPARED_ROWS]
    series = inside if row >= block.stop else inside[::-1]
    chances = [_chance_near(value, values[peers, column], width), *_chances_in_series(value, series, width)]
    # A designed experiment has few levels, and often a run midway between them.
    if abs(value - (inside.min() + inside.max()) / 2) <= width / 2:
        chances.append((2 / len(np.unique(inside))) ** 2)
    # Columns that follow from one another, such as two units of one quantity, are one coincidence and not several.
    known = values[np.ix_(peers, [*earlier, column])] - values[row, [*earlier, column]]
    known = known[~np.isnan(known).any(axis=1)]
    chances += [np.mean(known[alike, -1] == 0) for alike in (known[:, :-1] == 0).T if alike.any()]
    if len(earlier) and len(known) > len(earlier) + 1:
        center = known.mean(axis=0)
        inputs, response = (known - center)[:, :-1], (known - center)[:, -1]
        slopes = np.linalg.lstsq(inputs, response)[0]
        chances.append(_chance_near(center[:-1] @ slopes - center[-1], response - inputs @ slopes, width))
    return min(1.0, max(*chances, 1e-12))


def _chances_in_series(value: float, series: np.ndarray, width: float) -> Iterator[float]:
    """Yield the chances that a series goes on to this value by its usual level, its usual step or its usual factor."""
    yield _chance_near(value, series, width)
    yield _chance_near(value - series[-1], np.diff(series), width)
    if value > 0 and series[-1] > 0 and len(positive := series[series > 0]) > 1:
        yield _chance_near(np.log(value / series[-1]), np.diff(np.log(positive)), width / min(value, series[-1]))


def _chance_near(value: float, sample: np.ndarray, width: float) -> float:
    """Estimate from its nearest neighbours the chance that one more draw lies within `width` / 2 of the value.

    Beyond the sample, the estimate falls with the square of the distance, as the tail of a Cauchy density does.
    """
    distances, rank = np.abs(sample - value), min(len(sample) - 1, int(len(sample) ** 0.5))
    reach = max(np.partition(distances, rank)[rank], 0.5001 * width)
    within = np.mean(distances <= reach) * width / (2 * reach) * min(1, (np.ptp(sample) + width) / reach)
    if not (ties := np.sum(distances <= width / 2)):
        return float(within)
    # Values can fall on a grid that their digits hide, as logarithms of counts do. The sample's own repeats reveal it.
    repeats = 1 - np.sum(np.unique(sample, return_counts=True)[1] == 1) / (len(sample) + 1)
    return float(max(within, (ties - 1 + repeats) / len(sample)))
