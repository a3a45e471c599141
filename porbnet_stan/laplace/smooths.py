"""A smooth as a part: units on a lattice, whose widths and weights' sds follow its intensity."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from porbnet_stan.laplace.coordinates import Coordinates, jacobian
from porbnet_stan.laplace.lattice import Lattice, density_for, spread_centers
from porbnet_stan.laplace.likelihood import scale_rows
from porbnet_stan.laplace.nodes import merge_rows
from porbnet_stan.laplace.parts import Basis, Part, Sensitivity, Setting, Uncertainty
from porbnet_stan.laplace.process import Process
from porbnet_stan.laplace.units import Units
from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.numerics.grid import interpolate, interpolate_rows, nodes_of
from porbnet_stan.numerics.units import REACH, lengthscale_for
from porbnet_stan.parameters.geometry import aspect_of
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.terms.fields import CoxField
from porbnet_stan.terms.formula_smooth import FormulaSmooth
from porbnet_stan.terms.smooth import BoundSmooth

_MOST_STRAIN = 1.8  # beyond which a lattice is laid out anew
_COORDINATES_OF_G = 6, 16  # the fewest and the most; a mode in more of them fits single rows
_BEYOND_DATA = 0.1  # the weight of g's variance outside the data, in the choice of those coordinates
_IDLE = REACH - 1  # widths from the data, beyond which a unit's weight is left to its prior


class SmoothPart(Part):
    """The units of one smooth. Its line, if it has one, is among the `Coefficients`."""

    def __init__(self, term: FormulaSmooth, rows: np.ndarray) -> None:
        smooth, covered = term.units, term.covers(rows)
        assert smooth.pilot is not None
        self.smooth, self._pilot, x = smooth, smooth.pilot, smooth.scaled(term.own(rows[covered]))
        self.points, self.design = merge_rows(x, covered, smooth.shortest_lengthscale)
        # These give the profile's mean over its rows, from the nodes and from the line's coefficients.
        shares = covered / max(covered.sum(), 1)
        self.averages = shares @ self.design, shares @ term.lines(rows)
        self._squares = covered * term.factors(rows) ** 2
        if term.multiplier:
            self.design = scale_rows(self.design, term.factors(rows))
        grid, whole = smooth.grid, smooth.periodic or not len(x)  # a fold can lack a level
        self.box = (grid.low, grid.high) if whole else (x.min(axis=0), x.max(axis=0))
        nodes, margin = nodes_of(grid), (grid.high - grid.low) / (grid.shape - 1)
        inside = np.all((nodes >= self.box[0] - margin) & (nodes <= self.box[1] + margin), axis=1)
        self.over_data = inside * grid.weights
        self.coordinates = Coordinates(smooth.hyperparameters, self._process())

    def basis(self, setting: Setting) -> "SmoothBasis":
        return SmoothBasis(self, setting)

    def information(self, weights: np.ndarray) -> float:
        return float(weights @ self._squares)

    def start(self) -> np.ndarray:
        """A stationary smooth with the pilot's lengthscales."""
        return self.coordinates.start(self.smooth.pilot_values())

    def features(self) -> np.ndarray:
        """The scalars, with g's average over the data in place of its mean."""
        features, names = super().features(), [each.name for each in self.coordinates.scalars]
        if (process := self.coordinates.process) and "gp_mean" in names:
            average = self.over_data @ process.effects / self.over_data.sum()
            features[names.index("gp_mean"), self.coordinates.of_process] = average
        return features[::-1]

    def field(self, free: np.ndarray, remainder: np.ndarray | None) -> tuple[Values, np.ndarray]:
        """The hyperparameters, and g at the nodes of its grid. Leading dimensions of the coordinates carry over."""
        values = self.coordinates.values(free)
        if (process := self.coordinates.process) is None:
            return values, np.empty((*free.shape[:-1], 0))
        g = values["gp_mean"][..., None] + free[..., self.coordinates.of_process] @ process.effects.T
        return values, g if remainder is None else g + process.functions @ remainder

    def density(self, values: Values, intensity: np.ndarray, information: float) -> tuple[np.ndarray, float]:
        """The density of centers along each input, and the factor by which the limit on units has thinned it."""
        smooth = self.smooth
        signal = values[smooth.amplitude] ** 2 * information / (1 + intensity @ self.over_data)
        density = density_for(smooth.grid, _inverse_widths(smooth, values, intensity), signal)
        excess = density.prod(axis=1) @ self.over_data / DIMENSIONS[smooth.inputs].most_units
        thinning = max(excess, 1) ** (1 / smooth.inputs)
        return density / thinning, thinning

    def _process(self) -> Process | None:
        if not isinstance(field := self.smooth.field, CoxField):
            return None
        weights, functions = np.maximum(self.over_data, _BEYOND_DATA * field.grid.weights), field.basis.functions
        scales = Hyperparameters(self.smooth.hyperparameters[name] for name in ("gp_sd", "gp_lengthscale"))
        # Each lengthscale that fits into the data gives about one measurement of g.
        size = np.clip(4 + math.ceil(1 / self._pilot.prod()), *_COORDINATES_OF_G)
        return Process(functions, field.sds, scales, functions.T @ (weights[:, None] * functions), int(size))


