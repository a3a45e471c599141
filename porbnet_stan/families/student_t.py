"""The Student-t family."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from porbnet_stan.data.columns import Arrays
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.families.noise import AdditiveNoise
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Values
from porbnet_stan.parameters.settings import Setting, check_setting, or_default, rescale
from porbnet_stan.priors import Gamma

LEAST_DF = 2.0  # when they are learned, so that an observation has a variance


@dataclass(frozen=True, kw_only=True)
class StudentT(AdditiveNoise):
    """Noise with heavy tails, so that outliers do not drag f.

    Parameters
    ----------
    df : float or prior, optional
        The degrees of freedom. The default is ``Gamma(shape=2, rate=0.1)``. A prior is truncated at 2.
    sd : float, prior or formula, optional
        The distribution's scale; its standard deviation is √(df / (df − 2)) times that. Otherwise as for `Gaussian`.
    varying, varying_sd, varying_lengthscale, weights, censored
        As for `Gaussian`.
    """

    df: Setting | None = None
    flag = "student-t"

    def __post_init__(self) -> None:
        self._check_parameters()
        check_setting("df", self.df, least=LEAST_DF)
        self._check_options()

    def resolve(self, sd: float, known: Arrays) -> Self:
        return replace(super().resolve(sd, known), df=or_default(self.df, Gamma(shape=2.0, rate=0.1)))

    def hyperparameters(self, y_unit: float) -> list[Hyperparameter]:
        df = Hyperparameter("df", rescale(self.df, 1), least=LEAST_DF, in_stan=False)
        return [*super().hyperparameters(y_unit), df]

    @property
    def remedies(self) -> Mapping[str, str]:
        return {"positive": self._for_positive}

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return StudentNoise(f, self._scale(values, known), values["df"])


@dataclass(frozen=True, eq=False)
class StudentNoise(Distribution):
    f: np.ndarray
    scale: np.ndarray
    df: np.ndarray

    def log_density(self, y: np.ndarray) -> np.ndarray:
        tail = -0.5 * (self.df + 1) * np.log1p(((y - self.f) / self.scale) ** 2 / self.df)
        return tail - np.log(self.scale * np.sqrt(self.df)) - special.betaln(self.df / 2, 0.5)

    def derivatives(self, y: np.ndarray) -> Derivatives:
        """An outlier's curvature is negative, so the information is its expected value."""
        spread, squares = self.df * self.scale**2, (y - self.f) ** 2
        weight, expected = (self.df + 1) / (spread + squares), (self.df + 1) / (self.df + 3) / self.scale**2
        return Derivatives(weight * (y - self.f), weight * (spread - squares) / (spread + squares), expected)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return special.stdtr(self.df, (y - self.f) / self.scale)

    def log_tail(self, y: np.ndarray, side: np.ndarray) -> np.ndarray:
        return np.log(special.stdtr(self.df, side * (self.f - y) / self.scale).clip(1e-300))

    def quantile(self, probability: float) -> np.ndarray:
        return self.f + self.scale * special.stdtrit(self.df[:, :1], probability)  # df is the same at every point

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """With df ≤ 2 the variance is infinite. With df ≤ 1 there is no mean, and the center stands in."""
        with np.errstate(divide="ignore"):
            return self.f, self.scale**2 * self.df / np.maximum(self.df - 2, 0)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return self.f + self.scale * rng.standard_t(self.df, self.f.shape)
