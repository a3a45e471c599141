"""What the comparison models share: the checks on their options, and defaults scaled to the data."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from porbnet_stan.baselines.prepared import Prepared
from porbnet_stan.data import Scaling
from porbnet_stan.dates import parse_date
from porbnet_stan.design import Design, read_design
from porbnet_stan.families import Gaussian
from porbnet_stan.model_base import Model
from porbnet_stan.priors import LogNormal, Prior
from porbnet_stan.region import checked_region
from porbnet_stan.resolve import survey
from porbnet_stan.sampling.scales import Scale
from porbnet_stan.settings import check_setting, checked_length, or_default, rescale
from porbnet_stan.threads import single_thread
from porbnet_stan.time_options import LENGTHS, model_in_days, model_in_time
from porbnet_stan.validation import check_count, check_interval, check_number, check_quantity


class Summary(NamedTuple):
    """Of the data, in the user's units."""

    low: float
    span: float
    distinct: int  # values of x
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
        """For an amplitude or a weights' sd."""
        return LogNormal(median=multiple * self.sd, sigma=0.6)


@dataclass(frozen=True, kw_only=True)
class Baseline(Model):
    """An option's name says how it is checked."""

    family: Gaussian = field(default_factory=Gaussian)
    bias_mean: float | None = None

    _length: ClassVar[str] = "lengthscale"  # the option that sets how fast f changes,
    _height: ClassVar[str] = "amplitude"  # and how far
    _learnable: ClassVar[tuple[str, ...]] = ()  # the options that take a prior

    def __post_init__(self) -> None:
        family, model = self.family, type(self).__name__
        if not isinstance(family, Gaussian) or family.varying or family.known_sd is not None:
            raise ValueError(f"A {model} has constant Gaussian noise, so family must be pn.Gaussian(sd=...).")
        for name, value in vars(self).items():
            if isinstance(value, Prior) and name not in self._learnable:
                raise TypeError(f"A {model}'s {name} takes a value, not a prior.")
            if name != "family" and (value is not None or name == "n_units"):
                object.__setattr__(self, name, _checked(name, value))

    @abstractmethod
    def _defaults(self, data: Summary) -> dict[str, Any]:
        """For options that may have been left out. Those that were given are in days here."""

    def _noise_default(self, data: Summary) -> Gaussian:
        return self.family._resolve(data.sd, None)

    def _read(self, x: Any, y: Any, data: Any, missing: str, prior: bool = False) -> Design:
        design = read_design(x, y, data, self.family, missing=missing, prior=prior)
        if design.x.values.ndim > 1:
            raise ValueError(f"A {type(self).__name__} takes one input, and x has {len(design.x.names)} columns.")
        return design

    def _prepare(self, design: Design) -> Prepared:
        x, model = design.x.values, model_in_days(self, design.x)
        low, span = float(x.min()), float(np.ptp(x))
        x_scaling = Scaling(np.array([low]), np.array([span]))
        with single_thread():
            mean, sd, _, pilot = survey(design, x_scaling.points(x), isotropic=False)
        summary = Summary(low, span, len(np.unique(x)), float(pilot[0] * span), sd)
        defaults = model._defaults(summary) | {"bias_mean": mean}
        filled = {name: or_default(getattr(model, name), value) for name, value in defaults.items()}
        if "region" in filled:
            checked_region(filled["region"], design.x)
        model = replace(model, family=model._noise_default(summary), **filled)
        return Prepared(model, model_in_time(model, self, design.x), design, x_scaling, Scaling(model.bias_mean, sd))

    def _stated(self, design: Design) -> Any:
        return self._prepare(design).stated

    def _rescaled(self, length: float, height: float) -> Self:
        factors = {self._length: length, self._height: height}
        return self._with(**{name: rescale(getattr(self, name), factor) for name, factor in factors.items()})


def median_of(setting: Any) -> float:
    return float(Scale(None, setting).quantile(0.5))


def check_rows(model: Baseline, design: Design, most: int) -> None:
    if (rows := len(design.x.values)) > most:
        raise ValueError(f"A {type(model).__name__} takes at most {most:,} rows, and x has {rows:,}. Fit a sample.")


def _checked(name: str, value: Any) -> Any:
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
