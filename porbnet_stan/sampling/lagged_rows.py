"""A smooth's rows under a serial noise. Each is a difference of an observation and its predecessor, so none merge."""

import numpy as np

from porbnet_stan.sampling.rows import Observations, Rows, rows_of, sorted_order


class Lagger:
    """Makes rows from observations whose places and predecessors stay fixed.

    The smooth touches the observations that it covers, and those that follow one. A few last rows stand for the rest.
    """

    def __init__(self, places: np.ndarray, covered: np.ndarray, earlier: np.ndarray) -> None:
        self._touched = covered | covered[earlier]
        places = np.where(covered[:, None], places, places[earlier])
        self._order = np.flatnonzero(self._touched)[sorted_order(places[self._touched])]
        self._x = places[self._order].T
        self._own, self._follows = covered[self._order], covered[earlier[self._order]]
        rank = np.zeros(len(covered), np.int64)
        rank[self._order] = np.arange(len(self._order))
        self._earlier = rank[np.where(self._follows, earlier[self._order], self._order)]

    def __call__(self, observations: Observations, linear: np.ndarray) -> Rows:
        columns = observations.whiten(np.vstack([linear, observations.response]))
        root, others = np.sqrt(observations.precision[self._order]), columns[:, ~self._touched]
        rows = rows_of(self._x, root * self._own, columns[:, self._order], others @ others.T if others.size else None)
        last = np.arange(len(root), len(rows.response))
        lag = np.concatenate([root * observations.lag[self._order] * self._follows, np.zeros(len(last))])
        return rows._replace(lag=lag, earlier=np.concatenate([self._earlier, last]))
