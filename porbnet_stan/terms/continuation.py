"""What the units beyond a smooth's region add to it. No row bears on them, so they follow the prior.

Beyond each face of the region they are taken as a Gaussian process, with the draw's amplitude and its lengthscale at
that face. The process is weighted to make up the variance that the face cuts off (eq. 9), and fades to nothing toward
the data. It is a sum of random waves (Rahimi and Recht, 2007), which follow from the draw's key. So its value at one
point does not depend on which others are asked for. All of this is on the sampler's scale.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from porbnet_stan.numerics.hashing import hashed_uniforms
from porbnet_stan.numerics.networks import Networks

_WAVES = 16
_FADES_IN_MARGIN = 1.5  # then 97% of the process is there at the face
_SHORTEST_FADE = 0.1  # in lengthscales
_STEP = 1e-3  # of the differences that give a derivative, as a share of the finest detail


class Continuation(NamedTuple):
    """One continuation for each draw."""

    untouched: np.ndarray  # the box within which it is zero, with the shape (inputs, 2)
    region: np.ndarray
    amplitudes: np.ndarray
    lengthscales: np.ndarray  # by draw, by the input and the side of a face, and by input
    keys: np.ndarray

    def __call__(self, x: np.ndarray, order: int = 0, axis: int = 0) -> np.ndarray:
        """The values, or their first or second derivative along an input, with the shape (draws, points)."""
        if not order:
            return self._at(x[None])
        step = _STEP * self.finest[:, axis, None]
        above, below = (self._at(x + side * step[..., None] * np.eye(x.shape[1])[axis]) for side in (1, -1))
        slopes = (above - below) / (2 * step) if order == 1 else (above - 2 * self._at(x[None]) + below) / step**2
        return slopes * np.any((x < self.untouched[:, 0]) | (x > self.untouched[:, 1]), axis=1)

    def paired(self, draws: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The value of each of the numbered draws at a point of its own."""
        return self.take(draws)._at(x[:, None])[:, 0]

    def take(self, draws: np.ndarray | slice) -> "Continuation":
        return Continuation(self.untouched, self.region, *(each[draws] for each in self[2:]))

    @property
    def finest(self) -> np.ndarray:
        """The width of the finest detail along each input, with the shape (draws, inputs)."""
        return np.minimum(self.lengthscales.min(axis=(1, 2)) / np.sqrt(2), self._fades.min(axis=2))

    @property
    def _fades(self) -> np.ndarray:
        """The distance over which each face's process fades in, by draw, input and side."""
        across = np.einsum("disi->dis", self.lengthscales)
        return np.maximum(np.abs(self.region - self.untouched) / _FADES_IN_MARGIN, _SHORTEST_FADE * across)

    def _at(self, x: np.ndarray) -> np.ndarray:
        """The values at x, which has the shape (draws or 1, points, inputs)."""
        total, fades = np.zeros((len(self.keys), x.shape[1])), self._fades
        left = np.ones_like(total)  # the share of the variance that earlier faces have not made up
        for face, (axis, side) in enumerate(itertools.product(range(x.shape[2]), (0, 1))):
            sign, lengthscales = 2 * side - 1, self.lengthscales[:, axis, side]
            distances = sign * (x[..., axis] - self.untouched[axis, side])
            if len(some := np.flatnonzero(np.any(distances > 0, axis=0))):
                fade = -np.expm1(-((distances[:, some] / fades[:, axis, side, None]).clip(0, 4) ** 3))
                cut = ndtr(2 * sign * (x[:, some, axis] - self.region[axis, side]) / lengthscales[:, axis, None])
                share = left[:, some] * fade**2 * cut
                total[:, some] += np.sqrt(share) * self._process(face, x[:, some] / lengthscales[:, None])
                left[:, some] -= share
        return total * self.amplitudes[:, None]

    def _process(self, face: int, x: np.ndarray) -> np.ndarray:
        """A process whose values are standard normal, and whose correlation at a distance d is exp(−d² / 2)."""
        count = _WAVES * (2 + x.shape[2])
        waves = hashed_uniforms(self.keys, face * count + np.arange(count)).reshape(len(self.keys), _WAVES, -1)
        total = np.zeros(x.shape[:2])
        for wave in waves.swapaxes(0, 1):
            phases = 2 * np.pi * wave[:, :1] + np.sum(x * ndtri(wave[:, None, 2:]), axis=2)
            total += np.sqrt(-2 * np.log(wave[:, 1:2]) / _WAVES) * np.cos(phases)
        return total


class ContinuedNetworks(NamedTuple):
    """Networks with their continuation. They have as much of the interface of `Networks` as a search needs."""

    networks: Networks
    continuation: Continuation

    @property
    def sizes(self) -> np.ndarray:
        return self.networks.sizes

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.networks(x) + self.continuation(x)

    def paired(self, networks: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self.networks.paired(networks, x) + self.continuation.paired(networks, x)

    def times(self, factor: float) -> "ContinuedNetworks":
        amplitudes = factor * self.continuation.amplitudes
        return ContinuedNetworks(self.networks.times(factor), self.continuation._replace(amplitudes=amplitudes))

    def between(self, start: int, stop: int) -> "ContinuedNetworks":
        return ContinuedNetworks(self.networks.between(start, stop), self.continuation.take(slice(start, stop)))

    def narrowest(self, box: np.ndarray) -> np.ndarray:
        return np.minimum(self.networks.narrowest(box), self.continuation.finest.min(axis=0))
