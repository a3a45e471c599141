"""The intensity λ of the centers, which users state as a lengthscale, √2 / (s0 λ)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from porbnet_stan.data import Scaling
from porbnet_stan.network import reciprocal_scale
from porbnet_stan.pilot import TYPICAL_LENGTHSCALE
from porbnet_stan.priors import Gamma, LogNormal, Normal, Setting, check_setting, or_default, rescale
from porbnet_stan.sampling.basis import Basis
from porbnet_stan.sampling.fields import CoxField, Field, TabulatedField
from porbnet_stan.sampling.kernels import KERNELS
from porbnet_stan.sampling.scales import UNUSED, Scale
from porbnet_stan.sampling.table import Region
from porbnet_stan.validation import check_choice, check_number

_TABLE_NODES = 1025


class ScaledIntensity(NamedTuple):
    """An intensity on the sampler's scale."""

    field: Field
    scales: tuple[Scale, Scale, Scale]  # its level, and the sd and lengthscale of g
    shortest_lengthscale: float


class Intensity(ABC):
    """The type of every intensity."""

    @abstractmethod
    def _resolve(self, x_range: float, min_lengthscale: float) -> "Intensity":
        """A copy with its defaults filled in. `min_lengthscale` is the default for a bound."""

    @abstractmethod
    def _scaled(self, x: Scaling, region: Region, s0: float) -> ScaledIntensity:
        """A resolved intensity on the sampler's scale, which `region` is on too."""


@dataclass(frozen=True, kw_only=True)
class ConstantIntensity(Intensity):
    """One lengthscale everywhere. Give at most one of the two parameters.

    Parameters
    ----------
    lengthscale : float or prior, optional
        In the units of x. The default is ``LogNormal(median=0.15 * range of x, sigma=1)``.
    squared_intensity : float or prior, optional
        λ², with λ in centers per unit of x. The paper gives it a Gamma prior.
    """

    lengthscale: Setting | None = None
    squared_intensity: Setting | None = None

    def __post_init__(self) -> None:
        check_setting("lengthscale", self.lengthscale)
        check_setting("squared_intensity", self.squared_intensity)
        if self.lengthscale is not None and self.squared_intensity is not None:
            raise ValueError("Give lengthscale or squared_intensity, not both: each determines the other.")

    def _resolve(self, x_range: float, min_lengthscale: float) -> "ConstantIntensity":
        if self.lengthscale is None and self.squared_intensity is None:
            return replace(self, lengthscale=LogNormal(median=TYPICAL_LENGTHSCALE * x_range, sigma=1.0))
        return self

    def _scaled(self, x: Scaling, region: Region, s0: float) -> ScaledIntensity:
        if self.lengthscale is not None:
            level = Scale("lengthscale", rescale(self.lengthscale, 1 / x.unit), unit=x.unit)
            field = TabulatedField(np.full(2, reciprocal_scale(1.0, s0)), -1.0)
            shortest = level.quantile(1e-6)
        else:
            level = Scale("squared_intensity", rescale(self.squared_intensity, x.unit**2), unit=x.unit**-2)
            field = TabulatedField(np.ones(2), 0.5)
            shortest = reciprocal_scale(math.sqrt(level.quantile(1 - 1e-6)), s0)
        return ScaledIntensity(field, (level, UNUSED, UNUSED), float(shortest))


