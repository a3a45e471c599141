"""How observations scatter around f."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from porbnet_stan.priors import HalfNormal, Setting, check_setting


@dataclass(frozen=True, kw_only=True)
class Gaussian:
    """Gaussian noise with the same standard deviation everywhere (eq. 6).

    Parameters
    ----------
    sd : float or prior, optional
        In the units of y. The default is ``HalfNormal(sd=y.std())``.
    """

    sd: Setting | None = None

    def __post_init__(self) -> None:
        check_setting("sd", self.sd)

    def _resolve(self, y_sd: float) -> "Gaussian":
        return self if self.sd is not None else Gaussian(sd=HalfNormal(sd=y_sd))

    def _log_density(self, y: np.ndarray, f: np.ndarray, sd: np.ndarray) -> np.ndarray:
        return -0.5 * ((y - f) / sd) ** 2 - np.log(sd * math.sqrt(2 * math.pi))

    def _cdf(self, y: np.ndarray, f: np.ndarray, sd: np.ndarray) -> np.ndarray:
        return ndtr((y - f) / sd)

    def _quantile(self, probability: np.ndarray | float, f: np.ndarray, sd: np.ndarray) -> np.ndarray:
        return f + sd * ndtri(probability)

    def _sample(self, f: np.ndarray, sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(f, sd)
