"""A smooth's rows under a serial noise. Each is a difference of an observation and its predecessor.

Two merge only if they share both places and the lag, as most do for a season of evenly spaced rows.
"""

import numpy as np

from porbnet_stan.sampling.rows import Observations, Rows, rows_of, sorted_order

_MOST_KINDS = 0.7  # as a share of the rows, beyond which merging costs more than it saves


class Lagger:
    """Makes rows from observations whose places and predecessors stay fixed.

    The smooth touches the observations that it covers, and those that follow one. A few last rows stand for the rest.
    """

    def __init__(self, places: np.ndarray, covered: np.ndarray, earlier: np.ndarray, factors: np.ndarray) -> None:
        self._touched = covered | covered[earlier]
        places = np.where(covered[:, None], places, places[earlier])
        self._order = np.flatnonzero(self._touched)[sorted_order(places[self._touched])]
        self._x = places[self._order].T
        factors = factors * covered  # of the network
        self._own, self._follows = factors[self._order], factors[earlier[self._order]]
        rank = np.zeros(len(covered), np.int64)
        rank[self._order] = np.arange(len(self._order))
        self._earlier = rank[np.where(self._follows != 0, earlier[self._order], self._order)]
        # Rows of one kind have the same two places and factors. The kinds are in the order of the rows' own places.
        pairs = np.column_stack([self._x.T, self._x.T[self._earlier], self._own, self._follows])
        kinds, self._kinds = np.unique(pairs, axis=0, return_inverse=True)
        self._merges = len(kinds) < _MOST_KINDS * len(pairs)

    def __call__(self, observations: Observations, linear: np.ndarray) -> Rows:
        whole = observations.whiten(np.vstack([linear, observations.response]))
        columns, others = whole[:, self._order], whole[:, ~self._touched]
        root, lag = np.sqrt(observations.precision[self._order]), observations.lag[self._order] * self._follows
        x, own, earlier, rest = self._x, self._own, self._earlier, others @ others.T if others.size else None
        if self._merges:
            _, first, merged = np.unique(self._kinds.ravel() + 1j * lag, return_index=True, return_inverse=True)
            totals = np.sqrt(np.bincount(merged, root**2))
            columns = np.array([np.bincount(merged, root * each) for each in columns]) / totals
            x, own, earlier, root, lag = x[:, first], own[first], merged[earlier[first]], totals, lag[first]
            rest = whole @ whole.T - columns @ columns.T
        rows = rows_of(x, root * own, columns, rest)
        last = np.arange(len(root), len(rows.response))
        return rows._replace(
            lag=np.concatenate([root * lag, np.zeros(len(last))]), earlier=np.concatenate([earlier, last])
        )