@dataclass(frozen=True, kw_only=True)
class FixedIntensity(Intensity):
    """A lengthscale that changes along x in a known way.

    Parameters
    ----------
    lengthscale : callable
        Maps an array of x to an array of positive lengthscales, both in the units of x. It is called on
        1,025 evenly spaced points of the region, and the intensity is linear between them.
    """

    lengthscale: Callable[[np.ndarray], np.ndarray]

    def __post_init__(self) -> None:
        if not callable(self.lengthscale):
            raise TypeError(
                f"FixedIntensity's lengthscale must be a function of x, not {self.lengthscale!r}. "
                "For one value everywhere, use ConstantIntensity."
            )

    def _resolve(self, x_range: float, min_lengthscale: float) -> "FixedIntensity":
        return self

    def _scaled(self, x: Scaling, region: Region, s0: float) -> ScaledIntensity:
        nodes = x.to_user(np.linspace(*region, _TABLE_NODES))
        try:
            values = np.broadcast_to(np.asarray(self.lengthscale(nodes.copy()), dtype=float), nodes.shape)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The lengthscale function must map an array of x to one number for each ({error}). "
                "Wrap a function of one number in np.vectorize."
            ) from error
        if (bad := ~(np.isfinite(values) & (values > 0))).any():
            raise ValueError(
                f"The lengthscale function gives {values[bad][0]:g} at x = {nodes[bad][0]:g}. It must be positive "
                f"and finite over the whole region, from {nodes[0]:g} to {nodes[-1]:g}."
            )
        field = TabulatedField(reciprocal_scale(values / x.unit, s0), 0.0)
        return ScaledIntensity(field, (UNUSED, UNUSED, UNUSED), values.min() / x.unit)


@dataclass(frozen=True, kw_only=True)
class CoxIntensity(Intensity):
    """A learned lengthscale, min_lengthscale / sigmoid(g(x)), where g is a Gaussian process (eqs. 7 and 8).

    Parameters
    ----------
    min_lengthscale : float, optional
        In the units of x. The default is an eighth of a stationary GP's lengthscale for the data, within
        limits set by the spacing and range of x.
    gp_mean : float or prior, optional
        The mean of g. The default is normal with sd 1.5, around a lengthscale of 0.15 of the range of x.
    gp_sd : float or prior, optional
        The sd of g: roughly, that of the log lengthscale. The default is ``Gamma(shape=6, rate=6)``.
    gp_lengthscale : float or prior, optional
        How far along x the lengthscale takes to change. The default is
        ``LogNormal(median=0.25 * range of x, sigma=0.45)``.
    kernel : {"matern32", "squared_exponential"}
        The covariance of g.
    """

    min_lengthscale: float | None = None
    gp_mean: Setting | None = None
    gp_sd: Setting | None = None
    gp_lengthscale: Setting | None = None
    kernel: str = "matern32"

    def __post_init__(self) -> None:
        if self.min_lengthscale is not None:
            check_number("min_lengthscale", self.min_lengthscale)
        check_setting("gp_mean", self.gp_mean, positive=False)
        check_setting("gp_sd", self.gp_sd)
        check_setting("gp_lengthscale", self.gp_lengthscale)
        check_choice("kernel", self.kernel, KERNELS)

    def _resolve(self, x_range: float, min_lengthscale: float) -> "CoxIntensity":
        shortest = or_default(self.min_lengthscale, min_lengthscale)
        typical = float(logit(min(shortest / (TYPICAL_LENGTHSCALE * x_range), 0.5)))
        return replace(
            self,
            min_lengthscale=shortest,
            gp_mean=or_default(self.gp_mean, Normal(mean=typical, sd=1.5)),
            gp_sd=or_default(self.gp_sd, Gamma(shape=6.0, rate=6.0)),
            gp_lengthscale=or_default(self.gp_lengthscale, LogNormal(median=0.25 * x_range, sigma=0.45)),
        )

    def _scaled(self, x: Scaling, region: Region, s0: float) -> ScaledIntensity:
        assert self.min_lengthscale is not None
        mean = Scale("gp_mean", rescale(self.gp_mean, 1), least=-math.inf if isinstance(self.gp_mean, Normal) else 0)
        sd = Scale("gp_sd", rescale(self.gp_sd, 1))
        length = Scale("gp_lengthscale", rescale(self.gp_lengthscale, 1 / x.unit), unit=x.unit)
        short, median, long = length.quantile(np.array([1e-4, 0.5, 0.99]))
        basis = Basis.covering(KERNELS[self.kernel], region, max(short, median / 10), long)
        if basis.variance_kept(median) < 0.95:
            raise ValueError(
                f"gp_lengthscale (about {median * x.unit:.3g}) is too short to represent over a region "
                f"{(region[1] - region[0]) * x.unit:.3g} long. Use a longer one, or a smaller region."
            )
        shortest = self.min_lengthscale / x.unit
        return ScaledIntensity(CoxField(reciprocal_scale(shortest, s0), basis), (mean, sd, length), shortest)
