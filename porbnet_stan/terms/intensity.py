"""The intensity λ of the centers, which users state as a lengthscale, √2 / (s0 λ)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from porbnet_stan.data.checks import check_choice, check_lengths
from porbnet_stan.data.dates import Clock
from porbnet_stan.data.quantities import Length, Lengths
from porbnet_stan.numerics.basis import Basis
from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.numerics.grid import Grid, make_grid, nodes_of
from porbnet_stan.numerics.kernels import KERNELS
from porbnet_stan.numerics.units import intensity_for, lengthscale_for
from porbnet_stan.parameters.geometry import Geometry, geometric_mean
from porbnet_stan.parameters.hyperparameters import Hyperparameter
from porbnet_stan.parameters.settings import Setting, check_setting, checked_length, or_default, rescale
from porbnet_stan.priors import Gamma, LogNormal, Normal, Prior
from porbnet_stan.records import Specification
from porbnet_stan.terms.fields import CoxField, Field, KnownField
from porbnet_stan.terms.saved_lengthscale import SavedLengthscale


class LengthDefaults(NamedTuple):
    """The lengths from which an intensity's defaults follow, in the user's units."""

    typical: float
    shortest: float
    of_g: float
    inputs: int


class BoundIntensity(NamedTuple):
    """An intensity on the sampler's scale."""

    field: Field
    hyperparameters: list[Hyperparameter]  # the field's, and then those of the inputs' relative widths
    shortest_lengthscale: float


class Intensity(Specification, ABC):
    """The type of every intensity."""

    @abstractmethod
    def resolve(self, defaults: LengthDefaults) -> "Intensity":
        """A copy of the intensity with its defaults filled in."""

    @abstractmethod
    def bind(self, geometry: Geometry) -> BoundIntensity:
        """Put an intensity whose defaults have been filled in on the sampler's scale."""

    @abstractmethod
    def stretched(self, factor: float) -> "Intensity":
        """A copy of a resolved intensity of one input, with lengthscales about `factor` times as long."""

    @property
    def leaves_lengths_open(self) -> bool:
        """Whether the intensity says nothing of the lengthscale in units of x, not even that it is constant."""
        return False

    def portable(self, geometry: Geometry) -> "Intensity":
        """An equivalent intensity with no code of the user's in it, so that a file can hold it."""
        return self

    def _check_length(self, name: str) -> None:
        """Check that the named option is None, a prior, a length, or a length for each input."""
        value = self.options[name]
        check = check_lengths if isinstance(value, list | tuple | np.ndarray) else checked_length
        object.__setattr__(self, name, check(name, value))


@dataclass(frozen=True, kw_only=True)
class ConstantIntensity(Intensity):
    """One lengthscale everywhere. Give at most one of the two parameters.

    Parameters
    ----------
    lengthscale : float, prior or sequence of float, optional
        In the units of x. With one input, the default is ``LogNormal(median=0.15 * range of x, sigma=1)``. With
        several, a number for each fixes them all; one number or prior is for their geometric mean.
    squared_intensity : float or prior, optional
        λ², with λ in centers per unit of x (or of area, or volume). The paper gives it a Gamma prior.
    """

    lengthscale: Lengths | Prior | None = None
    squared_intensity: Setting | None = None

    def __post_init__(self) -> None:
        self._check_length("lengthscale")
        check_setting("squared_intensity", self.squared_intensity)
        if self.lengthscale is not None and self.squared_intensity is not None:
            raise ValueError("Give lengthscale or squared_intensity, not both: each determines the other.")

    def resolve(self, defaults: LengthDefaults) -> "ConstantIntensity":
        if self.lengthscale is None and self.squared_intensity is None:
            return replace(self, lengthscale=LogNormal(median=defaults.typical, sigma=1.0))
        return self

    def stretched(self, factor: float) -> "ConstantIntensity":
        if self.lengthscale is None:
            return replace(self, squared_intensity=rescale(self.squared_intensity, factor**-2))
        return replace(self, lengthscale=rescale(_first(self.lengthscale), factor))

    def bind(self, geometry: Geometry) -> BoundIntensity:
        inputs, given = geometry.inputs, None
        grid = make_grid(geometry.region, [2] * inputs)
        if self.lengthscale is not None:
            setting, given = geometry.read_length("lengthscale", self.lengthscale)
            level = Hyperparameter("lengthscale", setting, unit=geometry.unit)
            base = np.full(2**inputs, intensity_for(1.0, geometry.s0, inputs))
            field = KnownField(grid, base, level.name, -float(inputs))
            shortest = level.quantile(1e-6)
        else:
            factor = geometry.unit ** (2 * inputs)
            level = Hyperparameter("squared_intensity", rescale(self.squared_intensity, factor), unit=1 / factor)
            field = KnownField(grid, np.ones(2**inputs), level.name, 0.5)
            shortest = lengthscale_for(math.sqrt(level.quantile(1 - 1e-6)), geometry.s0, inputs)
        aspect = geometry.aspect(given, fixed=given is not None)
        return BoundIntensity(field, [level, *aspect], float(shortest))


