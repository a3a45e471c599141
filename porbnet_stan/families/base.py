"""What every family states."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import Arrays, Column, Levels, read_column
from porbnet_stan.data.outcomes import read_outcomes
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.errors import naming
from porbnet_stan.families.correlation import AR1
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.families.links import Link, Log
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Values
from porbnet_stan.parameters.settings import Setting, check_setting, or_default, rescale
from porbnet_stan.priors import LogNormal, Prior
from porbnet_stan.records import Specification
from porbnet_stan.terms.formula import Formula
from porbnet_stan.terms.formula_smooth import FormulaSmooth

FAMILIES: dict[str, type["Family"]] = {}  # by their `flag`; a family enters itself when its class is made


class Spread(NamedTuple):
    """The data on the scale of f, from which the defaults follow."""

    values: np.ndarray
    mean: float
    least_sd: float  # what the data could hide: binary rows say little of f's spread
    telling: np.ndarray | None = None  # which rows have an estimate of their own, if some only stand in for one


class Parameter(NamedTuple):
    """A positive parameter beside the mean, which a number fixes, a prior learns, or a formula models."""

    option: str  # of the family
    name: str  # among the values that `Family.distribution` takes, and in a summary if it is constant
    default: LogNormal  # the prior of a constant, from which that of a formula's bias follows
    spread: float = 1.0  # by how much its logarithm may differ between rows, which scales a formula's default priors
    link: Link = Log()
    scatter: bool = True  # whether it says how widely y scatters


class Family(Specification, ABC):
    """The type of every family."""

    flag: ClassVar[str]  # its name for the command's --family
    link: Link = Link()
    discrete: bool = False  # whether y is a whole number, and so has a probability in place of a density
    lumped: bool = False  # whether it is continuous, but for a probability of exactly zero
    per: str | None = None  # the key of `known` by which y is divided to give the scale of the response
    parameters: tuple[Parameter, ...] = ()  # those that take a formula
    coupled: ClassVar[bool] = False  # whether its parameters can make up for each other, or for the level of f
    wrappers: ClassVar[tuple[str, ...]] = ()  # the names of the families with zeros that can be built on it
    picture: str | None = None  # the plot of y that a report has: "rootogram", "probabilities" or "survival"
    correlation: AR1 | None = None  # how the noise of different rows is linked, for a family that has this option
    categories: Sequence[str | float] | None = None  # those of y in order, for a family of ratings

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "flag" in vars(cls):
            FAMILIES.setdefault(cls.flag, cls)

    def _check_parameters(self) -> None:
        """Check the options of `parameters`, and turn text into a formula."""
        for option in (each.option for each in self.parameters):
            if isinstance(given := self.options[option], str):
                with naming(f"The formula for {option}"):
                    object.__setattr__(self, option, Formula(given))
            elif not isinstance(given, Formula):
                check_setting(option, given)

    @property
    def formulas(self) -> dict[str, Formula]:
        """The formula of each parameter that has one, by its option."""
        return {p.option: given for p in self.parameters if isinstance(given := self.options[p.option], Formula)}

    def portable(self, smooths: Mapping[str, Iterable[FormulaSmooth]], x: Column) -> Self:
        """The family with values in place of any function of the user's, given each formula's bound smooths."""
        return self.with_options(**{name: each.portable(smooths[name], x) for name, each in self.formulas.items()})

    @property
    def known(self) -> Mapping[str, str | float]:
        """What the family knows of each row, by the name of its option: a column's name, or one float for all."""
        return {}

    @property
    def known_columns(self) -> Mapping[str, str]:
        """Those of `known` that name a column."""
        return {option: source for option, source in self.known.items() if not isinstance(source, float)}

    @property
    def binary(self) -> bool:
        """Whether y is a failure or a success, and so may hold two categories in place of 0 and 1."""
        return False

    @property
    def has_band(self) -> bool:
        """Whether a plot can show one interval for a new observation at each x."""
        return not self.for_new_y.known_columns and not self.binary

    @property
    def for_new_y(self) -> Self:
        """The family without the columns that only say how a y was recorded, which a prediction does not need."""
        return self

    @property
    def takes_words(self) -> bool:
        """Whether y may hold categories in place of numbers."""
        return self.binary

    def read_response(self, source: object, data: object, levels: Levels | None) -> Column:
        """y with its missing values as NaN. Categories are coded by the `levels`, if other rows have settled those."""
        return read_outcomes(source, data, levels) if self.binary else read_column(source, "y", data, complete=False)

    def read_known(self, option: str, series: pd.Series) -> Arrays:
        """The checked numbers in the column that an option names."""
        column = read_column(series, option)
        self._check_known(option, column)
        return {option: column.values}

    def _check_known(self, option: str, column: Column) -> None:
        """Refuse values that the family cannot have in the column that an option names."""
        return

    def check_response(self, y: Column, known: Arrays) -> None:
        """Refuse values of y that lie outside the family's range."""
        return

    def informative(self, known: Arrays) -> np.ndarray | slice:
        """The rows whose y could have been otherwise. The rest, such as those with no trials, have no likelihood."""
        return slice(None)

    def check_informative(self, known: Arrays) -> None:
        """Refuse training rows that together leave f to its prior."""
        return

    def notes(self, known: Arrays) -> list[str]:
        """What a fit should say of the limits of such training rows."""
        return []

    def for_response(self, y: Column | None) -> Self:
        """A copy with the defaults filled in that follow from y itself. It comes before `spread` and `resolve`."""
        return self

    @abstractmethod
    def spread(self, y: np.ndarray, known: Arrays) -> Spread:
        """Each row's own estimate of f."""

    def unit(self, sd: float) -> float:
        """The unit in which the sampler measures f, given f's rough sd. The scale of a link has its own unit."""
        return 1.0

    def to_sampler(self, y: np.ndarray, known: Arrays, y_scaling: Scaling) -> tuple[np.ndarray, Arrays]:
        """The response and what is known of each row, as the family's move takes them."""
        return y, known

    def resolve(self, sd: float, known: Arrays) -> Self:
        """A copy with its defaults filled in, given f's rough sd."""
        return self.with_options(**{each.option: self._resolved(each, each.default) for each in self.parameters})

    def _resolved(self, parameter: Parameter, default: Prior, unit: float = 1.0) -> Setting | Formula:
        """A parameter's option, with the default prior of a constant or of a formula's bias, if it lacks one."""
        if formula := self.formulas.get(parameter.option):
            return formula.with_default_bias(math.log(unit * parameter.default.median), parameter.default.sigma)
        return or_default(self.options[parameter.option], default)

    def hyperparameters(self, y_unit: float) -> list[Hyperparameter]:
        """The scalar parameters of a resolved family. NUTS can move only one named ``noise_sd``."""
        constant = (each for each in self.parameters if each.option not in self.formulas)
        return [Hyperparameter(each.name, rescale(self.options[each.option], 1), in_stan=False) for each in constant]

    def report(self, learned: Arrays) -> Arrays:
        """The family's rows of a summary, from the draws of the hyperparameters that it learns."""
        return learned

    def drift(self, values: Values, y: np.ndarray) -> float:
        """The part of f's level that only makes up for the hyperparameters, which the sampler moves along with them."""
        return 0.0

    @abstractmethod
    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        """The distribution of y, given f and the family's parameters by name, which all broadcast together."""

    def log_likelihood(self, distribution: Distribution, y: np.ndarray, known: Arrays) -> np.ndarray:
        """The log of each y's density, or of its probability. For a censored y it is that of the tail beyond."""
        values = distribution.log_density(y)
        if "censored" in known and len(rows := np.flatnonzero(known["censored"])):
            values[..., rows] = distribution[..., rows].log_tail(y[rows], known["censored"][rows])
        return values

    def derivatives(self, distribution: Distribution, y: np.ndarray, known: Arrays) -> Derivatives:
        """The derivatives of `log_likelihood` in f."""
        derivatives = distribution.derivatives(y)
        if not len(rows := np.flatnonzero(known.get("censored", 0))):
            return derivatives
        values = np.array(np.broadcast_arrays(*derivatives))
        values[..., rows] = distribution[..., rows].tail_derivatives(y[rows], known["censored"][rows])
        return Derivatives(*values)

    def log_jacobian(self, y: np.ndarray, known: Arrays, y_unit: float) -> float:
        """What turns the total log likelihood on the sampler's scale into that of y."""
        return 0.0

    def levels(self, distribution: Distribution, y: np.ndarray, known: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """The range of the distribution function that each y stands for. For an exact measurement it is one point."""
        (low, high), sides = distribution.levels(y), known.get("censored", 0)
        return np.where(sides < 0, 0, low), np.where(sides > 0, 1, high)

    def working_residuals(self, y: np.ndarray, f: np.ndarray, known: Arrays) -> np.ndarray:
        """Each y's distance from its mean, over the slope of the link."""
        return (y - self.link.inverse(f)) / np.maximum(self.link.slopes(f)[0], 1e-12)

    @property
    def remedies(self) -> Mapping[str, str]:
        """What to refit with, for each misfit that another family or option would cure.

        The keys are "zeros", "dispersion", "positive", "outliers" and "serial". In the last, ``correlation=...``
        stands for the noise that the check has found.
        """
        return {}

    @property
    def written(self) -> str:
        """The family as a user would type it, with its columns and its formulas."""
        return self._written(type(self).__name__)

    def written_with(self, option: str, formula: str) -> str:
        """The family as a user would type it, with a formula for one parameter."""
        noise = [f"correlation={self.correlation.written}"] if self.correlation else []
        return self._written(type(self).__name__, *noise, formulas={option: formula})

    def _written(self, name: str, *options: str, formulas: Mapping[str, str] | None = None) -> str:
        """Another family as a user would type it, with this one's columns, and with its formulas or the given ones."""
        own = {option: each.formula for option, each in self.formulas.items()} | dict(formulas or {})
        own |= {option: value for option in self.known if (value := self.options.get(option)) is not None}
        return f"{name}({', '.join([*(f'{option}={value!r}' for option, value in own.items()), *options])})"


def check_family(family: object) -> None:
    if not isinstance(family, Family):
        names = ", ".join(f"pn.{each.__name__}(...)" for each in FAMILIES.values())
        raise TypeError(f"family must be one of {names}, not {family!r}.")
