"""Networks with one layer of a fixed number of units, whose centers gather around an origin."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from porbnet_stan.baselines.base import Extent
from porbnet_stan.baselines.linear import LinearModel, bumps
from porbnet_stan.baselines.scaled import Observed, x_unit
from porbnet_stan.baselines.whitened import NutsModel, WhitenedModel
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.dates import in_days
from porbnet_stan.data.quantities import Length, Place
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.parameters.hyperparameters import Values, median_of
from porbnet_stan.parameters.settings import Setting, or_default
from porbnet_stan.priors import Prior


@dataclass(frozen=True, kw_only=True)
class OneLayer(WhitenedModel):
    """A network with a fixed number of units. A subclass says how their centers and widths are drawn."""

    n_units: int = 50
    lengthscale: Length | Prior | None = None
    weight_sd: Setting | None = None
    bias_sd: float | None = None
    origin: Place | None = None
    center_spread: Length | None = None

    _height = "weight_sd"
    _learnable = ("lengthscale", "weight_sd")
    _spread_in_ranges: ClassVar[float]

    @abstractmethod
    def _units(self, whitened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's center, in spreads from the origin, and the ratio of the model's lengthscale to the unit's."""

    def defaults(self, data: Extent) -> dict[str, object]:
        spread = in_days(or_default(self.center_spread, self._spread_in_ranges * data.span))
        lengthscale = or_default(self.lengthscale, data.lengthscale)
        mean_square = 1 / math.hypot(1, 2 * spread / median_of(lengthscale))  # a unit's, at the origin
        return {
            "lengthscale": lengthscale,
            "weight_sd": data.size((self.n_units * mean_square) ** -0.5),
            "bias_sd": data.sd,
            "origin": data.low + data.span / 2,
            "center_spread": spread,
        }

    def _functions(
        self, bound: BoundModel, values: Values, whitened: np.ndarray, rows: Observed, rng: np.random.Generator
    ) -> tuple[Networks, None]:
        (x, y), model, (places, sharpness) = rows, bound.in_days, self._units(whitened)
        centers = bound.x_scaling.to_sampler(model.origin + model.center_spread * places)
        rates = sharpness / values["lengthscale"][:, None]
        sds = np.column_stack([*[values["weight_sd"]] * self.n_units, np.full(len(whitened), _bias_sd(bound))])
        weights = np.empty_like(sds)
        for i, noise_sd in enumerate(values["noise_sd"]):
            features = np.column_stack([bumps((x[:, None] - centers[i]) * rates[i]), np.ones(len(x))])
            weights[i] = sds[i] * LinearModel.of(features * sds[i], y).draw(noise_sd, 1, rng)
        return Networks.of_one_size(centers, math.sqrt(2) * rates, weights[:, :-1], weights[:, -1]), None


@dataclass(frozen=True, kw_only=True)
class BNN(OneLayer, NutsModel):
    """A Bayesian neural network with one layer of Gaussian activations (Neal, 1996).

    f(x) = b + Σ w_k exp(−((v_k (x − origin) + u_k center_spread) / lengthscale)²), where v_k and u_k are standard
    normal. The centers are then Cauchy around the origin, so the prior is not stationary.

    Parameters
    ----------
    n_units : int
    lengthscale : float or prior, optional
        The reciprocal of the input weights' prior sd, in the units of x. The default is log-normal with a sigma of
        0.7, around a stationary GP's lengthscale for the data.
    weight_sd : float or prior, optional
        The prior sd of each w_k. The default is log-normal with a sigma of 0.6, around the value that gives f − b
        the sd of y at the origin.
    bias_mean, bias_sd : float, optional
        The normal prior of b. The defaults are the mean and sd of y.
    origin : float, optional
        The default is the middle of the range of x.
    center_spread : float, optional
        The scale of the centers' Cauchy distribution. The default is the range of x, as in the paper's experiments.
    family : Gaussian
        With a constant noise.
    """

    _spread_in_ranges = 1.0
    _most_rows = 10_000
    _tuning: ClassVar = {"adapt_delta": 0.8, "max_treedepth": 8}

    def _n_coordinates(self, bound: BoundModel) -> int:
        return 2 * self.n_units

    def _units(self, whitened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes, offsets = np.hsplit(whitened, 2)
        return -offsets / slopes, np.abs(slopes)

    def _stan_data(self, bound: BoundModel, x: np.ndarray) -> dict[str, object]:
        return {
            "x": x - bound.x_scaling.to_sampler(bound.in_days.origin),
            "n_basis": 0,
            "basis": [],
            "n_units": self.n_units,
            "center_spread": bound.in_days.center_spread / x_unit(bound),
            "bias_sd": _bias_sd(bound),
        }


@dataclass(frozen=True, kw_only=True)
class WilliamsRBFN(OneLayer):
    """A radial basis function network with normal centers (Williams, 1997). It is a prior only, and has no ``fit``.

    f(x) = b + Σ w_k exp(−(x − c_k)² / lengthscale²). Williams's σ_s is lengthscale / √2.

    Parameters
    ----------
    n_units, weight_sd, bias_mean, bias_sd, family
        As for `BNN`.
    lengthscale : float or prior, optional
        In the units of x, with the same default as a `BNN`'s.
    origin, center_spread : float, optional
        The mean and sd of the centers. The defaults are the middle of the range of x, and a quarter of that range.
    """

    _spread_in_ranges = 0.25

    def _n_coordinates(self, bound: BoundModel) -> int:
        return self.n_units

    def _units(self, whitened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return whitened, np.ones_like(whitened)


def _bias_sd(bound: BoundModel) -> float:
    return bound.in_days.bias_sd / bound.y_scaling.unit
