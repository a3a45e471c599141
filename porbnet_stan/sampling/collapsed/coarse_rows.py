"""Merge a curve's rows as far as its posterior allows, which is often much further than its prior does.

One sharp feature lowers the bound on the lengthscale, and so shortens every bin of `rows`. Warm-up learns how narrow
the units really get in each place, and cuts bins to match. Those give a surrogate for the marginal likelihood. A
reversible sweep under the surrogate becomes exact when it is accepted by the change in the surrogate's error.
"""

import numpy as np

from porbnet_stan.numerics.grid import Grid
from porbnet_stan.sampling.rows import Rows, merge_bins, rows_of

EXACT_SHARE = 0.1  # of the sweeps, which see all the rows, so that a chain can find what the bins would hide
_QUANTILE = 0.99  # of the inverse widths at each node, that the bins resolve
_WIDTHS_PER_BIN = 5.0  # at which the surrogate's error is about 0.01 or less, unless the signal is very strong
_REACH = 3.0  # a unit counts as wider by a third of its distance
_PLACES = 4000  # at which a bin may end
_MOST_KEPT = 16  # rows of a bin, which cost more to merge than to keep
_LEAST_SAVING, _LEAST_SHARE_SAVED = 200, 0.3  # of the rows, that pays for merging and for the correction


def find_bin_ends(inverse_widths: np.ndarray, grid: Grid, periodic: bool) -> np.ndarray:
    """Cut a curve's region into bins, given some draws of the inverse widths at its nodes. Returns the inner ends."""
    low, high, turns = grid.low[0], grid.high[0], 3 if periodic else 1
    places = np.linspace(low, high, _PLACES, endpoint=False)
    finest = np.quantile(inverse_widths, _QUANTILE, axis=0).clip(1e-3)
    widths = np.tile(1 / np.interp(places, np.linspace(low, high, len(finest)), finest), turns)
    rise = np.arange(len(widths)) * (high - low) / _PLACES / _REACH
    from_left, from_right = np.minimum.accumulate(widths - rise), np.minimum.accumulate((widths + rise)[::-1])[::-1]
    widths = np.minimum(from_left + rise, from_right - rise).reshape(turns, -1)[turns // 2]
    ends = [0]
    while (start := ends[-1]) < _PLACES:
        lengths, narrowest = places[start:] - places[start], np.minimum.accumulate(widths[start:])
        ends.append(start + int(np.sum(lengths <= _WIDTHS_PER_BIN * narrowest)))
    return places[ends[1:-1]]


def coarsen(rows: Rows, ends: np.ndarray) -> Rows | None:
    """Merge the rows within each bin, unless that would save little or the rows are mixed."""
    touched = rows.root_precision != 0
    if len(rows.mixing.starts) or not len(ends) or touched.sum() < _LEAST_SAVING:
        return None
    x = rows.x[0, touched]
    edges = np.unique(np.r_[0, np.searchsorted(x, ends), len(x)])
    if np.maximum(np.diff(edges) - _MOST_KEPT, 0).sum() < max(_LEAST_SAVING, _LEAST_SHARE_SAVED * len(x)):
        return None
    whole = np.vstack([rows.linear, rows.response])
    x, root, columns = merge_bins(x, rows.root_precision[touched], whole.compress(touched, axis=1), edges, _MOST_KEPT)
    return rows_of(x, root, columns, whole @ whole.T - columns @ columns.T)