@dataclass(frozen=True, kw_only=True)
class FixedIntensity(Intensity):
    """A lengthscale that changes along x in a known way.

    Parameters
    ----------
    lengthscale : callable
        Maps an array of x to an array of positive lengthscales, both in the units of x. It is called on
        1,025 evenly spaced points of the region, and the intensity is linear between them. With several inputs
        it gets a grid of shape (points, inputs), and returns the lengthscales' geometric mean at each point, or a
        column for each input; their ratios must then be the same everywhere. With one input of dates, it maps a
        DatetimeIndex to Timedeltas. A saved fit keeps the values on that grid in place of the function.
    """

    lengthscale: Callable[[np.ndarray], np.ndarray]

    def __post_init__(self) -> None:
        if not callable(self.lengthscale):
            raise TypeError(
                f"FixedIntensity's lengthscale must be a function of x, not {self.lengthscale!r}. "
                "For one value everywhere, use ConstantIntensity."
            )

    def resolve(self, defaults: LengthDefaults) -> "FixedIntensity":
        return self

    def stretched(self, factor: float) -> "FixedIntensity":
        raise ValueError("A FixedIntensity states its own lengthscale, so there is none to match.")

    def bind(self, geometry: Geometry) -> BoundIntensity:
        inputs, given = geometry.inputs, None
        grid, _, values = self._evaluate(geometry)
        if values.shape[1] > 1:
            if not np.allclose(values / values[:, :1], values[0] / values[0, 0], atol=0):
                raise ValueError("The lengthscale function's columns must keep the same ratios over the whole region.")
            _, given = geometry.read_length("the lengthscale function's value", tuple(values[0].tolist()))
        lengthscales = np.prod(values ** (1 / values.shape[1]), axis=1) / geometry.unit
        field = KnownField(grid, intensity_for(lengthscales, geometry.s0, inputs))
        aspect = geometry.aspect(given, fixed=given is not None)
        return BoundIntensity(field, aspect, lengthscales.min())

    def portable(self, geometry: Geometry) -> "FixedIntensity":
        if isinstance(self.lengthscale, SavedLengthscale):
            return self
        grid, nodes, values = self._evaluate(geometry)
        saved = SavedLengthscale(nodes[0], nodes[-1], values.reshape(*grid.shape, -1), geometry.x.clock)
        return FixedIntensity(lengthscale=saved)

    def _evaluate(self, geometry: Geometry) -> tuple[Grid, np.ndarray, np.ndarray]:
        """The grid, its nodes in the user's units, and checked lengthscales, with one column or one for each input."""
        x, grid = geometry.x, make_grid(geometry.region, [DIMENSIONS[geometry.inputs].function_nodes] * geometry.inputs)
        nodes = geometry.scaling.to_user(nodes_of(grid))
        points = nodes[:, 0] if nodes.shape[1] == 1 else nodes
        if any(x.clocks) and not x.clock:
            raise ValueError("FixedIntensity takes times only as a lone input. Convert that column to numbers.")
        try:
            found = self.lengthscale(x.clock.times(points) if x.clock else points.copy())
            values = (
                Clock(None).days(found, "its result") if x.clock else np.ma.filled(np.ma.asarray(found, float), np.nan)
            )
            values = values if values.shape == nodes.shape else np.broadcast_to(values, len(nodes))[:, None]
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The lengthscale function must map an array of x to one {'Timedelta' if x.clock else 'number'} for "
                f"each ({error}). Wrap a function of one number in np.vectorize."
            ) from error
        if len(bad := np.argwhere(~(np.isfinite(values) & (values > 0)))):
            at, low, high = (x.describe(points[row]) for row in (bad[0, 0], 0, -1))
            raise ValueError(
                f"The lengthscale function gives {values[*bad[0]]:g} at x = {at}. It must be "
                f"positive and finite over the whole region, from {low} to {high}."
            )
        return grid, nodes, values


