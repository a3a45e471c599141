"""What the comparison models share: the checks on their options, and defaults scaled to the data."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.binding.predictor import LinearPredictor
from porbnet_stan.data.checks import check_count, check_interval, check_number, check_quantity
from porbnet_stan.data.containers import Source
from porbnet_stan.data.dates import parse_date
from porbnet_stan.data.design import Design
from porbnet_stan.data.region import checked_region
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.models.additive.survey import survey_curve
from porbnet_stan.models.base import Generative
from porbnet_stan.models.reading import Reading, read_arrays
from porbnet_stan.parameters.hyperparameters import Hyperparameters
from porbnet_stan.parameters.settings import check_setting, checked_length, or_default, rescale
from porbnet_stan.parameters.time_options import LENGTHS, model_in_days, model_in_time
from porbnet_stan.priors import LogNormal, Prior


class Extent(NamedTuple):
    """The sizes of the data from which the defaults follow, in the user's units."""

    low: float
    span: float
    distinct: int  # how many different values x has
    pilot: float  # a stationary GP's rough lengthscale
    sd: float

    @property
    def lengthscale(self) -> LogNormal:
        return LogNormal(median=self.pilot, sigma=0.7)

    @property
    def region(self) -> tuple[float, float]:
        margin = float(np.clip(1.5 * self.pilot, self.span / 2, self.span))
        return self.low - margin, self.low + self.span + margin

    def size(self, multiple: float = 1.0) -> LogNormal:
        """The default prior of an amplitude or of the weights' sd, around a multiple of y's sd."""
        return LogNormal(median=multiple * self.sd, sigma=0.6)


@dataclass(frozen=True, kw_only=True)
class Baseline(Generative):
    """A comparison model. Each of its options is checked according to its name."""

    family: Gaussian = field(default_factory=Gaussian)
    bias_mean: float | None = None

    _length: ClassVar[str] = "lengthscale"  # the option that sets how fast f changes
    _height: ClassVar[str] = "amplitude"  # the option that sets how far f moves
    _learnable: ClassVar[tuple[str, ...]] = ()  # the options that take a prior

    def __post_init__(self) -> None:
        family, model = self.family, type(self).__name__
        if not isinstance(family, Gaussian) or family.varying or family.known or family.formulas:
            raise ValueError(f"A {model} has constant Gaussian noise, so family must be pn.Gaussian(sd=...).")
        for name, value in vars(self).items():
            if isinstance(value, Prior) and name not in self._learnable:
                raise TypeError(f"A {model}'s {name} takes a value, not a prior.")
            if name != "family" and (value is not None or name == "n_units"):
                object.__setattr__(self, name, _checked(name, value))

    @abstractmethod
    def defaults(self, data: Extent) -> dict[str, object]:
        """The default of each option that may have been left out. Times in the options that were given are in days."""

    def noise_default(self, data: Extent) -> Gaussian:
        return self.family.resolve(data.sd, {})

    def read(self, x: Source, y: Source, data: Source, reading: Reading) -> Design:
        design = replace(read_arrays(x, y, data, self.family, reading), unused=None)
        if design.inputs.values.ndim > 1:
            raise ValueError(f"A {type(self).__name__} takes one input, and x has {len(design.inputs.names)} columns.")
        return design

    def bind(self, design: Design) -> BoundModel:
        """The model with its defaults filled in. It has no term until f has been drawn."""
        x, model = design.gauge.inputs.values, model_in_days(self, design.inputs)
        low, span = float(x.min()), float(np.ptp(x))
        x_scaling = Scaling(np.array([low]), np.array([span]))
        data = survey_curve(design, self.family)
        mean, sd, ((pilot,),) = data.mean, data.sd, data.pilots
        extent = Extent(low, span, len(np.unique(x)), float(pilot[0] * span), sd)
        defaults = model.defaults(extent) | {"bias_mean": mean}
        filled = {name: or_default(model.options[name], value) for name, value in defaults.items()}
        if "region" in filled:
            checked_region(filled["region"], design.inputs)
        model = model.with_options(family=model.noise_default(extent), **filled)
        y_scaling, family = (
            Scaling(or_default(model.bias_mean, mean), sd),
            BoundFamily(self.family, sd, Hyperparameters()),
        )
        f = LinearPredictor((), self.family.link, y_scaling)
        return BoundModel(model_in_time(model, self, design.inputs), design, x_scaling, family, f, in_days=model)

    def covering(self, design: Design) -> Self:
        return self.within(self.stated(design))

    def within(self, stated: Self) -> Self:
        return self.with_options(**{name: value for name, value in stated.options.items() if name == "region"})

    def rescaled(self, length: float, height: float) -> Self:
        factors = {self._length: length, self._height: height}
        return self.with_options(**{name: rescale(self.options[name], factor) for name, factor in factors.items()})


def check_rows(model: Baseline, design: Design, most: int) -> None:
    """Refuse a design that has more than `most` rows."""
    if (rows := len(design.inputs.values)) > most:
        raise ValueError(f"A {type(model).__name__} takes at most {most:,} rows, and x has {rows:,}. Fit a sample.")


def _checked(name: str, value: object) -> object:
    if name in LENGTHS:
        return checked_length(name, value)
    if name == "region":
        return check_interval(name, value)
    if name == "origin":
        return check_quantity(name, parse_date(value, name) if isinstance(value, str) else value, positive=False)
    if name == "n_units":
        check_count(name, value)
    elif name == "bias_mean":
        check_number(name, value, positive=False)
    else:
        check_setting(name, value)
    return value
