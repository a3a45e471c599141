"""The family of ordered categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit

from porbnet_stan.data.columns import Arrays, Column, Levels
from porbnet_stan.data.containers import plain_values
from porbnet_stan.data.ratings import check_levels, read_ratings, scores_of
from porbnet_stan.families.base import Family, Spread
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.families.links import Link, Partial
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Values
from porbnet_stan.parameters.settings import Setting, check_setting, or_default, rescale
from porbnet_stan.priors import Gamma

_USUAL_SPAN = 8.0  # on the scale of f, which the default prior shares among the categories
_LEAST_SD = 2.0  # of f; the categories' shares do not show how much of their spread the terms explain


@dataclass(frozen=True, kw_only=True)
class Ordinal(Family):
    """y is one of some ordered categories, with P(y ≤ j) = sigmoid(cutpoint_j − f). The first cutpoint is 0.

    `Fit.predict_probabilities` gives each category's probability. Other predictions count a category as its own whole
    number if it is one, and else as its position from 0. The scale of the response is the mean of that score.

    Parameters
    ----------
    gap : float or prior, optional
        The distance between neighbouring cutpoints. A prior holds for each gap on its own. For K categories the
        default is ``priors.Gamma(shape=1, rate=K / 8)``.
    categories : sequence, optional
        From the lowest to the highest. By default they are those of a y that is an ordered categorical, or the whole
        numbers from the least y to the greatest.
    """

    gap: Setting | None = None
    categories: Sequence[str | float] | None = None
    flag = "ordinal"
    link = Partial(Link())
    discrete, coupled, picture = True, True, "probabilities"

    def __post_init__(self) -> None:
        check_setting("gap", self.gap)
        if self.categories is not None:
            if not pd.api.types.is_list_like(self.categories, allow_sets=False):
                raise TypeError(f"categories must be a list, from the lowest to the highest, not {self.categories!r}.")
            levels = tuple(plain_values(pd.Index(list(self.categories))))
            object.__setattr__(self, "categories", check_levels(levels, "categories="))

    @property
    def takes_words(self) -> bool:
        return True

    def read_response(self, source: object, data: object, levels: Levels | None) -> Column:
        return read_ratings(source, data, self._levels or levels)

    def for_response(self, y: Column | None) -> Self:
        if not (levels := self._levels or (y.levels if y else None)):
            raise ValueError("Without y, the prior of Ordinal needs its categories=.")
        usual = Gamma(shape=1.0, rate=len(levels) / _USUAL_SPAN)
        return replace(self, gap=or_default(self.gap, usual), categories=levels)

    def spread(self, y: np.ndarray, known: Arrays) -> Spread:
        """A row's estimate is the log odds of its category's middle rank, measured from the first cutpoint."""
        codes = np.searchsorted(self._scores, y)
        counts = np.bincount(codes, minlength=len(self._levels)) + 0.5
        shares = counts / counts.sum()
        level = -float(logit(shares[0]))
        return Spread(level + logit(shares.cumsum() - shares / 2)[codes], level, _LEAST_SD)

    def hyperparameters(self, y_unit: float) -> list[Hyperparameter]:
        return [Hyperparameter(name, rescale(self.gap, 1), in_stan=False) for name in self._gaps]

    def report(self, learned: Arrays) -> Arrays:
        names = (f"cutpoint[{below}|{above}]" for below, above in pairwise(self._levels[1:]))
        return dict(zip(names, np.cumsum([*learned.values()], axis=0), strict=False))

    def drift(self, values: Values, y: np.ndarray) -> float:
        """The data fix f beside the cutpoints that lie among the rows, and the first may lie far below those."""
        counts = np.bincount(np.searchsorted(self._scores, y), minlength=len(self._levels))
        beside = counts[:-1] + counts[1:]
        return float(beside @ self._edges(values)[1:-1] / beside.sum())

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return Ratings(f, self._edges(values), self._scores)

    def _edges(self, values: Values) -> np.ndarray:
        """The cutpoints between −∞ and ∞, in the last dimension."""
        gaps = np.array([values[name] for name in self._gaps])
        gaps = gaps[..., 0].T if gaps.ndim > 1 else gaps  # draws come as columns
        edges = np.zeros((*gaps.shape[:-1], len(self._gaps) + 3))
        edges[..., 0], edges[..., 2:-1], edges[..., -1] = -np.inf, gaps.cumsum(axis=-1), np.inf
        return edges

    @property
    def _levels(self) -> Levels:
        return tuple(self.categories or ())

    @cached_property
    def _scores(self) -> np.ndarray:
        return scores_of(self._levels)

    @cached_property
    def _gaps(self) -> list[str]:
        return [f"gap_{number}" for number in range(1, len(self._levels) - 1)]


@dataclass(frozen=True, eq=False)
class Ratings(Distribution):
    f: np.ndarray
    edges: np.ndarray  # of the categories on the scale of f, with the shape (edges,) or (draws, edges)
    scores: np.ndarray  # the value of y for each category
    discrete = True

    def __getitem__(self, index: Any) -> Self:
        edges = np.broadcast_to(self.edges, (len(self.f), len(self.scores) + 1))
        return replace(self, f=self.f[index], edges=edges[index[0] if isinstance(index, tuple) else index])

    @property
    def extent(self) -> tuple[int, ...]:
        return self.f.shape

    @property
    def least(self) -> float:
        return float(self.scores[0])

    def log_density(self, y: np.ndarray) -> np.ndarray:
        """The difference of two sigmoids is written as a product, which loses no digits in either tail."""
        codes, widths = np.searchsorted(self.scores, y), np.log(-np.expm1(-np.diff(self.edges)))
        lower, upper = self.edges[..., codes], self.edges[..., codes + 1]
        return log_expit(self.f - lower) + log_expit(upper - self.f) + widths[..., codes]

    def derivatives(self, y: np.ndarray) -> Derivatives:
        codes = np.searchsorted(self.scores, y)
        below, above = expit(self.edges[..., codes] - self.f), expit(self.f - self.edges[..., codes + 1])
        return Derivatives.of(below - above, below * (1 - below) + above * (1 - above))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return expit(self.edges[..., np.searchsorted(self.scores, y, "right")] - self.f)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean, square, rises = np.zeros(self.extent), np.zeros(self.extent), self.scores - self.least
        for code in range(1, len(rises)):
            reached = expit(self.f - self.edges[..., code, None])
            mean += reached * (rises[code] - rises[code - 1])
            square += reached * (rises[code] ** 2 - rises[code - 1] ** 2)
        return self.least + mean, (square - mean**2).clip(0)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        latent = rng.logistic(self.f)
        return self.scores[sum(latent > self.edges[..., code, None] for code in range(1, len(self.scores)))]
