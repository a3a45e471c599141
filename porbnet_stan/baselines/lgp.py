"""The nonstationary Gaussian process."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from porbnet_stan.baselines.base import Extent
from porbnet_stan.baselines.gibbs import draw_network
from porbnet_stan.baselines.linear import EvenBasis
from porbnet_stan.baselines.scaled import Observed, hyperparameter, scaled_region, x_unit
from porbnet_stan.baselines.whitened import NutsModel
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.quantities import Interval, Length
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values, median_of
from porbnet_stan.parameters.settings import Setting
from porbnet_stan.priors import Gamma, Prior

_LONGEST_REGION = 100  # in gp_lengthscales
_MOST_LENGTHSCALES = 1100  # that the region may hold; with the defaults it holds at most 1,024


@dataclass(frozen=True, kw_only=True)
class LGP(NutsModel):
    """The nonstationary GP of Heinonen et al. (2016), in which only the lengthscale l(x) changes.

    f has Gibbs's covariance, amplitude² √(2 l l' / (l² + l'²)) exp(−(x − x')² / (l² + l'²)). log l is itself a GP,
    with a squared exponential kernel. A gradient costs the cube of the rows, and the limit is 2,000 of them.

    Parameters
    ----------
    median_lengthscale : float or prior, optional
        The prior median of l at each x. The default is log-normal with a sigma of 0.7, around a stationary GP's
        lengthscale for the data.
    gp_sd : float or prior, optional
        The prior sd of log l. The default is ``Gamma(shape=6, rate=6)``, as for `CoxIntensity`.
    gp_lengthscale : float, optional
        How far along x the lengthscale takes to change. The default is a fifth of the range.
    amplitude : float or prior, optional
        The default is ``LogNormal(median=y.std(), sigma=0.6)``.
    bias_mean, family, region
        As for `GP`, but the noise sd may have a prior.
    """

    median_lengthscale: Length | Prior | None = None
    gp_sd: Setting | None = None
    gp_lengthscale: Length | None = None
    amplitude: Setting | None = None
    region: Interval | None = None

    _length = "median_lengthscale"
    _learnable = ("median_lengthscale", "gp_sd", "amplitude")
    _most_rows = 2000
    _tuning: ClassVar = {"adapt_delta": 0.85, "max_treedepth": 7, "metric": "dense_e"}

    def defaults(self, data: Extent) -> dict[str, object]:
        return {
            "median_lengthscale": data.lengthscale,
            "gp_sd": Gamma(shape=6.0, rate=6.0),
            "gp_lengthscale": data.span / 5,
            "amplitude": data.size(),
            "region": data.region,
        }

    def hyperparameters(self, bound: BoundModel) -> Hyperparameters:
        return Hyperparameters([*super().hyperparameters(bound).values(), hyperparameter(bound, "gp_sd", 1.0)])

    def _n_coordinates(self, bound: BoundModel) -> int:
        return len(_basis(bound).centers)

    def _start(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(0, 0.3, size)

    def _stan_data(self, bound: BoundModel, x: np.ndarray) -> dict[str, object]:
        basis = _basis(bound)(x).T
        return {"x": x, "n_basis": len(basis), "basis": basis, "n_units": 0, "center_spread": 0.0, "bias_sd": 0.0}

    def _functions(
        self, bound: BoundModel, values: Values, whitened: np.ndarray, rows: Observed, rng: np.random.Generator
    ) -> tuple[Networks, Networks]:
        basis, coefficients, region = _basis(bound), values["gp_sd"][:, None] * whitened, scaled_region(bound)
        medians, networks = values["median_lengthscale"], []
        for i, (amplitude, noise_sd) in enumerate(zip(values["amplitude"], values["noise_sd"], strict=True)):
            lengthscale = partial(_lengthscale, basis, medians[i], coefficients[i])
            networks.append(draw_network(lengthscale, basis.lengthscale, region, amplitude, rows, noise_sd, rng))
        return Networks.collect(networks), basis.networks(coefficients, np.log(medians))


def _basis(bound: BoundModel) -> EvenBasis:
    """The basis of log l."""
    (low, high), change = scaled_region(bound), bound.in_days.gp_lengthscale / x_unit(bound)
    if high - low > _LONGEST_REGION * change:
        raise ValueError(
            f"The region is {(high - low) / change:,.0f} times gp_lengthscale, and the limit is {_LONGEST_REGION}. "
            "Use a longer gp_lengthscale, or a smaller region."
        )
    if high - low > _MOST_LENGTHSCALES * median_of(bound.in_days.median_lengthscale) / x_unit(bound):
        raise ValueError(
            f"The region holds more than {_MOST_LENGTHSCALES:,} lengthscales. "
            "Use a longer median_lengthscale, or a smaller region."
        )
    return EvenBasis.covering(low, high, change)


def _lengthscale(basis: EvenBasis, median: float, coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    return median * np.exp(basis(x) @ coefficients)