@dataclass(frozen=True, kw_only=True)
class CoxIntensity(Intensity):
    """A learned lengthscale, min_lengthscale / sigmoid(g(x)), where g is a Gaussian process (eqs. 7 and 8).

    With D inputs the sigmoid has the power 1/D. The defaults stated here are for one input.

    Parameters
    ----------
    min_lengthscale : float or sequence of float, optional
        In the units of x. The default is an eighth of a stationary GP's lengthscale for the data, within
        limits set by the spacing and range of x. With several inputs it bounds the lengthscales' geometric mean,
        and a number for each input also centers the prior of their ratios.
    gp_mean : float or prior, optional
        The mean of g. The default is normal with sd 1.5, around a lengthscale of 0.15 of the range of x.
    gp_sd : float or prior, optional
        The sd of g: roughly, that of the log lengthscale. The default is ``Gamma(shape=6, rate=6)``.
    gp_lengthscale : float, prior or sequence of float, optional
        How far along x the lengthscale takes to change. The default is
        ``LogNormal(median=0.25 * range of x, sigma=0.45)``.
    kernel : {"matern32", "squared_exponential"}
        The covariance of g.
    """

    min_lengthscale: Lengths | None = None
    gp_mean: Setting | None = None
    gp_sd: Setting | None = None
    gp_lengthscale: Lengths | Prior | None = None
    kernel: str = "matern32"

    def __post_init__(self) -> None:
        if self.min_lengthscale is not None:
            object.__setattr__(self, "min_lengthscale", check_lengths("min_lengthscale", self.min_lengthscale))
        check_setting("gp_mean", self.gp_mean, positive=False)
        check_setting("gp_sd", self.gp_sd)
        self._check_length("gp_lengthscale")
        check_choice("kernel", self.kernel, KERNELS)

    @property
    def leaves_lengths_open(self) -> bool:
        return self.min_lengthscale is None and self.gp_lengthscale is None

    def resolve(self, defaults: LengthDefaults) -> "CoxIntensity":
        shortest = or_default(self.min_lengthscale, defaults.shortest)
        share = (geometric_mean(np.array(shortest, ndmin=1)) / defaults.typical) ** defaults.inputs
        return replace(
            self,
            min_lengthscale=shortest,
            gp_mean=or_default(self.gp_mean, Normal(mean=float(logit(min(share, 0.5))), sd=1.5)),
            gp_sd=or_default(self.gp_sd, Gamma(shape=6.0, rate=6.0)),
            gp_lengthscale=or_default(self.gp_lengthscale, LogNormal(median=defaults.of_g, sigma=0.45)),
        )

    def stretched(self, factor: float) -> "CoxIntensity":
        if isinstance(mean := self.gp_mean, Normal):  # the level is learned, so the bound can stay as generous as it is
            return replace(self, gp_mean=replace(mean, mean=mean.mean - math.log(factor)))
        return self.with_options(min_lengthscale=rescale(_first(self.min_lengthscale), factor))

    def bind(self, geometry: Geometry) -> BoundIntensity:
        mean = Hyperparameter(
            "gp_mean", rescale(self.gp_mean, 1), least=-math.inf if isinstance(self.gp_mean, Normal) else 0
        )
        sd = Hyperparameter("gp_sd", rescale(self.gp_sd, 1))
        setting, ratios = geometry.read_length("gp_lengthscale", self.gp_lengthscale)
        length = Hyperparameter("gp_lengthscale", setting, unit=geometry.unit)
        # Several inputs leave room for far fewer frequencies along each.
        short, median, long = length.quantile(np.array([1e-4, 0.5, 0.99] if geometry.inputs == 1 else [0.1, 0.5, 0.9]))
        kernel, short = KERNELS[self.kernel], max(short, median / 10)
        if geometry.periodic:
            basis = Basis.on_circle(kernel, short)
        else:
            basis = Basis.covering(kernel, geometry.region, short, long, geometry.proportions(ratios))
        if basis.variance_kept(median) < DIMENSIONS[geometry.inputs].variance_kept[1]:
            side = geometric_mean(np.ptp(geometry.region, axis=1)) * geometry.unit
            raise ValueError(
                f"gp_lengthscale (about {median * geometry.unit:.3g}) is too short to represent over a region "
                f"{side:.3g} long. Use a longer one, or a smaller region."
            )
        shortest, given = geometry.read_length("min_lengthscale", self.min_lengthscale)
        assert isinstance(shortest, float)
        field = CoxField(intensity_for(shortest, geometry.s0, geometry.inputs), basis)
        return BoundIntensity(field, [mean, sd, length, *geometry.aspect(given, fixed=False)], shortest)


def check_intensity(intensity: object) -> None:
    if not isinstance(intensity, Intensity):
        raise TypeError(
            "intensity must be pn.CoxIntensity(...), pn.ConstantIntensity(...) or pn.FixedIntensity(...), "
            f"not {intensity!r}."
        )


def _first(length: Lengths | Prior | None) -> Length | Prior | None:
    """The length of a lone input, which may have been given as a list of one."""
    return length[0] if isinstance(length, Sequence | np.ndarray) else length
