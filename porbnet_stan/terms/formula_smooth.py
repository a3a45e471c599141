"""A smooth: a PoRB-Net's units and a line, in functions of some columns, perhaps in a level or times a number."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.design import Points
from porbnet_stan.data.inputs import Coding, Input, count_bends, own_column
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.data.warps import Warp
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.parameters.local import LocalParameter
from porbnet_stan.records import Record
from porbnet_stan.terms.base import AdditiveTerm, Curve, Drawn
from porbnet_stan.terms.continuation import Continuation
from porbnet_stan.terms.smooth import BoundSmooth

_WATCHED_VALUES, _WATCHED_LENGTHSCALES = 9, 5  # places among the rows at which convergence is judged
_MOST_LONE_COEFFICIENTS = 20  # more would slow each of the smooth's moves


class Slope(NamedTuple):
    """The line in one input, which is its coefficient times the input's distance from its training mean."""

    coding: Coding
    sd: float  # of the coefficient's prior, in the user's units


class Level(NamedTuple):
    """One level of a factor."""

    position: int  # of the factor in x
    code: int


class Multiplier(NamedTuple):
    """The number whose coefficient a smooth is."""

    coding: Coding
    size: float  # the root mean square of the coded number, which is its unit on the sampler's scale

    def at(self, x: np.ndarray, order: int = 0, axis: int = 0) -> np.ndarray:
        """Its values at rows of x, or their derivative along a column."""
        return self.coding.columns(x, order, axis)[:, 0] / self.size


class SmoothInput(NamedTuple):
    """An input along which a smooth can bend."""

    column: Column  # its values at some rows, under the formula's function but before any warp
    position: int  # in the model's x
    covered: np.ndarray  # which of the rows the smooth concerns
    periodic: bool
    option: Callable[[str], str]  # from an option of the smooth, what a user types to give it
    lengthscale: Callable[[np.ndarray], np.ndarray] | None  # draws of it at such values, for a lone input
    warp: Warp | None
    text: str  # of the smooth


