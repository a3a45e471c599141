"""A map that stretches an input around some places, and squeezes it far from them."""

from typing import NamedTuple

import numpy as np

from porbnet_stan.data.transforms import Transform

_HALVINGS = 64
_MOST_FOR_EVENNESS = 400  # distinct values, at even steps in their order


class Focus(NamedTuple):
    """A place around which an input is stretched. For times, both numbers count days."""

    center: float
    width: float

    def at(self, x: np.ndarray) -> np.ndarray:
        return np.arcsinh((x - self.center) / self.width)


class Warp(NamedTuple):
    """The map center + width · asinh((x − center) / width), which has the unit of x and a slope of one at the center.

    With several foci, each of the three parts is their mean.
    """

    foci: tuple[Focus, ...]

    @property
    def transform(self) -> Transform:
        return Transform(self._apply, self._undo, self._first, self._second, np.isfinite, "finite")

    def evening(self, x: np.ndarray) -> "Warp | None":
        """The one focus that spreads x most evenly, unless none improves on x itself."""
        best = min(self.foci, key=lambda each: unevenness(each.at(np.unique(x))))
        return Warp((best,)) if unevenness(best.at(np.unique(x))) < unevenness(np.unique(x)) else None

    @property
    def _mean(self) -> Focus:
        return Focus(*np.mean(self.foci, axis=0))

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return self._mean.center + self._mean.width * np.mean([each.at(x) for each in self.foci], axis=0)

    def _first(self, x: np.ndarray) -> np.ndarray:
        return self._mean.width * np.mean([1 / np.hypot(x - center, width) for center, width in self.foci], axis=0)

    def _second(self, x: np.ndarray) -> np.ndarray:
        return self._mean.width * np.mean([(c - x) / np.hypot(x - c, width) ** 3 for c, width in self.foci], axis=0)

    def _undo(self, warped: np.ndarray) -> np.ndarray:
        """The answer lies among those of the single foci, and bisection finds it there."""
        level = (warped - self._mean.center) / self._mean.width
        answers = [center + width * np.sinh(level) for center, width in self.foci]
        low, high = np.min(answers, axis=0), np.max(answers, axis=0)
        for _ in range(_HALVINGS * (len(self.foci) > 1)):
            below = self._apply(middle := (low + high) / 2) < warped
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return (low + high) / 2


def unevenness(x: np.ndarray) -> float:
    """The mean distance of sorted, distinct values from an even grid, as a share of their range. It is under a half."""
    ranks = np.linspace(0, len(x) - 1, min(len(x), _MOST_FOR_EVENNESS)).round().astype(int)
    return float(np.mean(np.abs((x[ranks] - x[0]) / (x[-1] - x[0]) - ranks / ranks[-1])))
