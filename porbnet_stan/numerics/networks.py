"""One network, and many at once with their exact derivatives and integrals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.numerics.units import FLAT, REACH, Units, evaluate_networks, fill_unit, unit_values


class Network(NamedTuple):
    """A bias plus a sum of units."""

    centers: np.ndarray  # (units, inputs)
    inverse_widths: np.ndarray  # (units, inputs)
    weights: np.ndarray
    bias: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Evaluate f at points of shape (points, inputs), the plain way."""
        squares = np.sum(((x[:, None] - self.centers) * self.inverse_widths) ** 2, axis=2)
        return self.bias + np.exp(-0.5 * squares) @ self.weights

    def at_sorted(self, x: np.ndarray) -> np.ndarray:
        """Evaluate f at points as `evaluate_networks` takes them."""
        sizes = np.array([len(self.weights)])
        units = Units(sizes=sizes, centers=self.centers, inverse_widths=self.inverse_widths, weights=self.weights)
        return evaluate_networks(x, units, np.array([self.bias]))[0]

    def unrolled(self) -> "Network":
        """Turn a network on a circle of length one into a plain one that has the same values between 0 and 1."""
        owners, centers, constants = _copies(self.centers, self.inverse_widths)
        return Network(centers, self.inverse_widths[owners], self.weights[owners], self.bias + constants @ self.weights)

    def columns(self, x: np.ndarray, periodic: bool) -> np.ndarray:
        """Evaluate each unit without its weight, with the shape (points, units), at points in any order."""
        if not periodic:
            return unit_values(x, np.ascontiguousarray(self.centers.T), np.ascontiguousarray(self.inverse_widths.T))
        owners, centers, constants = _copies(self.centers, self.inverse_widths)
        copies = Network(centers, self.inverse_widths[owners], self.weights[owners], 0.0).columns(x, periodic=False)
        return constants + copies @ (owners[:, None] == np.arange(len(constants)))


class Networks(NamedTuple):
    """Many networks, each of which may have a line added. Their units lie end to end.

    Points have the shape (points, inputs), and may be in any order.
    """

    sizes: np.ndarray
    centers: np.ndarray  # (units, inputs)
    inverse_widths: np.ndarray  # (units, inputs)
    weights: np.ndarray
    bias: np.ndarray
    slopes: np.ndarray | None = None  # (networks, inputs)

    @classmethod
    def of_one_size(
        cls, centers: ArrayLike, inverse_widths: ArrayLike, weights: np.ndarray, bias: np.ndarray
    ) -> "Networks":
        """Make networks of one input, from weights of shape (networks, units), to which the other two broadcast."""
        at, scales = (np.broadcast_to(each, weights.shape).flatten()[:, None] for each in (centers, inverse_widths))
        return cls(np.full(*weights.shape), at, scales, weights.flatten(), np.array(bias))

    @classmethod
    def collect(cls, networks: Sequence[Network]) -> "Networks":
        centers, inverse_widths, weights, bias = zip(*networks, strict=True)
        sizes = np.array([len(each) for each in weights])
        return cls(
            sizes, np.concatenate(centers), np.concatenate(inverse_widths), np.concatenate(weights), np.array(bias)
        )

    def __call__(self, x: np.ndarray, derivative: int = 0, axis: int = 0) -> np.ndarray:
        """Evaluate f, or its first or second derivative along an input, of shape (networks, points)."""
        order = np.argsort(x[:, 0], kind="stable")
        ordered = np.ascontiguousarray(x[order].T)
        f = (
            _differentiate(ordered, self.units, derivative, axis)
            if derivative
            else evaluate_networks(ordered, self.units, self.bias)
        )
        if self.slopes is not None and derivative < 2:
            f += self.slopes[:, axis, None] if derivative else self.slopes @ ordered
        return f if np.all(np.diff(order) == 1) else np.take(f, np.argsort(order), axis=1)

    def plus_line(self, level: np.ndarray, slopes: np.ndarray | None) -> "Networks":
        """Add a constant and any slopes to each network, which has no line yet."""
        return self._replace(bias=self.bias + level, slopes=slopes)

    def unrolled(self) -> "Networks":
        """Turn networks on a circle of length one into plain ones that have the same values between 0 and 1."""
        owners, centers, constants = _copies(self.centers, self.inverse_widths)
        networks, count = self.owners, len(self.sizes)
        bias = self.bias + np.bincount(networks, constants * self.weights, count)
        sizes = np.bincount(networks[owners], minlength=count)
        return Networks(sizes, centers, self.inverse_widths[owners], self.weights[owners], bias)

    def times(self, factor: float) -> "Networks":
        """Multiply each network by a number."""
        slopes = None if self.slopes is None else factor * self.slopes
        return self._replace(weights=factor * self.weights, bias=factor * self.bias, slopes=slopes)

    def between(self, start: int, stop: int) -> "Networks":
        """Take a view of a run of consecutive networks."""
        own, units = slice(start, stop), slice(self.sizes[:start].sum(), self.sizes[:stop].sum())
        centers, inverse_widths, weights = (each[units] for each in self[1:4])
        slopes = None if self.slopes is None else self.slopes[own]
        return Networks(self.sizes[own], centers, inverse_widths, weights, self.bias[own], slopes)

    @property
    def units(self) -> Units:
        """The compiled functions take the networks' units in this form."""
        return Units(sizes=self.sizes, centers=self.centers, inverse_widths=self.inverse_widths, weights=self.weights)

    @property
    def owners(self) -> np.ndarray:
        """This is the number of the network to which each unit belongs."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def paired(self, networks: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Evaluate each of the numbered networks at a point of its own."""
        f = _paired(networks, np.ascontiguousarray(x), self.units, self.bias)
        return f if self.slopes is None else f + np.sum(self.slopes[networks] * x, axis=1)

    def integral(self, box: np.ndarray) -> np.ndarray:
        """Integrate each network over a box of shape (inputs, 2)."""
        low, high = ((ends - self.centers) * self.inverse_widths for ends in box.T)
        masses = np.prod(math.sqrt(2 * math.pi) / self.inverse_widths * (ndtr(high) - ndtr(low)), axis=1)
        in_middle = self.bias if self.slopes is None else self.bias + self.slopes @ box.mean(axis=1)
        return np.bincount(self.owners, self.weights * masses, len(self.sizes)) + in_middle * np.ptp(box, axis=1).prod()

    def narrowest(self, box: np.ndarray) -> np.ndarray:
        """Find the least width 1/s along each input of the units that reach into a box. It is at most the box's own."""
        gaps = (self.centers - self.centers.clip(*box.T)) * self.inverse_widths
        near = self.inverse_widths[np.sum(gaps**2, axis=1) < REACH**2]
        return 1 / np.vstack([near, 1 / np.ptp(box, axis=1)]).max(axis=0)


