"""Draw one term of a formula, on the scale of the link."""

from collections.abc import Iterator
from datetime import UTC
from functools import cached_property
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.dates import DateFormatter
from scipy.spatial import KDTree

from porbnet_stan.binding.centring import stand_in
from porbnet_stan.data.columns import Column
from porbnet_stan.data.design import Points
from porbnet_stan.data.inputs import Input
from porbnet_stan.data.transforms import Transform
from porbnet_stan.formula.parse import parse_smooth
from porbnet_stan.results.axes import (
    AS_TYPED,
    CURVE,
    add_legend,
    along,
    grid_over,
    label_axis,
    label_categories,
    markers,
    warp_axis,
    wrap_labels,
)
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.intervals import summarise_draws
from porbnet_stan.results.quantity import Quantity
from porbnet_stan.terms.formula_smooth import FormulaSmooth
from porbnet_stan.terms.group_effects import GroupEffects
from porbnet_stan.terms.product import Product
from porbnet_stan.terms.waves import Harmonics

_MOST_DRAWS, _MOST_ROWS, _SCORED_DRAWS = 1000, 3000, 50
_MOST_IN_LEGEND, _MOST_CURVES, _MOST_INTERVALS = 10, 100, 300
_NODES, _SIDE = 300, 45  # of a curve, and along each axis of a map
_TOO_FAR = 0.15  # from any row, as a share of a map's side, beyond which the map is veiled
_CYCLE_FORMATS = {1: "%H:%M", 7: "%a", 30: "%d", 365: "%b"}  # by the days in the period
_MOST_TICKS, _NOISE = 6, "#3c8452"


def draw_noise(painter: "Painter", own: Input, axes: Axes) -> None:
    """The sd of a varying noise along one input, with the others at their medians."""
    column, grid = painter.design.x.columns[own.position], painter.design.x.values[:, own.position]
    x = np.tile(np.median(painter.design.x.values, axis=0), (len(grid := grid_over(grid, _NODES, own.warp)), 1))
    x[:, own.position] = grid
    mean, _, *band = summarise_draws(painter.ensemble.noise_sd(x), painter.level).T
    axes.fill_between(along(column, grid), *band, color=_NOISE, alpha=0.22, lw=0)
    axes.plot(along(column, grid), mean, color=_NOISE, lw=1.6)
    axes.set(ylabel="noise sd", ylim=(0, None))
    warp_axis(axes, column, own.warp, _MOST_TICKS)
    label_axis(axes.xaxis, column, _MOST_TICKS)
    axes.spines[["top", "right"]].set_visible(False)
    wrap_labels(axes)


def _scaled_scores(ensemble: Ensemble, points: Points, y: np.ndarray) -> np.ndarray:
    """Each row's slope in f, over the average information. A row that says nothing of f gets NaN."""
    derivatives = ensemble.family.derivatives(ensemble.independent(points), y, points.known)
    slope, _, information = (each.mean(axis=0) for each in np.broadcast_arrays(*derivatives))
    return np.where(slope != 0, slope / information[slope != 0].mean(), np.nan) if slope.any() else slope


def _distances(rows: np.ndarray, across: np.ndarray, up: np.ndarray) -> np.ndarray:
    """How far each node of a map is from the nearest row, where each side of the map has a length of one."""
    sides = [np.linspace(0, 1, len(each)) for each in (across, up)]
    places = np.column_stack([*map(np.interp, rows.T, (across, up), sides)])
    return KDTree(places).query(np.stack(np.meshgrid(*sides), axis=-1))[0]


class Cycle(NamedTuple):
    """One turn of a periodic smooth. Its start and its period are in the units that the smooth counts."""

    map: Transform  # from the column's values to those units, which differ for a calendar
    start: float
    period: float

    def at(self, phases: np.ndarray) -> np.ndarray:
        """The column's values at these distances from the start."""
        return self.map.undo(self.start + phases)


class Painter:
    """What the panels share: some of the draws, and some of the rows with their residuals."""

    def __init__(self, ensemble: Ensemble, level: float, examples: int) -> None:
        self.ensemble, self.design = ensemble.thinned(_MOST_DRAWS), ensemble.design
        self.level, self.examples = level, examples
        self.rows = np.sort(ensemble.bound.some_rows(_MOST_ROWS))

    @cached_property
    def residuals(self) -> np.ndarray | None:
        """The rows' residuals on the scale of the link. A prior has none, nor has a parameter beside the mean."""
        if self.examples or self.design.y is None or self.ensemble.parameter:
            return None
        family, points = self.ensemble.family, self.design.rows[self.rows]
        if not family.link.sufficient:
            return _scaled_scores(self.ensemble.thinned(_SCORED_DRAWS), points, self.design.y.values[self.rows])
        f = self.ensemble.predict(points, 0.5, "function", Quantity("link"))["mean"].to_numpy()
        return family.working_residuals(self.design.y.values[self.rows], f, points.known)


