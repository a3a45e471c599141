"""Centers that are spread evenly under an intensity, in place of at random.

Given λ, f has the covariance σ_w² ∫ λ(c) φ(x; c) φ(x′; c) dc. A lattice is a quadrature rule for that integral, so
units at its centers, whose weights have the variances σ_w² λ(c) × volume, give f the same covariance.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from porbnet_stan.numerics.grid import Grid


class _Fineness(NamedTuple):
    """How closely centers are spread. With more inputs, the same accuracy would cost far more of them."""

    least: float  # centers for each unit of scaled length, where the units are very wide
    margin: float  # in nats: how far below the noise the waves lie that are too short for the lattice
    per_change: float  # further centers, where the widths change by a factor of e


_FINENESS = {1: _Fineness(5.0, 7.0, 1.5), 2: _Fineness(3.0, 5.0, 1.0), 3: _Fineness(2.0, 3.5, 0.5)}


class Lattice(NamedTuple):
    """Centers, and the density along each input for which they were spread."""

    centers: np.ndarray  # (units, inputs)
    volumes: np.ndarray
    density: np.ndarray  # (nodes, inputs)

    def strain(self, density: np.ndarray) -> float:
        """The greatest factor by which the lattice is too coarse for a density. Being far too fine counts too."""
        ratios = density / self.density
        return float(max(ratios.max(), 0.8 / ratios.mean()))


def density_for(grid: Grid, inverse_widths: np.ndarray, signal_to_noise: float) -> np.ndarray:
    """The centers per unit of length that units need, given their inverse widths at a grid's nodes along each input.

    A unit's power at ω radians per width is exp(−ω²) times its ratio of variances, and centers h widths apart hold the
    waves up to ω = π / h.
    """
    least, margin, per_change = _FINENESS[len(grid.shape)]
    density = np.hypot(math.sqrt(math.log1p(signal_to_noise) + margin) / math.pi * inverse_widths, least)
    logs, spacings = np.log(inverse_widths[:, 0]).reshape(grid.shape), (grid.high - grid.low) / (grid.shape - 1)
    for axis, spacing in enumerate(spacings):
        changes = np.abs(np.diff(logs, axis=axis, prepend=logs.take([0], axis)))
        # The widths change little at the very top of a peak, which needs centers as much as its sides do.
        density[:, axis] += per_change / spacing * uniform_filter1d(changes, 4, axis, origin=-1).ravel()
    return density


def spread_centers(grid: Grid, density: np.ndarray) -> Lattice:
    """The lattice over a grid's region, from the density along each input at its nodes."""
    centers, volumes = _spread(grid.region, density.reshape(*grid.shape, -1))
    return Lattice(centers, volumes, density)


def _spread(region: np.ndarray, density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut the region into slabs along its first input, each thin enough for its densest place, and fill each slab."""
    (low, high), profile = region[0], density[..., 0].reshape(len(density), -1).max(axis=1)
    spacing = (high - low) / (len(profile) - 1)
    masses = np.concatenate(([0.0], np.cumsum(profile[1:] + profile[:-1]) * (spacing / 2)))
    count = math.ceil(masses[-1])
    targets = (np.arange(count) + 0.5) * (masses[-1] / count)
    cells = np.searchsorted(masses, targets) - 1
    # The profile is linear within a cell, so its square is linear in the mass.
    first, excess = profile[cells], targets - masses[cells]
    there = np.sqrt(first**2 + 2 * excess * (profile[cells + 1] - first) / spacing)
    parts = 2 * excess / (first + there) / spacing
    places, widths = low + spacing * (cells + parts), masses[-1] / count / there
    if len(region) == 1:
        return places[:, None], widths
    rest = density[..., 1:]
    slabs = [_spread(region[1:], (1 - p) * rest[c] + p * rest[c + 1]) for c, p in zip(cells, parts, strict=True)]
    sizes, (centers, volumes) = [len(own) for _, own in slabs], map(np.concatenate, zip(*slabs, strict=True))
    return np.column_stack([places.repeat(sizes), centers]), volumes * widths.repeat(sizes)
