"""Bind a predictor's smooths."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.calendars import Calendar
from porbnet_stan.data.columns import Column
from porbnet_stan.data.design import Design
from porbnet_stan.data.durations import read_duration
from porbnet_stan.data.inputs import Coding, Input, own_column
from porbnet_stan.data.quantities import Box
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.formula.syntax import LinearTerm, SmoothTerm, Variable
from porbnet_stan.models.additive.coding import Margin
from porbnet_stan.models.pilot import default_amplitude, pilot_lengthscale
from porbnet_stan.models.predictors import input_of
from porbnet_stan.models.smooths import place, place_on_circle, scale_inputs
from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.parameters.hyperparameters import Hyperparameter
from porbnet_stan.parameters.settings import or_default, rescale
from porbnet_stan.parameters.time_options import model_in_days, model_in_time, warp_in_days
from porbnet_stan.records import Default
from porbnet_stan.terms.formula_smooth import Multiplier
from porbnet_stan.terms.smooth import BoundSmooth
from porbnet_stan.terms.smooth_prior import Smooth

MOST_SMOOTHS = 100  # with one for each level of a by=
_SLOPE_SDS = 0.5  # a line's default prior sd, in sds of y for each sd of its input
_FEWEST_FOR_PILOT = 5  # rows of a level


class Site(NamedTuple):
    """Where a smooth lies among the rows to which defaults are scaled."""

    term: SmoothTerm
    inputs: tuple[Input, ...]
    x: Column  # the inputs' values, modulo any period
    period: float | None
    by: int | None  # the position of the factor
    levels: tuple[object, ...]
    multiplier: Multiplier | None = None
    absorbs: Collection[int] = ()  # the columns of x whose linear terms a rough fit leaves to the smooth

    @classmethod
    def of(cls, term: SmoothTerm, request: Smooth, design: Design, others: Sequence[SmoothTerm] = ()) -> "Site":
        """The site of a formula's smooth, beside some `others`."""
        inputs = tuple(input_of(each, design) for each in term.inputs)
        period, calendar = _period(term, own_column(inputs, design.x))
        inputs = (Input(inputs[0].position, calendar.name),) if calendar else warped(inputs, request, design)
        x = own_column(inputs, design.x)
        if period:
            x = replace(x, values=np.round(x.values / period, 9) % 1 * period)
            if np.ptp(x.values) == 0:
                raise ValueError("Every row lies at the same place in the cycle. Check the period.")
        by = design.position([term.by], "factor") if term.by else None
        levels = (None,) if by is None else design.predictors[by].levels
        return cls(term, inputs, x, period, by, levels, _multiplier(term, others, design))

    def lines(self, request: Smooth, linear: Sequence[LinearTerm]) -> list[Variable]:
        """The inputs along which the smooth has a line. By default it leaves out those that are linear terms."""
        if self.period:
            return []
        if request.slope_sd is not None:
            sds = np.broadcast_to(request.slope_sd, len(self.inputs))
            return [each for each, sd in zip(self.term.inputs, sds, strict=True) if sd]
        taken = {each.identity for each in linear}
        return [each for each in self.term.inputs if frozenset([each, *self._factor]) not in taken]

    def margins(self, lines: Collection[Variable]) -> set[Margin]:
        """What the lines along these inputs span, over all the levels."""
        factors = [self._factor] if self.multiplier else [(), self._factor]
        return {frozenset([each, *factor]) for each in lines for factor in factors}

    @property
    def _factor(self) -> tuple[Variable, ...]:
        return (Variable(self.term.by),) if self.term.by else (self.term.times,) if self.term.times else ()

    def members(self, x: np.ndarray) -> np.ndarray:
        """Which of the model's rows belong to each level, with the shape (rows, levels)."""
        return np.full((len(x), 1), True) if self.by is None else x[:, self.by, None] == np.arange(len(self.levels))

    def factors(self, x: np.ndarray) -> np.ndarray:
        """What the smooth is multiplied by in the model's rows."""
        return self.multiplier.at(x) if self.multiplier else np.ones(len(x))

    def scaling(self, isotropic: bool = False) -> Scaling[np.ndarray]:
        return Scaling(np.zeros(1), np.full(1, self.period)) if self.period else scale_inputs(self.x, isotropic)

    def pilots(
        self, rows: np.ndarray, members: np.ndarray, residuals: np.ndarray | None, isotropic: bool
    ) -> np.ndarray:
        """Each level's rough lengthscales, given the partial residuals of some rows, with the shape (levels, inputs).

        A level with too few rows takes the finest of the others'.
        """
        x, found = self.scaling(isotropic).points(self.x.values)[rows], {}
        for level, own in enumerate(members.T):
            if residuals is not None and own.sum() >= min(_FEWEST_FOR_PILOT, len(own)) and np.ptp(residuals[own]):
                standard = (residuals[own] - residuals[own].mean()) / residuals[own].std()
                found[level] = pilot_lengthscale(x[own], standard, isotropic)
        finest = np.min([*found.values()] or [np.full(x.shape[1], DIMENSIONS[x.shape[1]].typical_lengthscale)], axis=0)
        return np.array([found.get(level, finest) for level in range(len(self.levels))])