def _copies(centers: np.ndarray, inverse_widths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List the copies of units on a circle that reach the interval from 0 to 1, by unit number and center.

    A unit whose copies add up to a constant has none. The third result is that constant, and zero for other units.
    """
    at, flat, reach = centers[:, 0], inverse_widths[:, 0] < FLAT, REACH / inverse_widths[:, 0]
    first = np.ceil(-reach - at)
    counts = np.where(flat, 0, np.floor(1 + reach - at) - first + 1).astype(int)
    owners = np.repeat(np.arange(len(at)), counts)
    shifts = first[owners] + np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    return owners, centers[owners] + shifts[:, None], flat * math.sqrt(2 * math.pi) / inverse_widths[:, 0]


@compiled
def _differentiate(x: np.ndarray, units: Units, order: int, axis: int) -> np.ndarray:
    """With z = s (x − c) along the axis, a unit's derivatives are −s z and s² (z² − 1) times its value."""
    sizes, centers, inverse_widths, weights = units
    f, unit = np.zeros((len(sizes), x.shape[1])), np.empty(x.shape[1])
    first = 0
    for n in range(len(sizes)):
        for k in range(first, first + sizes[n]):
            start, stop = fill_unit(unit, x, centers[k], 1.0, inverse_widths[k], REACH)
            s = inverse_widths[k, axis]
            for i in range(start, stop):
                z = s * (x[axis, i] - centers[k, axis])
                f[n, i] += weights[k] * unit[i] * (-s * z if order == 1 else s * s * (z * z - 1))
        first += sizes[n]
    return f


@compiled
def _paired(networks: np.ndarray, x: np.ndarray, units: Units, bias: np.ndarray) -> np.ndarray:
    sizes, centers, inverse_widths, weights = units
    f, ends = np.empty(len(networks)), sizes.cumsum()
    for i, n in enumerate(networks):
        f[i] = bias[n]
        for k in range(ends[n] - sizes[n], ends[n]):
            square = 0.0
            for axis in range(x.shape[1]):
                square += ((x[i, axis] - centers[k, axis]) * inverse_widths[k, axis]) ** 2
            if square < REACH**2:
                f[i] += weights[k] * math.exp(-0.5 * square)
    return f