@dataclass(frozen=True, eq=False)
class FormulaSmooth(AdditiveTerm):
    """The units plus the line, less their mean over the training rows. It is zero in rows of another level.

    That is its profile, which any multiplier then multiplies.

    Its draws are those of the units, the line's ``coefficients`` in units of their prior sds, and that ``mean``.
    """

    text: str
    label: str  # in a summary, which names the level too
    units: BoundSmooth  # whose inputs are the values of `inputs`
    inputs: tuple[Input, ...]
    slopes: tuple[Slope, ...]
    level: Level | None
    y_unit: float  # of the profile
    multiplier: Multiplier | None = None
    kind = "formula_smooth"
    centred = True  # whether a fit moves the term's mean into the bias

    @property
    def needs(self) -> frozenset[int]:
        return frozenset(each.position for each in (*self._numbers, self.level) if each)

    @property
    def own_hyperparameters(self) -> Hyperparameters:
        return self.units.hyperparameters

    def covers(self, x: np.ndarray) -> np.ndarray:
        """Which rows of x belong to the term's level."""
        return np.full(len(x), True) if self.level is None else x[:, self.level.position] == self.level.code

    def own(self, x: np.ndarray) -> np.ndarray:
        """The values of the term's inputs, as its units take them, with the shape (rows, inputs)."""
        return np.column_stack([each.at(x) for each in self.inputs])

    def own_rows(self, x: Column) -> Column:
        """The term's inputs in the rows that it covers. A periodic one is taken modulo its period."""
        return self._wrapped(own_column(self.inputs, x).take(self.covers(x.values)))

    def factors(self, x: np.ndarray) -> np.ndarray:
        """What the profile is multiplied by at rows of x."""
        return self.multiplier.at(x) if self.multiplier else np.ones(len(x))

    def lines(self, x: np.ndarray, order: int = 0, axis: int = 0) -> np.ndarray:
        """What the line's draws multiply in the profile, or its derivative, with the shape (rows, coefficients)."""
        lines = [each.coding.columns(x, order, axis) * (each.sd / self.y_unit) for each in self.slopes]
        return np.hstack([np.empty((len(x), 0)), *lines]) * self.covers(x)[:, None]

    def columns(self, points: Points) -> np.ndarray:
        """What the line's draws multiply in the term."""
        return self.lines(points.x) * self.factors(points.x)[:, None]

    def name_coefficients(self, coefficients: np.ndarray) -> Arrays:
        """The line's part of a predictor's coefficients, as the draws hold that."""
        return {"coefficients": coefficients}

    def can_be_lone(self, coefficients: int) -> bool:
        """Whether the smooth's own moves can integrate out so many coefficients, if there are no other terms."""
        return not self.multiplier and coefficients <= _MOST_LONE_COEFFICIENTS

    def profile(self, draws: Arrays, x: np.ndarray, order: int = 0, axis: int = 0) -> np.ndarray:
        """The profile or its derivative along a column of x, with the shape (draws, rows)."""
        values = draws["coefficients"] @ self.lines(x, order, axis).T
        covered = slice(None) if self.level is None else self.covers(x)
        if not order:
            values[:, covered] += self.units.evaluate(draws, self.own(x[covered])) - draws["mean"][:, None]
        elif any(each.position == axis for each in self.inputs):
            values[:, covered] += self._differentiate_units(draws, x[covered], order, axis)
        return values

    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        values = self.profile(draws, points.x)
        return values * self.multiplier.at(points.x) if self.multiplier else values

    def differentiate(self, draws: Arrays, points: Points, order: int, axis: int) -> np.ndarray:
        if not self.multiplier:
            return self.profile(draws, points.x, order, axis)
        by_leibniz = (
            math.comb(order, own)
            * self.multiplier.at(points.x, order - own, axis)
            * self.profile(draws, points.x, own, axis)
            for own in range(order + 1)
        )
        return sum(by_leibniz, np.zeros(1))

    def _differentiate_units(self, draws: Arrays, x: np.ndarray, order: int, axis: int) -> np.ndarray:
        own = [each.position for each in self.inputs].index(axis)
        along, inner = self.inputs[own], self.own(x)
        values = self.units.evaluate(draws, inner, order, own) * along.at(x, 1) ** order
        if order == 2 and (along.transform or along.warp):
            values += self.units.evaluate(draws, inner, 1, own) * along.at(x, 2)
        return values

    def count_widths(self, draws: Arrays, x: np.ndarray, axis: int) -> np.ndarray:
        inputs = [each.elapsed for each in self.inputs]  # a calendar's count falls when the clocks go back
        total = count_bends([Coding(each.elapsed) for each in self._numbers], x, axis)
        for own, each in enumerate(inputs):
            if each.position == axis and self.covers(x).any():
                total += each.at(x) / self.units.finest(draws, self.own(x), own)
        return total

    def simulate(self, values: Values, rng: np.random.Generator) -> Drawn:
        return self.units.simulate(values, rng) | {"coefficients": rng.normal(size=len(self.slopes)), "mean": 0.0}

    def counts(self, draws: Arrays) -> Arrays:
        """The number of units in each draw. These are the first rows of a summary."""
        return self._labelled({"n_units": draws["n_units"]})

    def reported(self, draws: Arrays) -> Arrays:
        return self._labelled(super().reported(draws))

    def scalars(self, draws: Arrays, training: Column) -> Arrays:
        rows = dict(self.units.scalars(draws, own_column(self.inputs, training)))
        for number, slope in enumerate(self.slopes):
            along = f"[{training.names[slope.coding.input.position]}]" * (len(self.inputs) > 1)
            rows[f"slope{along}"] = draws["coefficients"][:, number] * slope.sd
        return self._labelled(rows)

    def watched(self, draws: Arrays, training: Column) -> Arrays:
        """The term and its lengthscale at some of the rows, on which convergence is judged."""
        covered = training.values[self.covers(training.values)]
        if not len(covered):
            return {}
        rows = covered[np.unique(self.units.scaled(self.own(covered)), axis=0, return_index=True)[1]]
        places, watched = own_column(self.inputs, training), {}

        def watch(name: str, count: int, at: Callable[[np.ndarray], np.ndarray]) -> None:
            x = rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]
            for i, (place, values) in enumerate(zip(self.own(x), at(x).T, strict=True)):
                watched[f"{name}[{i}] at {places.label} = {places.describe(place)}"] = values

        if len(rows) > 1:  # or else the term is its own mean
            watch(self.label, _WATCHED_VALUES, partial(self.profile, draws))
        if self.units.field.n_coordinates:
            watch(f"lengthscale of {self.label}", _WATCHED_LENGTHSCALES, partial(self._mean_lengthscale, draws))
        return watched

    def lengthscale(self, draws: Arrays, x: np.ndarray) -> np.ndarray:
        """Along a function of a column, this is the distance in the column that moves the function that far."""
        return self.units.lengthscale(draws, self.own(x)) / np.column_stack([each.at(x, 1) for each in self.inputs])

    def smooth_inputs(self, draws: Arrays, x: Column) -> list[SmoothInput]:
        """The term's inputs at the given rows."""
        periodic, unwarped = self.units.periodic, [each._replace(warp=None) for each in self.inputs]
        columns = self._wrapped(own_column(unwarped, x)).columns
        length = partial(self._lengthscale_before_warp, draws) if len(columns) == 1 and not periodic else None
        return [
            SmoothInput(
                column, each.position, self.covers(x.values), periodic, self.option, length, each.warp, self.text
            )
            for column, each in zip(columns, self.inputs, strict=True)
        ]

    def check_inputs(self, new: Column, training: Column) -> None:
        for each in self._numbers:
            each.check(new)
        try:
            self.units.check_inputs(own_column(self.inputs, new), own_column(self.inputs, training))
        except ValueError as error:
            raise ValueError(self._placed(str(error), self.text)) from None

    def edge_warning(self, draws: Arrays, x: np.ndarray, training: Column) -> str | None:
        """A sentence that says why the term's intervals at x are too narrow, if they are."""
        own = self.own(x[self.covers(x) | np.isnan(x[:, self.level.position])] if self.level else x)
        if not len(own := own[~np.isnan(own).any(axis=1)]):
            return None
        warning = self.units.edge_warning(draws, own, own_column(self.inputs, training))
        return warning and self._placed(warning, self.label)

    def notes(self, draws: Arrays, training: Column) -> list[str]:
        """Advice on a posterior that presses against one of the term's limits."""
        own, kept = (
            self.own_rows(training),
            " Lengths are along the warp, so state that too." * bool(self.inputs[0].warp),
        )
        return (
            [self._placed(note + kept, self.label) for note in self.units.notes(draws, own)] if len(own.values) else []
        )

    def option(self, text: str) -> str:
        """What a user types to give the smooth an option."""
        return f"priors={{{self.text!r}: pn.Smooth({text})}}"

    def _mean_lengthscale(self, draws: Arrays, x: np.ndarray) -> np.ndarray:
        lengths = self.units.mean_lengthscale(draws, self.own(x))
        return lengths / self.inputs[0].at(x, 1) if self.inputs[0].warp else lengths

    def _lengthscale_before_warp(self, draws: Arrays, values: np.ndarray) -> np.ndarray:
        warp = Input(0, None, self.inputs[0].warp).map
        return self.units.mean_lengthscale(draws, warp.apply(values)) / warp.first(values)

    def _wrapped(self, column: Column) -> Column:
        return replace(column, values=column.values % self.units.scaling.unit[0]) if self.units.periodic else column

    @property
    def _numbers(self) -> tuple[Input, ...]:
        return (*self.inputs, self.multiplier.coding.input) if self.multiplier else self.inputs

    def _labelled(self, rows: Arrays) -> Arrays:
        """Rows named ``name`` or ``name[input]``, as ``name[label]`` or ``name[label: input]``."""
        return {
            f"{name}[{self.label}: {rest}" if rest else f"{name}[{self.label}]": values
            for (name, _, rest), values in ((key.partition("["), values) for key, values in rows.items())
        }

    def _placed(self, advice: str, name: str) -> str:
        """Advice on the units, with the term that it concerns and the place where its options go."""
        return f"{name}: {advice} Its options go in {self.option('...')}."

    def record(self) -> Record:
        times = self.multiplier
        return ({"multiplier": {"coding": times.coding.record(), "size": times.size}} if times else {}) | {
            "text": self.text,
            "label": self.label,
            "units": self.units.record(),
            "inputs": [each.record() for each in self.inputs],
            "slopes": [{"coding": each.coding.record(), "sd": each.sd} for each in self.slopes],
            "level": self.level and list(self.level),
            "y_unit": self.y_unit,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        times = record.get("multiplier")
        return cls(
            text=record["text"],
            label=record["label"],
            units=BoundSmooth.from_record(record["units"]),
            inputs=tuple(map(Input.from_record, record["inputs"])),
            slopes=tuple(Slope(Coding.from_record(each["coding"]), each["sd"]) for each in record["slopes"]),
            level=record["level"] and Level(*record["level"]),
            y_unit=record["y_unit"],
            multiplier=times and Multiplier(Coding.from_record(times["coding"]), times["size"]),
        )


class PlainSmooth(FormulaSmooth, Curve):
    """The smooth of a PoRB-Net, which is the paper's: the units alone, with no line and no centring.

    It is the model's only smooth, so its rows of a summary have no label, and its options are the model's own.
    """

    kind = "plain_smooth"
    centred = False

    @classmethod
    def of(cls, text: str, units: BoundSmooth, inputs: tuple[Input, ...], y_unit: float) -> Self:
        return cls(text, text, units, inputs, (), None, y_unit)

    @property
    def warped(self) -> bool:
        return self.inputs[0].warp is not None

    @property
    def x_scaling(self) -> Scaling[np.ndarray]:
        return self.units.scaling

    def name_coefficients(self, coefficients: np.ndarray) -> Arrays:
        return {}

    def can_be_lone(self, coefficients: int) -> bool:
        """The saved chains of a PoRB-Net have a lone smooth, however many covariates it has."""
        return True

    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        return self.units.evaluate(draws, self.own(points.x))

    def differentiate(self, draws: Arrays, points: Points, order: int, axis: int) -> np.ndarray:
        return self._differentiate_units(draws, points.x, order, axis)

    def continuation(self, draws: Arrays, box: np.ndarray) -> Continuation | None:
        return self.units.continuation(draws, box.T)

    def simulate(self, values: Values, rng: np.random.Generator) -> Drawn:
        return self.units.simulate(values, rng)

    def local_parameters(self, draws: Arrays) -> list[LocalParameter]:
        at, learned = partial(self._mean_lengthscale, draws), self.units.field.n_coordinates > 0
        return [LocalParameter("lengthscale", "lengthscale", at, learned, is_length=True)]

    def watched(self, draws: Arrays, training: Column) -> Arrays:
        """Nothing more, since a fit watches f and the local parameters of its curve."""
        return {}

    def option(self, text: str) -> str:
        return text

    def _labelled(self, rows: Arrays) -> Arrays:
        return rows

    def _placed(self, advice: str, name: str) -> str:
        return advice
