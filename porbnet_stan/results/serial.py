"""New observations under a noise that is correlated in time.

The noise is Markov, so all that a series says of it at one time is said by the nearest residuals on either side. A row
at the very time of a training row is given the others, which makes its density that of leave-one-out.
"""

from collections.abc import Callable

import numpy as np

from porbnet_stan.data.design import Design, Points
from porbnet_stan.families.correlation import TIME_KINDS, series_and_times
from porbnet_stan.families.gaussian import NormalNoise

Independent = Callable[[Points], NormalNoise]  # the distribution of y at some points, with its correlation left out


class Series:
    """The training rows in the order of their series and times. A prior's draws know none of their residuals."""

    def __init__(self, design: Design, fitted: bool) -> None:
        keys = series_and_times(design.known)
        self._design, self._order = design, np.argsort(keys)[: len(keys) * fitted]
        self._keys = keys[self._order]

    def conditional(self, independent: Independent, timescale: np.ndarray, points: Points) -> NormalNoise:
        """The distribution of y at each draw and point, given the training residuals."""
        noise, (before, after) = independent(points), self._neighbours(independent, points)
        mean, sd = _bridge(*before, *after, timescale[:, None])
        return NormalNoise(noise.f + noise.sd * mean, noise.sd * sd)

    def sample(
        self, independent: Independent, timescale: np.ndarray, points: Points, rng: np.random.Generator
    ) -> np.ndarray:
        """Whole paths of y, in which each row is drawn given the training residuals and the new row before it."""
        noise, ((left, left_gaps), (right, right_gaps)) = independent(points), self._neighbours(independent, points)
        keys, values, last = series_and_times(points.known), rng.standard_normal(noise.f.shape), None
        for row in np.argsort(keys):
            before = left[:, row], left_gaps[row]
            if last is not None and (step := keys[row] - keys[last]).real == 0 and step.imag <= left_gaps[row]:
                before = values[:, last], step.imag
            mean, sd = _bridge(*before, right[:, row], right_gaps[row], timescale)
            values[:, row], last = mean + sd * values[:, row], row
        return noise.f + noise.sd * values

    def _neighbours(self, independent: Independent, points: Points) -> list[tuple[np.ndarray, np.ndarray]]:
        """The standard residuals of the nearest rows before and after, and the gaps, which are infinite for none."""
        own, fitted = (TIME_KINDS[int(known["time_kind"][0])] for known in (points.known, self._design.known))
        if own != fitted:
            raise TypeError(f"The noise's time must hold {fitted}, as it did in the fit, not {own}.")
        keys = series_and_times(points.known)
        if not len(self._keys):
            return [(np.zeros((1, len(keys))), np.full(len(keys), np.inf))] * 2
        sides = []
        for places in (np.searchsorted(self._keys, keys) - 1, np.searchsorted(self._keys, keys, "right")):
            inside = places.clip(0, len(self._keys) - 1)
            rows, steps = self._order[inside], keys - self._keys[inside]
            noise = independent(self._design.rows[rows])
            gaps = np.where((inside == places) & (steps.real == 0), np.abs(steps.imag), np.inf)
            sides.append(((self._design.response.values[rows] - noise.f) / noise.sd, gaps))
        return sides


def _bridge(
    before: np.ndarray, since: np.ndarray, after: np.ndarray, until: np.ndarray, timescale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sd of a standard noise, given its values some time before and some time after."""
    first, second, both = (-np.expm1(-2 * gap / timescale) for gap in (since, until, since + until))
    mean = np.exp(-since / timescale) * second * before + np.exp(-until / timescale) * first * after
    return mean / both, np.sqrt(first * second / both)