class Lengthscales(NamedTuple):
    """The local lengthscales of a curve among the data, as shares of the range of its input."""

    typical: float  # their harmonic mean
    shortest: float


class SmoothBasis(Basis):
    """Each unit that reaches the data, times the prior sd of its weight."""

    def __init__(self, part: SmoothPart, setting: Setting) -> None:
        self._part, self._setting, smooth = part, setting._replace(earlier=None), part.smooth
        self.values, self.g = part.field(setting.free, setting.remainder)
        at_nodes = smooth.field.intensity(self.values, self.g)
        (density, self.thinning), earlier = part.density(self.values, at_nodes, setting.information), setting.earlier
        kept = earlier if isinstance(earlier, SmoothBasis) and earlier.lattice.strain(density) < _MOST_STRAIN else None
        self.lattice: Lattice = kept.lattice if kept else spread_centers(smooth.grid, density)
        self.strain, centers = self.lattice.strain(density), self.lattice.centers

        self._intensity = interpolate(at_nodes, smooth.grid, centers)
        inverse_widths = _inverse_widths(smooth, self.values, self._intensity)
        sds = self._height(self.values) * np.sqrt(self._intensity * self.lattice.volumes)
        self.units = Units(centers, inverse_widths, sds, smooth.periodic)
        gaps = (centers - centers.clip(*part.box)) * inverse_widths
        self.active: np.ndarray = kept.active if kept else np.sum(gaps**2, axis=1) < _IDLE**2
        self._active_units = Units(centers[self.active], inverse_widths[self.active], sds[self.active], smooth.periodic)
        self.matrix = self._active_units.at(part.points)

    def sensitivity(self, latent: np.ndarray, score: np.ndarray, uncertainty: Uncertainty) -> Sensitivity:
        of_intensity, of_heights, of_widths = self._slopes
        projected, explained = score @ self.matrix, 1 - uncertainty.variances(1).ravel()
        values, projection = self.matrix @ (latent[:, None] * of_heights), projected[:, None] * of_heights
        log_determinant, pull = explained @ of_heights, uncertainty.pull()
        gains = (latent * projected - explained) / 2  # of the log evidence, in each unit's log intensity
        for axis, slopes in enumerate(of_widths):
            narrowed = self._active_units.at(self._part.points, narrowed=axis)
            projected, explained = score @ narrowed, (narrowed * pull).sum(axis=0)
            values += narrowed @ (latent[:, None] * slopes)
            projection += projected[:, None] * slopes
            log_determinant += explained @ slopes
            gains += (latent * projected - explained) / len(of_widths)
        # Where the data say little, the evidence is like exp(±g), whose curvature is about as large as its slope.
        bends = np.abs(gains) / 2
        if self.g.size:
            bends /= expit(-interpolate(self.g, self._part.smooth.grid, self._active_units.centers)).clip(0.02)
        return Sensitivity(values, projection, log_determinant, of_intensity.T @ (bends[:, None] * of_intensity))

    def lengthscales(self) -> Lengthscales:
        """Sum up the local lengthscale of a lone input, among the data."""
        smooth, volumes = self._part.smooth, self._part.over_data
        local = lengthscale_for(smooth.field.intensity(self.values, self.g), smooth.s0, 1)
        return Lengthscales(
            typical=1 / max(float(volumes @ (1 / local)), 1e-9), shortest=float(local[volumes > 0].min())
        )

    def _height(self, values: Values) -> float:
        """The sd of the weight of a unit that stands for one center of the Poisson process."""
        return self._part.smooth.weight_sd(values) * np.sqrt(self._part.smooth.field.crowding(values))

    @cached_property
    def _slopes(self) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """The derivatives of the logs of the intensity, the heights and each input's s, by unit and coordinate."""
        smooth, setting = self._part.smooth, self._setting

        def describe(free: np.ndarray) -> np.ndarray:
            values, g = self._part.field(free, setting.remainder)
            aspect = np.broadcast_to(aspect_of(values, smooth.inputs), (len(free), smooth.inputs))
            return np.column_stack([np.log(self._height(values)), np.log(aspect), smooth.field.intensity(values, g)])

        height, aspect, at_nodes = np.split(jacobian(describe, setting.free), [1, 1 + smooth.inputs], axis=1)
        intensity = interpolate_rows(np.ascontiguousarray(at_nodes), smooth.grid, self._active_units.centers)
        intensity = (intensity / self._intensity[self.active]).T
        return intensity, height.T + intensity / 2, [each + intensity / smooth.inputs for each in aspect.T]


def _inverse_widths(smooth: BoundSmooth, values: Values, intensity: np.ndarray) -> np.ndarray:
    """s along each input (eq. 3), with the shape (places, inputs), given the intensity at some places."""
    return np.outer(smooth.s0 * intensity ** (1 / smooth.inputs), aspect_of(values, smooth.inputs))
