"""A smooth's rows under a serial noise. Each is a difference of an observation and its predecessor.

Those that share both places, as many do for a season of evenly spaced rows, merge into two. One is enough if they
also share the lag, as they do under a constant noise.
"""

import numpy as np

from porbnet_stan.sampling.rows import Observations, Rows, rows_of, sorted_order

_MOST_KINDS = 0.7  # as a share of the rows, beyond which merging costs more than it saves
_NEGLIGIBLE = 1e-7  # a second row that is this small beside the first holds only rounding error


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
        # Rows of one kind have the same two places. The kinds are in the order of the rows' own places.
        pairs = np.column_stack([self._x.T, self._x.T[self._earlier]])
        _, self._firsts, kinds = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
        self._kinds, self._merges = kinds.ravel(), len(self._firsts) < _MOST_KINDS * len(pairs)

    def __call__(self, observations: Observations, linear: np.ndarray) -> Rows:
        whole = observations.whiten(np.vstack([linear, observations.response]))
        columns, others = whole[:, self._order], whole[:, ~self._touched]
        root, lag = np.sqrt(observations.precision[self._order]), observations.lag[self._order] * self._follows
        x, own, earlier, rest = self._x, self._own, self._earlier, others @ others.T if others.size else None
        own, lag = root * own, root * lag
        if self._merges:
            x, own, lag, earlier, columns = self._merge(own, lag, columns)
            rest = whole @ whole.T - columns @ columns.T
        rows = rows_of(x, own, columns, rest)
        last = np.arange(len(own), len(rows.response))
        return rows._replace(lag=np.concatenate([lag, np.zeros(len(last))]), earlier=np.concatenate([earlier, last]))

    def _merge(self, own: np.ndarray, lag: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        """Project each kind's rows on the factors of its earlier place, and on what those leave of its own place's.

        Returns the places, both factors, the earlier rows and the columns.
        """
        kinds, first = self._kinds, self._firsts
        along_lag, merged_lag = _normalise(lag, kinds)
        merged_own = np.bincount(kinds, own * along_lag)
        along_rest, merged_rest = _normalise(own - merged_own[kinds] * along_lag, kinds)
        kept = np.column_stack([np.full(len(first), True), merged_rest > _NEGLIGIBLE * np.abs(merged_own)])
        owners = np.nonzero(kept)[0]
        starts = np.searchsorted(owners, np.arange(len(first)))

        def pair(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            return np.column_stack([one, other])[kept]

        projected = [pair(np.bincount(kinds, along_lag * c), np.bincount(kinds, along_rest * c)) for c in columns]
        earlier = pair(starts[kinds[self._earlier[first]]], starts)
        factors = pair(merged_own, merged_rest), pair(merged_lag, 0 * merged_lag)
        return self._x[:, first[owners]], *factors, earlier, np.array(projected)


def _normalise(values: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scale each kind's values to unit length, unless they are all zero. Returns them, and the lengths."""
    lengths = np.sqrt(np.bincount(kinds, values**2))
    return values / np.where(lengths > 0, lengths, 1)[kinds], lengths
