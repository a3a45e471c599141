"""The Gaussian family."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from porbnet_stan.data.checks import check_name
from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.correlation import AR1
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.families.noise import AdditiveNoise
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Values


@dataclass(frozen=True, kw_only=True)
class Gaussian(AdditiveNoise):
    """Gaussian noise. By default its sd is the same everywhere (eq. 6).

    Parameters
    ----------
    sd : float, prior or formula, optional
        In the units of y. The default is ``HalfNormal(sd=y.std())``. If the noise varies, this is its overall
        level: the geometric mean over the rows.
    varying : bool
        Whether the log of the sd is a smooth function of x, with a Gaussian process prior.
    varying_sd : float or prior, optional
        The prior sd of that function. The default, ``Gamma(shape=1, rate=2)``, shrinks it toward a constant.
    varying_lengthscale : float or sequence of float, optional
        How far along x the noise takes to change. With one input, the default is a quarter of its range.
    known_sd : str, optional
        The column that holds each row's known measurement error. The noise then has the variance
        ``known_sd² + sd²``; pass ``sd=0`` if the known errors are all of it.
    weights : str, optional
        The column that holds each row's weight w, such as the number of values that it averages. The noise then has
        the variance ``sd² / w``.
    censored : str, optional
        The column that marks rows whose y is only a bound. It holds "left" where the true value is lower, "right"
        where it is higher, and "none" elsewhere; or booleans, with True for "right".
    correlation : AR1, optional
        For noise that is correlated in time. It does not go with `known_sd` or `censored`.
    """

    known_sd: str | None = None
    correlation: AR1 | None = None
    flag = "gaussian"

    def __post_init__(self) -> None:
        if self.known_sd is not None:
            check_name("known_sd", self.known_sd)
        if not self._only_known:
            self._check_parameters()
        self._check_options()
        if self.correlation is not None:
            if not isinstance(self.correlation, AR1):
                raise TypeError(f'correlation must be pn.AR1(time="..."), not {self.correlation!r}.')
            used = {"known_sd": self.known_sd is not None, "censored": self.censored is not None}
            for name in (name for name, is_used in used.items() if is_used):
                raise ValueError(f"correlation= does not go with {name}=. Leave one of them out.")

    @property
    def _only_known(self) -> bool:
        return self.known_sd is not None and not self.varying and isinstance(self.sd, int | float) and self.sd == 0

    @property
    def known(self) -> Mapping[str, str | float]:
        errors = {} if self.known_sd is None else {"known_sd": self.known_sd}
        return {**errors, **super().known, **(self.correlation.known if self.correlation else {})}

    def read_known(self, option: str, series: pd.Series) -> Arrays:
        if self.correlation and option in self.correlation.known:
            return self.correlation.read_known(option, series)
        return super().read_known(option, series)

    def check_response(self, y: Column, known: Arrays) -> None:
        if self.correlation:
            self.correlation.check_times(y, known)

    def resolve(self, sd: float, known: Arrays) -> Self:
        resolved = super().resolve(sd, known)
        return replace(resolved, correlation=self.correlation.resolve(known)) if self.correlation else resolved

    def hyperparameters(self, y_unit: float) -> list[Hyperparameter]:
        return [*super().hyperparameters(y_unit), *([self.correlation.hyperparameter()] if self.correlation else [])]

    def _check_known(self, option: str, column: Column) -> None:
        if option != "known_sd":
            return super()._check_known(option, column)
        column.refuse(column.values < 0, "negative", "An error is a standard deviation.")
        if self._only_known:
            column.refuse(column.values == 0, "zero", "With sd=0, every row needs an error above zero.")

    def to_sampler(self, y: np.ndarray, known: Arrays, y_scaling: Scaling) -> tuple[np.ndarray, Arrays]:
        return y_scaling.to_sampler(y), {
            option: v / y_scaling.unit if option == "known_sd" else v for option, v in known.items()
        }

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        sd = self._scale(values, known)
        return NormalNoise(f, sd if self.known_sd is None else np.hypot(sd, known["known_sd"]))

    @property
    def remedies(self) -> Mapping[str, str]:
        if self.correlation:
            return {}
        remedies, varying = dict[str, str](), ["varying=True"] * self.varying
        if self.known_sd is None:
            heavier = self._written("StudentT", *varying)
            remedies |= {"outliers": f"family={heavier}", "positive": self._for_positive}
        if self.known_sd is None and self.censored is None:
            remedies["serial"] = f"family={self._written('Gaussian', *varying, 'correlation=...')}"
        return remedies


@dataclass(frozen=True, eq=False)
class NormalNoise(Distribution):
    f: np.ndarray
    sd: np.ndarray
    most_mixed = 1_000_000

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return -0.5 * ((y - self.f) / self.sd) ** 2 - np.log(self.sd * math.sqrt(2 * math.pi))

    def derivatives(self, y: np.ndarray) -> Derivatives:
        return Derivatives.of((y - self.f) / self.sd**2, self.sd**-2.0)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return special.ndtr((y - self.f) / self.sd)

    def log_tail(self, y: np.ndarray, side: np.ndarray) -> np.ndarray:
        return special.log_ndtr(side * (self.f - y) / self.sd)

    def given(
        self, y: np.ndarray, earlier: np.ndarray, decay: np.ndarray, stretch: np.ndarray | float = 1.0
    ) -> tuple[Self, np.ndarray]:
        """Each row's distribution given the y of an earlier one, with which it has the correlation exp(−decay).

        The second result is the share of the earlier row's residual that carries over. For a derivative, each row can
        `stretch` the sd that it takes the earlier one to have.
        """
        before = self[:, earlier]
        shares = np.exp(-decay) * self.sd / (stretch * before.sd)
        f, sd = self.f + shares * (y[earlier] - before.f), self.sd * np.sqrt(-np.expm1(-2 * decay))
        return replace(self, f=f, sd=sd), shares

    def quantile(self, probability: float) -> np.ndarray:
        return self.f + self.sd * special.ndtri(probability)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.f, self.sd**2

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(self.f, self.sd)
