"""What the families have in common that put zeros beside the draws of another family."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.design import FEWEST_ROWS
from porbnet_stan.families.base import FAMILIES, Family, Parameter, Spread
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.families.links import Logit, Partial
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Values
from porbnet_stan.parameters.settings import Setting, check_between, rescale
from porbnet_stan.priors import LogNormal, Normal
from porbnet_stan.terms.formula import Formula

# Its `default` is that of the odds, for the bias of a formula.
PROBABILITY = Parameter("probability", "probability", LogNormal(median=1.0, sigma=2.0), link=Logit(), scatter=False)
_NEARLY_FLAT = Normal(mean=0.5, sd=1.0)


class Wrapper(Family):
    """y is a zero with some probability, and otherwise comes from an inner family, whose f and options hold."""

    inner_option: ClassVar[str]  # the option that holds the inner family
    probability: Setting | Formula | str | None
    parameters: tuple[Parameter, ...] = (PROBABILITY,)
    coupled = True

    def __post_init__(self) -> None:
        name = type(self).__name__
        if not isinstance(self.inner, Family) or name not in self.inner.wrappers:
            suited = ", ".join(f"pn.{each.__name__}()" for each in FAMILIES.values() if name in each.wrappers)
            given = f"{type(self.inner).__name__}()" if isinstance(self.inner, Family) else repr(self.inner)
            raise TypeError(f"{name} takes one of {suited}, not {given}.")
        if not isinstance(self.probability, Formula | str):
            check_between("probability", self.probability, 0, 1)
        self._check_parameters()
        inner = self.inner
        taken = {"discrete": inner.discrete, "per": inner.per, "picture": inner.picture, "link": Partial(inner.link)}
        own = {"lumped": not inner.discrete, "parameters": (*inner.parameters, PROBABILITY)}
        for member, value in (taken | own).items():
            object.__setattr__(self, member, value)

    @property
    def inner(self) -> Family:
        return getattr(self, self.inner_option)

    def with_options(self, **changes: object) -> Self:
        """A copy with some options changed, which may be those of the inner family."""
        own = {name: changes.pop(name) for name in self.options if name in changes}
        return super().with_options(**{self.inner_option: self.inner.with_options(**changes)} | own)

    @property
    def formulas(self) -> dict[str, Formula]:
        own = {"probability": self.probability} if isinstance(self.probability, Formula) else {}
        return self.inner.formulas | own

    @property
    def known(self) -> Mapping[str, str | float]:
        return self.inner.known

    @property
    def for_new_y(self) -> Self:
        return self.with_options(**{self.inner_option: self.inner.for_new_y})

    def read_known(self, option: str, series: pd.Series) -> Arrays:
        return self.inner.read_known(option, series)

    def check_response(self, y: Column, known: Arrays) -> None:
        self.inner.check_response(y, known)

    def informative(self, known: Arrays) -> np.ndarray | slice:
        return self.inner.informative(known)

    def check_informative(self, known: Arrays) -> None:
        self.inner.check_informative(known)

    def notes(self, known: Arrays) -> list[str]:
        return self.inner.notes(known)

    def spread(self, y: np.ndarray, known: Arrays) -> Spread:
        """Only the positive rows are sure to say something of f. A count is taken less the one that made it so."""
        if not (rows := y > 0).any():
            return self.inner.spread(y, known) if self.discrete else Spread(y, 0.0, 1.0)
        own = self.inner.spread(y[rows] - self.discrete, {option: each[rows] for option, each in known.items()})
        values = np.full(len(y), own.mean)
        values[rows] = own.values
        if rows.sum() < FEWEST_ROWS or not np.ptp(own.values):
            return Spread(values, own.mean, 1.0)
        return Spread(values, own.mean, own.least_sd, rows)

    def resolve(self, sd: float, known: Arrays) -> Self:
        own = self._resolved(PROBABILITY, _NEARLY_FLAT)
        return self.with_options(**{self.inner_option: self.inner.resolve(sd, known), "probability": own})

    def hyperparameters(self, y_unit: float) -> list[Hyperparameter]:
        inner = [replace(each, in_stan=False) for each in self.inner.hyperparameters(y_unit)]
        if isinstance(self.probability, Formula | str):
            return inner
        return [*inner, Hyperparameter("probability", rescale(self.probability, 1), most=1.0, in_stan=False)]

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        probability = values["probability"]
        if self.per and not (rows := known[self.per] > 0).all():
            probability = np.where(rows, probability, 1.0)  # with no exposure or no trials, a zero is certain
        return self._with_zeros(probability, self.inner.distribution(f, values, known))

    @abstractmethod
    def _with_zeros(self, probability: np.ndarray, inner: Distribution) -> Distribution:
        """The distribution of y, given the inner family's."""

    @property
    def remedies(self) -> Mapping[str, str]:
        wider = self.inner.remedies.get("dispersion")
        return {"dispersion": f"family={self._around(wider.removeprefix('family='))}"} if wider else {}

    def written_with(self, option: str, formula: str) -> str:
        if option == "probability":
            return self._around(self.inner.written, formula)
        return self._around(self.inner.written_with(option, formula))

    def _around(self, inner: str, formula: str | None = None) -> str:
        """This family as a user would type it around another, with its own formula or the given one."""
        formula = formula or (self.probability.formula if isinstance(self.probability, Formula) else None)
        return f"{type(self).__name__}({inner}{f', probability={formula!r}' if formula else ''})"


@dataclass(frozen=True, eq=False)
class WithZeros(Distribution):
    """A zero with some probability, and otherwise a count from another distribution, which may be zero too."""

    probability: np.ndarray
    other: Distribution
    discrete, most_mixed = True, 300

    def __getitem__(self, index: Any) -> Self:
        return type(self)(np.broadcast_to(self.probability, self.extent)[index], self.other[index])

    @property
    def extent(self) -> tuple[int, ...]:
        return self.other.extent

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self._mix(self.other.log_density(y), y == 0)

    def derivatives(self, y: np.ndarray) -> Derivatives:
        return self._mix_derivatives(self.other.log_density(y), self.other.derivatives(y), y == 0)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self.probability + (1 - self.probability) * self.other.cdf(y)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        (mean, variance), share = self.other.moments(), 1 - self.probability
        return share * mean, share * (variance + self.probability * mean**2)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return np.where(rng.random(self.extent) < self.probability, 0, self.other.sample(rng))

    def _mix(self, of_other: np.ndarray, has_zero: np.ndarray) -> np.ndarray:
        """The log probability of an event, given that under the other distribution, and whether it includes zero."""
        with np.errstate(divide="ignore"):
            own = np.log1p(-self.probability) + of_other
            return np.logaddexp(np.log(self.probability), own, out=own, where=has_zero)

    def _mix_derivatives(self, of_other: np.ndarray, other: Derivatives, has_zero: np.ndarray) -> Derivatives:
        """The derivatives of `_mix`, through the share of the event that the other distribution accounts for."""
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.where(has_zero, expit(of_other - logit(self.probability)), 1)
        slope = share * other.slope
        return Derivatives.of(slope, share * other.curvature - (1 - share) * slope * other.slope)
