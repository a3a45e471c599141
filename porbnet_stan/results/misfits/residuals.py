"""Randomised quantile residuals (Dunn and Smyth, 1996), on which the checks stand.

If the model is right, the residuals under any one draw of the posterior are independent standard normals, however
closely f follows the data (Johnson, 2007). A check takes the median of its statistic over the draws.
"""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from porbnet_stan.families.correlation import predecessors
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.misfits.finding import Picture

LABEL = "quantile residual"
_MOST_ROWS, _MOST_VALUES = 100_000, 300_000
_DRAWS = 3, 21  # the fewest and the most
_CLIP = 3.0


class Residuals:
    """Some draws' residuals, at all rows of a fit or a sample. `standard` has the shape (draws, rows)."""

    def __init__(self, fit: Ensemble) -> None:
        rng = np.random.default_rng(0)
        # The rows are shuffled, so that a stable sort leaves no order among ties.
        self.rows = rng.permutation(fit.bound.informative_rows)[:_MOST_ROWS]
        self.fit, self.count = fit.thinned(int(np.clip(_MOST_VALUES // len(self.rows), *_DRAWS))), len(self.rows)
        self.points, self.y = fit.design.rows[self.rows], fit.design.response.values[self.rows]
        self.x = self.points.x
        self.distribution = self.fit.independent(self.points)
        if fit.family.correlation:
            self.standard = self._innovations()
        else:
            low, high = fit.family.levels(self.distribution, self.y, self.points.known)
            self.standard = ndtri((low + rng.random(self.count) * (high - low)).clip(1e-16, 1 - 1e-16))

    @cached_property
    def mean(self) -> np.ndarray:
        """Each row's mean residual, whose variance is at most one."""
        return self.standard.mean(axis=0)

    @cached_property
    def tamed(self) -> np.ndarray:
        """The residuals with a mean of zero and an sd of one, after outliers have been pulled in."""
        scale = np.maximum(np.median(np.abs(self.standard), axis=1, keepdims=True) / ndtri(0.75), 1)
        clipped = (self.standard / scale).clip(-_CLIP, _CLIP)
        return (clipped - clipped.mean(axis=1, keepdims=True)) / (clipped.std(axis=1, keepdims=True) + 1e-12)

    def against(
        self, x: np.ndarray, label: str, position: int | None = None, rows: np.ndarray | slice = slice(None)
    ) -> Picture:
        """A picture of some rows' residuals, given x at those rows."""
        return Picture(x, self.mean[rows], label, LABEL, 2.0, position).thinned()

    def by_mean(self) -> Picture:
        """A picture of the residuals against the fitted mean of y."""
        return self.against(self.distribution.moments()[0].mean(axis=0), "fitted mean")

    def name(self, row: int) -> object:
        """The label that the user's table has for one of these rows."""
        index = self.fit.design.response.index
        return self.rows[row] if index is None else index[self.rows[row]]

    def _innovations(self) -> np.ndarray:
        """Under a correlated noise, each row's residual given the row before it."""
        design = self.fit.design
        earlier, gaps = (each[self.rows] for each in predecessors(design.known))
        before, own = self.fit.normal(design.rows[earlier]), self.fit.normal(self.points)
        decay = gaps / self.fit.draws.family["noise_timescale"][:, None]
        carried = np.exp(-decay) * (design.response.values[earlier] - before.f) / before.sd
        return ((self.y - own.f) / own.sd - carried) / np.sqrt(-np.expm1(-2 * decay))
