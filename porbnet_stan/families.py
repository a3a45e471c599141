"""How observations scatter around f."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit

from porbnet_stan.data import Column
from porbnet_stan.distributions import BinomialCounts, Distribution, NegativeBinomialCounts, NormalNoise, StudentNoise
from porbnet_stan.priors import Gamma, HalfNormal, LogNormal
from porbnet_stan.sampling.likelihoods.base import ConstantNoise, Likelihood
from porbnet_stan.sampling.likelihoods.counts import BinomialLikelihood, NegativeBinomialLikelihood
from porbnet_stan.sampling.likelihoods.noise import StudentLikelihood, UnevenNoise
from porbnet_stan.sampling.scales import UNUSED, Scale
from porbnet_stan.settings import Setting, check_setting, or_default, rescale
from porbnet_stan.validation import check_count, check_flag, check_lengths, check_name, check_number

# With less noise than this share of y's sd, rounding error swamps the marginal likelihood.
LEAST_NOISE = 1e-4
LEAST_DF = 2.0  # when they are learned, so that an observation has a variance
MOST_COUNT = 1e12


class Spread(NamedTuple):
    """The data on the scale of f, from which the defaults follow."""

    values: np.ndarray
    mean: float
    least_sd: float  # what the data could hide: binary rows say little of f's spread


class Family(ABC):
    """The type of every family."""

    _link: ClassVar[str | None] = None  # the name of f's scale, if that is not y's own
    _known_option: ClassVar[str | None] = None  # the option that can name a column

    @property
    def _known(self) -> Any:
        """The name of the column of known errors, trials or exposures; or the number that every row has."""
        return 0.0

    def _check_known(self, known: Column) -> None:
        """Refuse values that the family cannot have in that column."""
        return

    def _check_response(self, y: Column, known: np.ndarray) -> None:
        """Refuse values outside the family's range."""
        return

    @abstractmethod
    def _spread(self, y: np.ndarray, known: np.ndarray) -> Spread: ...

    @abstractmethod
    def _resolve(self, y_sd: float, varying_lengthscale: Any) -> Self:
        """A copy with its defaults filled in."""

    @abstractmethod
    def _scales(self, y_unit: float) -> tuple[Scale, Scale, Scale]:
        """The noise sd, the sd of its logarithm's variation, and the shape, on the sampler's scale."""

    @property
    @abstractmethod
    def _likelihood(self) -> type[Likelihood]:
        """What the collapsed sampler draws the family's own quantities with."""

    @abstractmethod
    def _distribution(self, f: np.ndarray, sd: np.ndarray, shape: np.ndarray, known: np.ndarray) -> Distribution: ...

    def _inverse_link(self, f: np.ndarray) -> np.ndarray:
        return f

    def _to_link(self, height: float) -> float:
        """The f at which the response has this height."""
        return height

    def _link_slopes(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivatives of the inverse link."""
        return np.ones_like(f), np.zeros_like(f)


@dataclass(frozen=True, kw_only=True)
class AdditiveNoise(Family):
    """What `Gaussian` and `StudentT` share."""

    sd: Setting | None = None
    varying: bool = False
    varying_sd: Setting | None = None
    varying_lengthscale: Any = None

    def _check_variation(self) -> None:
        check_flag("varying", self.varying)
        check_setting("varying_sd", self.varying_sd)
        if self.varying_lengthscale is not None:
            lengths = check_lengths("varying_lengthscale", self.varying_lengthscale)
            object.__setattr__(self, "varying_lengthscale", lengths)
        for name in ("varying_sd", "varying_lengthscale"):
            if getattr(self, name) is not None and not self.varying:
                raise ValueError(f"{name} describes a noise that varies, so it needs varying=True.")

    def _spread(self, y: np.ndarray, known: np.ndarray) -> Spread:
        return Spread(y, float(y.mean()), 0.0)

    def _resolve(self, y_sd: float, varying_lengthscale: Any) -> Self:
        resolved = replace(self, sd=or_default(self.sd, HalfNormal(sd=y_sd)))
        if not self.varying:
            return resolved
        return replace(
            resolved,
            varying_sd=or_default(self.varying_sd, Gamma(shape=1.0, rate=2.0)),
            varying_lengthscale=or_default(self.varying_lengthscale, varying_lengthscale),
        )

    def _scales(self, y_unit: float) -> tuple[Scale, Scale, Scale]:
        # NUTS can move only a factor on the whole noise, and known errors are not scaled by it.
        noise = Scale("noise_sd", rescale(self.sd, 1 / y_unit), unit=y_unit, in_stan=not isinstance(self._known, str))
        noise = replace(noise, least=min(LEAST_NOISE * (10 if self.varying else 1), float(noise.quantile(0.001))))
        variation = Scale("varying_sd", rescale(self.varying_sd, 1), in_stan=False) if self.varying else UNUSED
        return noise, variation, UNUSED


@dataclass(frozen=True, kw_only=True)
class Gaussian(AdditiveNoise):
    """Gaussian noise. By default its sd is the same everywhere (eq. 6).

    Parameters
    ----------
    sd : float or prior, optional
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
    """

    known_sd: str | None = None
    _known_option = "known_sd"

    def __post_init__(self) -> None:
        if self.known_sd is not None:
            check_name("known_sd", self.known_sd)
        if not self._only_known:
            check_setting("sd", self.sd)
        self._check_variation()

    @property
    def _only_known(self) -> bool:
        return self.known_sd is not None and not self.varying and isinstance(self.sd, int | float) and self.sd == 0

    @property
    def _known(self) -> Any:
        return or_default(self.known_sd, super()._known)

    def _check_known(self, known: Column) -> None:
        known.refuse(known.values < 0, "negative", "An error is a standard deviation.")
        if self._only_known:
            known.refuse(known.values == 0, "zero", "With sd=0, every row needs an error above zero.")

    @property
    def _likelihood(self) -> type[Likelihood]:
        return UnevenNoise if self.varying or self.known_sd is not None else ConstantNoise

    def _distribution(self, f: np.ndarray, sd: np.ndarray, shape: np.ndarray, known: np.ndarray) -> Distribution:
        return NormalNoise(f, sd if self.known_sd is None else np.hypot(sd, known))


@dataclass(frozen=True, kw_only=True)
class StudentT(AdditiveNoise):
    """Noise with heavy tails, so that outliers do not drag f.

    Parameters
    ----------
    df : float or prior, optional
        The degrees of freedom. The default is ``Gamma(shape=2, rate=0.1)``. A prior is truncated at 2.
    sd : float or prior, optional
        The distribution's scale; its standard deviation is √(df / (df − 2)) times that. Otherwise as for `Gaussian`.
    varying, varying_sd, varying_lengthscale
        As for `Gaussian`.
    """

    df: Setting | None = None

    def __post_init__(self) -> None:
        check_setting("sd", self.sd)
        check_setting("df", self.df, least=LEAST_DF)
        self._check_variation()

    def _resolve(self, y_sd: float, varying_lengthscale: Any) -> Self:
        return replace(super()._resolve(y_sd, varying_lengthscale), df=or_default(self.df, Gamma(shape=2.0, rate=0.1)))

    def _scales(self, y_unit: float) -> tuple[Scale, Scale, Scale]:
        return *super()._scales(y_unit)[:2], Scale("df", rescale(self.df, 1), least=LEAST_DF, in_stan=False)

    @property
    def _likelihood(self) -> type[Likelihood]:
        return StudentLikelihood

    def _distribution(self, f: np.ndarray, sd: np.ndarray, shape: np.ndarray, known: np.ndarray) -> Distribution:
        return StudentNoise(f, sd, shape)


@dataclass(frozen=True, kw_only=True)
class Binomial(Family):
    """y counts the successes in some trials, and f is their log odds.

    Parameters
    ----------
    trials : str or int
        The column that holds each row's number of trials, or one number for all rows. By default y is binary.
    """

    trials: str | int = 1
    _link = "log odds"
    _known_option = "trials"

    def __post_init__(self) -> None:
        if not isinstance(self.trials, str):
            try:
                check_count("trials", self.trials)
            except TypeError:
                raise TypeError(f"trials must be a column's name or a whole number, not {self.trials!r}.") from None

    @property
    def _known(self) -> Any:
        return self.trials

    def _check_known(self, known: Column) -> None:
        _check_counts(known, "Trials are counts.")
        known.refuse(known.values == 0, "zero", "Drop the rows that have no trials.")

    def _check_response(self, y: Column, known: np.ndarray) -> None:
        advice = "Binomial takes 0 or 1 unless given trials=, and then the number of successes, not their share."
        _check_counts(y, advice)
        y.refuse(y.values > known, "too large", f"Successes cannot outnumber the trials. {advice}")

    def _spread(self, y: np.ndarray, known: np.ndarray) -> Spread:
        return _count_spread(BinomialLikelihood, y, known)

    def _resolve(self, y_sd: float, varying_lengthscale: Any) -> Self:
        return self

    def _scales(self, y_unit: float) -> tuple[Scale, Scale, Scale]:
        return UNUSED, UNUSED, UNUSED

    @property
    def _likelihood(self) -> type[Likelihood]:
        return BinomialLikelihood

    def _distribution(self, f: np.ndarray, sd: np.ndarray, shape: np.ndarray, known: np.ndarray) -> Distribution:
        return BinomialCounts(f, known)

    def _inverse_link(self, f: np.ndarray) -> np.ndarray:
        return expit(f)

    def _to_link(self, height: float) -> float:
        if not 0 < height < 1:
            raise ValueError(f"height is a probability here, so it must lie between 0 and 1, not {height}.")
        return math.log(height / (1 - height))

    def _link_slopes(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first = expit(f) * expit(-f)
        return first, -first * np.tanh(f / 2)


@dataclass(frozen=True, kw_only=True)
class NegativeBinomial(Family):
    """y is a count with the mean μ = exposure · exp(f), and the variance μ + μ² / dispersion.

    Parameters
    ----------
    exposure : str, optional
        The column that holds each row's exposure, such as a population or a duration. By default it is one.
    dispersion : float or prior, optional
        The larger, the nearer to a Poisson. The default is ``LogNormal(median=10, sigma=2)``.
    """

    exposure: str | None = None
    dispersion: Setting | None = None
    _link = "log rate"
    _known_option = "exposure"

    def __post_init__(self) -> None:
        if self.exposure is not None:
            check_name("exposure", self.exposure)
        check_setting("dispersion", self.dispersion)

    @property
    def _known(self) -> Any:
        return 1.0 if self.exposure is None else self.exposure

    def _check_known(self, known: Column) -> None:
        known.refuse(known.values <= 0, "zero or negative", "Give the exposure itself, not its logarithm.")

    def _check_response(self, y: Column, known: np.ndarray) -> None:
        _check_counts(y, "NegativeBinomial takes counts. For a rate, pass the count with exposure=.")

    def _spread(self, y: np.ndarray, known: np.ndarray) -> Spread:
        return _count_spread(NegativeBinomialLikelihood, y, known)

    def _resolve(self, y_sd: float, varying_lengthscale: Any) -> Self:
        return replace(self, dispersion=or_default(self.dispersion, LogNormal(median=10.0, sigma=2.0)))

    def _scales(self, y_unit: float) -> tuple[Scale, Scale, Scale]:
        return UNUSED, UNUSED, Scale("dispersion", rescale(self.dispersion, 1), in_stan=False)

    @property
    def _likelihood(self) -> type[Likelihood]:
        return NegativeBinomialLikelihood

    def _distribution(self, f: np.ndarray, sd: np.ndarray, shape: np.ndarray, known: np.ndarray) -> Distribution:
        return NegativeBinomialCounts(f + np.log(known), shape)

    def _inverse_link(self, f: np.ndarray) -> np.ndarray:
        return np.exp(f)

    def _to_link(self, height: float) -> float:
        check_number("height, which is a rate here,", height)
        return math.log(height)

    def _link_slopes(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.exp(f), np.exp(f)


def _check_counts(column: Column, advice: str) -> None:
    column.refuse(column.values < 0, "negative", advice)
    column.refuse(column.values % 1 != 0, "fractional", advice)
    column.refuse(column.values > MOST_COUNT, "too large", f"Above {MOST_COUNT:g}, fit its logarithm with Gaussian().")


def _count_spread(
    likelihood: type[BinomialLikelihood | NegativeBinomialLikelihood], y: np.ndarray, known: np.ndarray
) -> Spread:
    values, precision = likelihood.empirical(y, known)
    pooled, _ = likelihood.empirical(y.sum(), known.sum())
    return Spread(values, float(pooled), min(1.0, float(np.mean(1 / precision)) ** 0.5))