class Panel:
    """One term, or all the levels of one smooth, in one set of axes."""

    def __init__(self, painter: Painter, numbers: list[int], axes: Axes) -> None:
        self.painter, self.axes, self.design = painter, axes, painter.design
        predictor, parameter = painter.ensemble.bound.mean, painter.ensemble.parameter
        self.term, self.draws = predictor.written[numbers[0]], painter.ensemble.draws.terms[numbers[0]]
        self.smooth = predictor.smooths.get(numbers[0])
        self.prefix = f"{predictor.link.name} {parameter}: " if parameter else ""
        self.quantity = Quantity("link", tuple(numbers), alone=True)
        roles = {position: self.design.predictors[position].role for position in sorted(self.term.needs)}
        self.numbers = [position for position, role in roles.items() if role == "number"]
        self.factors = [position for position, role in roles.items() if role == "factor"]
        self.name, self.x = self.term.text, self.design.x.values
        if self.smooth:
            self.numbers = [each.position for each in self.smooth.inputs]
            if len(numbers) == 1 and self.smooth.covers(self.x).any():
                self.name, self.x = self.smooth.label, self.x[self.smooth.covers(self.x)]
        self.varies = self.smooth is not None and self.smooth.multiplier is not None
        self._line = self._line_of_multiplier()
        if self.smooth and self.smooth.multiplier:
            whole, number = self._line is not None, parse_smooth(self.name).times
            self.name = f"{'' if whole else 'change in the '}coefficient of {number}"
            self.name += ", per day" * bool(self.design.x.clocks[self.smooth.multiplier.coding.input.position])

    def draw(self) -> None:
        if isinstance(self.term, GroupEffects):
            self._draw_groups(self.term)
        elif len(self.numbers) > 1:
            self._draw_map()
        elif self.numbers:
            self._draw_curves()
        else:
            self._draw_levels()
        self.axes.spines[["top", "right"]].set_visible(False)
        wrap_labels(self.axes)

    def _line_of_multiplier(self) -> np.ndarray | None:
        """Draws of the linear term that a ``z:s(x)`` adds to, on the scale of its profile, if z has one of its own."""
        ensemble = self.painter.ensemble
        other = stand_in(ensemble.bound.terms, self.smooth) if self.smooth and self.varies else None
        if other and isinstance(other.term, Product):
            return ensemble.draws.terms[ensemble.bound.terms.index(other.term)]["coefficients"] / other.coefficients
        return None

    def _draw_curves(self) -> None:
        """A curve for each combination of the factors' levels, over the range of its own rows.

        Those that are too many for a legend get one colour, and no bands or residuals, which would hide them.
        """
        (position,), cells = self.numbers, self._cells()
        column, lines, bands = self.design.x.columns[position], [], []
        for number, rows in enumerate(cells.values()):
            colour = CURVE if len(cells) == 1 else f"C{number}"
            grid = self._grid(rows[:, position], position)
            values, x = self._values(rows[0], {position: grid}), along(column, grid)
            mean, _, *band = summarise_draws(values, self.painter.level).T
            bands += band
            if len(cells) > _MOST_IN_LEGEND:
                self.axes.plot(x, values[0] if self.painter.examples else mean, color=CURVE, lw=0.8, alpha=0.6)
                continue
            self.axes.fill_between(x, *band, color=colour, alpha=0.22, lw=0)
            curves = values[: self.painter.examples].T if self.painter.examples else mean
            lines += self.axes.plot(x, curves, color=colour, lw=0.8 if self.painter.examples else 1.6)[:1]
            for own, partial, marker in self._partial_residuals(rows[0]):
                x = along(column, self._wrapped(own[:, position], position))
                self._scatter(x, partial, marker, colour if self.factors else "0.3")
        if 1 < len(cells) <= _MOST_IN_LEGEND:
            title = ":".join(str(self.design.predictors[each].name) for each in self.factors)
            add_legend(self.axes, lines, list(cells), title=title, fontsize="small")
        self._label_input(self.axes.xaxis, position)
        self._label_term(np.concatenate(bands))

    def _draw_levels(self) -> None:
        cells, rng = self._cells(), np.random.default_rng(0)
        values = np.hstack([self._values(rows[0], {}) for rows in cells.values()])
        mean, _, lower, upper = summarise_draws(values, self.painter.level).T
        for place, rows in enumerate(cells.values()):
            for _, partial, marker in self._partial_residuals(rows[0]):
                self._scatter(place + rng.uniform(-0.25, 0.25, len(partial)), partial, marker, "0.3")
        self.axes.vlines(range(len(cells)), lower, upper, color=CURVE, lw=3)
        self.axes.plot(mean, "o", color=CURVE, markeredgecolor="white")
        label_categories(
            self.axes, list(cells), ":".join(str(self.design.predictors[each].name) for each in self.factors)
        )
        self._label_term(np.concatenate([lower, upper]))

    def _draw_map(self) -> None:
        """The mean over the first two inputs, with any other at its median, and any factor at its last level."""
        first, second, *others = self.numbers
        across, up = np.meshgrid(*(self._grid(self.x[:, each], each, _SIDE) for each in (first, second)))
        row, columns = np.median(self.x, axis=0), self.design.x.columns
        row[self.factors] = self.x[:, self.factors].max(axis=0)
        values = self._values(row, {first: across.ravel(), second: up.ravel()})
        values = (values[0] if self.painter.examples else values.mean(axis=0)).reshape(across.shape)
        shown = self.x[:: -(-len(self.x) // _MOST_ROWS)]
        far = (distances := _distances(shown[:, [first, second]], across[0], up[:, 0])) > _TOO_FAR
        reach = np.abs(values[~far]).max() + 1e-300
        places = along(columns[first], across), along(columns[second], up)
        mesh = self.axes.pcolormesh(
            *places, values, shading="gouraud", cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True
        )
        if far.any():
            self.axes.contourf(*places, distances, [_TOO_FAR, 2], colors="white", alpha=0.8)
        self.axes.plot(
            *(along(columns[each], shown[:, each]) for each in (first, second)), ".", color="0.2", markersize=2
        )
        self.axes.figure.colorbar(mesh, cax=self.axes.inset_axes((1.03, 0, 0.04, 1)))
        held = [f"{columns[each].label} = {columns[each].describe(row[each])}" for each in others]
        if not self.smooth:
            held += [
                f"{columns[each].label} = {self.design.predictors[each].label(int(row[each]))}" for each in self.factors
            ]
        self.axes.set_title(
            self.prefix + self.name + f" at {', '.join(held)}" * bool(held), fontsize="medium", **AS_TYPED
        )
        self._label_input(self.axes.xaxis, first)
        self._label_input(self.axes.yaxis, second)

    def _draw_groups(self, term: GroupEffects) -> None:
        """Each group's mean curve if it has one input, and otherwise the sorted intervals of the first effect."""
        if len(self.numbers) == 1 and not self.factors:
            (position,), codes = self.numbers, np.unique(self.x[:, term.position])
            for code in codes[:: -(-len(codes) // _MOST_CURVES)]:
                rows = self.x[self.x[:, term.position] == code]
                grid = self._grid(rows[:, position], position, 40)
                values = self._values(rows[0], {position: grid})
                curve, marker = values[0] if self.painter.examples else values.mean(axis=0), "" if np.ptp(grid) else "."
                self.axes.plot(
                    along(self.design.x.columns[position], grid), curve, marker=marker, color=CURVE, lw=0.8, alpha=0.6
                )
            self._label_input(self.axes.xaxis, position)
            self.axes.set_ylabel(self.prefix + self.name, **AS_TYPED)
        else:
            effects = np.column_stack([*term.effects(self.draws).values()][: len(term.groups)])
            mean, _, lower, upper = summarise_draws(effects, self.painter.level).T
            places = np.arange(len(mean))[:: -(-len(mean) // _MOST_INTERVALS)]
            order = np.argsort(mean, kind="stable")[places]
            self.axes.vlines(places, lower[order], upper[order], color=CURVE, alpha=0.45, lw=min(2, 150 / len(places)))
            self.axes.plot(places, mean[order], ".", color=CURVE, markersize=6 if len(places) < 60 else 2)
            label_categories(
                self.axes, [term.groups[each] for each in np.argsort(mean, kind="stable")], f"{term.grouping}, sorted"
            )
            self.axes.set_ylabel(f"{self.prefix}({term.names[0]} | {term.grouping})", **AS_TYPED)
        self.axes.axhline(0, color="0.5", lw=0.6, zorder=0)

    def _cells(self) -> dict[str, np.ndarray]:
        """The rows of each combination of the factors' levels that occurs."""
        cells, members = np.unique(self.x[:, self.factors], axis=0, return_inverse=True)
        predictors = [self.design.predictors[each] for each in self.factors]
        labels = (":".join(p.label(int(code)) for p, code in zip(predictors, cell, strict=True)) for cell in cells)
        return {label: self.x[members.ravel() == number] for number, label in enumerate(labels)}

    def _values(self, row: np.ndarray, changes: dict[int, np.ndarray]) -> np.ndarray:
        """Draws of the term at a row of x, as some of its columns run over the given values."""
        x = np.tile(row, (max(map(len, changes.values()), default=1), 1))
        for position, values in changes.items():
            x[:, position] = values
        if not (self.smooth and self.smooth.multiplier):
            return self.painter.ensemble.values(Points(x), self.quantity)
        parts = [(self.smooth, self.draws), *self.painter.ensemble.added(self.quantity)]
        profile = sum(term.profile(draws, x) for term, draws in parts if isinstance(term, FormulaSmooth))
        return np.asarray(profile + (0 if self._line is None else self._line)) * self.smooth.y_unit

    def _partial_residuals(self, like: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, str]]:
        """For each marker, some rows with the same levels as the given one, and the term plus their residuals."""
        rows, residuals = self.design.rows[self.painter.rows], self.painter.residuals
        alike = np.all(rows.x[:, self.factors] == like[self.factors], axis=1)
        for marker, marked, _ in markers(rows):
            if residuals is not None and not self.varies and (own := alike & marked).any():
                values = self.painter.ensemble.values(rows[own], self.quantity).mean(axis=0)
                yield rows.x[own], values + residuals[own], marker

    def _scatter(self, x: np.ndarray, y: np.ndarray, marker: str, colour: str) -> None:
        size, alpha = (36, 0.5) if len(self.painter.rows) <= 600 else (16, 0.3)
        size = size if marker == "." else size // 2
        self.axes.scatter(x, y, s=size, marker=marker, color=colour, alpha=alpha, lw=0, zorder=0.5)

    def _cycle(self, position: int) -> Cycle | None:
        """The one cycle that is drawn of a periodic smooth. Dates start a day, a month or a year."""
        if self.smooth and self.smooth.units.periodic:
            count, period = self.smooth.inputs[0].map, float(self.smooth.units.scaling.unit[0])
        elif isinstance(self.term, GroupEffects) and isinstance(self.term.waves, Harmonics):
            count, period = self.term.waves.input.map, self.term.waves.period
        else:
            return None
        clock = self.design.x.clocks[position]
        if clock is None or clock.origin is None:
            return Cycle(count, 0.0, period)
        start = clock.times(0)[0].normalize()
        start = start.replace(month=1 if period > 360 else start.month, day=1 if period > 30 else start.day)
        return Cycle(count, float(count.apply(clock.days([start], ""))[0]), period)

    def _wrapped(self, values: np.ndarray, position: int) -> np.ndarray:
        if not (cycle := self._cycle(position)):
            return values
        turns = np.round((cycle.map.apply(values) - cycle.start) / cycle.period, 9)  # a row at the seam comes first
        return cycle.at(turns % 1 * cycle.period)

    def _grid(self, values: np.ndarray, position: int, count: int = _NODES) -> np.ndarray:
        if cycle := self._cycle(position):
            return cycle.at(np.linspace(0, cycle.period, count))
        if self._is_logged(position):
            return np.geomspace(values.min(), values.max(), count)
        return grid_over(values, count, self.smooth.inputs[0].warp if self.smooth else None)

    def _is_logged(self, position: int) -> bool:
        return self.smooth is not None and Input(position, "log") in self.smooth.inputs

    def _label_input(self, axis: XAxis | YAxis, position: int) -> None:
        column: Column = self.design.x.columns[position]
        if self._is_logged(position):
            self.axes.set(**{f"{axis.axis_name}scale": "log"})
        warp_axis(self.axes, column, self.smooth.inputs[0].warp if self.smooth else None, _MOST_TICKS)
        label_axis(axis, column, _MOST_TICKS + 1)
        if cycle := self._cycle(position):
            axis.set_label_text(f"{axis.get_label_text()}, over one cycle", **AS_TYPED)
            if column.clock and column.clock.origin is not None and (form := _CYCLE_FORMATS.get(round(cycle.period))):
                axis.set_major_formatter(DateFormatter(form, column.clock.times(0).tz or UTC))

    def _label_term(self, band: np.ndarray) -> None:
        """Name the term. Through a link a few working residuals can be huge, and those are left off the scale."""
        self.axes.set_ylabel(self.prefix + (self.name if self.smooth else f"effect of {self.name}"), **AS_TYPED)
        if self.painter.residuals is not None and not self.varies and not self.painter.ensemble.family.link.is_identity:
            low, high = np.nanquantile(self.painter.residuals, [0.03, 0.97]).clip(-4, 4)
            self.axes.set_ylim(band.min() + min(low, -0.01), band.max() + max(high, 0.01))