def bind_units(
    site: Site,
    request: Smooth,
    pilot: np.ndarray,
    *,
    sd: float,
    y_sd: float,
    y_unit: float,
    lines: Collection[Variable],
) -> tuple[BoundSmooth, Smooth]:
    """A smooth's units, and its prior with the defaults filled in.

    `sd` is that of the partial residuals, and `lines` has the inputs that get a line.
    """
    asked, term = model_in_days(request, site.x), site.term
    if site.period:
        placement = place_on_circle(site.x, site.period, pilot, asked.s0)
    else:
        region, scaling = (
            _map_region(asked.region, site, inverse=False) if asked.region else None,
            site.scaling(asked.isotropic),
        )
        placement = place(site.x, scaling, pilot, region, asked.s0, asked.isotropic)
    spreads = zip(term.inputs, site.x.matrix.std(axis=0).tolist(), strict=True)
    slope_sds = [_SLOPE_SDS * y_sd / each if variable in lines else 0.0 for variable, each in spreads]
    prior = replace(
        asked,
        intensity=asked.intensity.resolve(placement.length_defaults()),
        amplitude=or_default(asked.amplitude, default_amplitude(sd)),
        slope_sd=or_default(asked.slope_sd, slope_sds if len(slope_sds) > 1 else slope_sds[0]),
        s0=placement.geometry.s0,
        # Under a warp the margins reach too far in x for a date to hold them.
        region=asked.region or (None if site.period or asked.warp else _map_region(placement.region, site, True)),
        warp=asked.warp or False,
    )
    stated = model_in_time(prior, request, site.x)
    if stated.region and not request.region:
        stated = replace(stated, region=Default(stated.region))

    amplitude = Hyperparameter("amplitude", rescale(prior.amplitude, 1 / y_unit), unit=y_unit)
    units = placement.bind(amplitude, prior.intensity.bind(placement.geometry))
    if not site.period and (request.region is None or isinstance(request.region, Default)):
        scaled = units.scaled(site.x.values)
        units = replace(units, untouched=np.column_stack([scaled.min(axis=0), scaled.max(axis=0)]))
    return units, stated


def _multiplier(term: SmoothTerm, others: Sequence[SmoothTerm], design: Design) -> Multiplier | None:
    """The z of ``z:s(x)``. Centring it adds a multiple of the smooth, so the formula must have ``s(x)`` for that."""
    if not term.times:
        return None
    number, alone = input_of(term.times, design), replace(term, times=None).identity
    values = number.at(design.x.values)
    center = float(values.mean()) if any(replace(each, by=None).identity == alone for each in others) else 0.0
    return Multiplier(Coding(number, center), float(np.sqrt(np.mean((values - center) ** 2))))


def warped(inputs: tuple[Input, ...], request: Smooth, design: Design) -> tuple[Input, ...]:
    """A smooth's inputs, with any warp that its prior states."""
    warp = warp_in_days(request.foci, own_column(inputs, design.x))
    return tuple(each._replace(warp=warp) for each in inputs)


def _period(term: SmoothTerm, x: Column) -> tuple[float | None, Calendar | None]:
    """The length of the smooth's cycle if it has one, and the calendar that counts it unless elapsed time does."""
    if term.period is None:
        return None, None
    if x.clock and not isinstance(term.period, str):
        raise TypeError(f'The column holds {x.clock.kind}, so the period is text, such as period="{term.period:g}D".')
    if isinstance(term.period, str) and not x.clock:
        raise TypeError("The column holds numbers, so the period is a number in their unit.")
    if not (x.clock and isinstance(term.period, str)):
        return float(term.period), None
    days, unit = read_duration(term.period, "The period")
    if unit is None or x.clock.origin is None or (unit == "day" and x.clock.zone is None):
        return days, None
    return days, Calendar(unit, x.clock)


def _map_region(region: Box, site: Site, inverse: bool) -> list[float] | list[list[float]]:
    """A region in x as one in the functions of x that the smooth takes, or the reverse."""
    pairs = np.array(region).reshape(-1, 2).tolist()
    for pair, each in zip(pairs, site.inputs, strict=False):  # a wrong shape is reported later
        with np.errstate(all="ignore"):
            pair[:] = (each.map.undo if inverse else each.map.apply)(np.array(pair)).tolist()
        if not np.isfinite(pair).all():
            raise ValueError(f"For {each.transform}, the region must be {each.map.domain}.")
    return pairs[0] if len(pairs) == 1 else pairs
