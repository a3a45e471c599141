"""Pictures of fits and priors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from porbnet_stan.data.dates import natural_unit
from porbnet_stan.data.design import Points
from porbnet_stan.results.axes import (
    AS_TYPED,
    CURVE,
    add_legend,
    along,
    grid_over,
    label_axis,
    markers,
    warp_axis,
    wrap_labels,
)
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.family_plots import plot_probabilities
from porbnet_stan.results.intervals import summarise_draws
from porbnet_stan.results.maps import MOST_INPUTS, plot_maps
from porbnet_stan.results.term_plots import plot_terms
from porbnet_stan.terms.product import Product

_BENEATH = ("#c2571a", "#3c8452", "#7a4fa3")


class Figures(NamedTuple):
    """How a model is drawn, given its draws and the level of the bands."""

    whole: Callable[[Ensemble, float, int], Figure]  # which takes a number of examples too
    in_report: Callable[[Ensemble, float], Iterator[tuple[str, Figure]]]  # all that can be drawn, by name


def plot_curves(ensemble: Ensemble, level: float, examples: int = 0) -> Figure:
    """The figure of `Curves.plot`. Given a number of `examples`, it shows those draws in place of the mean."""
    return FIGURES[ensemble.bound.model.figure].whole(ensemble, level, examples)


def _plot_curve(ensemble: Ensemble, level: float, examples: int) -> Figure:
    if (x := ensemble.design.inputs).values.ndim == 2:
        return plot_maps(ensemble, examples)
    grid, beneath = _grid(ensemble), ensemble.local_parameters()
    heights = (5, *[2] * len(beneath))
    figure = plt.figure(figsize=(8, 0.8 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    stacked = bool(ensemble.family.categories) and not examples
    if stacked:
        plot_probabilities(ensemble, panels[0])
        panels[0].set_xlabel("" if beneath else panels[0].get_xlabel())
    else:
        _draw_function(panels[0], ensemble, grid, level, examples)
    for axes, local, colour in zip(panels[1:], beneath, _BENEATH, strict=False):
        name, draws = local.title, local.at(ensemble.design.at_inputs(grid).x)
        if local.is_length and x.clock:
            unit, days = natural_unit(float(np.median(draws)))
            name, draws = f"{name} ({unit})", draws / days
        _draw_positive(axes, name, draws, along(x, grid), level, colour)
        if local.is_share:
            axes.set(yscale="linear", ylim=(0, 1))
    if stacked:
        label_axis(panels[-1].xaxis, ensemble.x.columns[0])
    else:
        _finish(panels, ensemble)
    return figure


def _report_curve(ensemble: Ensemble, level: float) -> Iterator[tuple[str, Figure]]:
    if len(ensemble.design.inputs.names) <= MOST_INPUTS:
        yield "fit", _plot_curve(ensemble, level, 0)
    if any(each.written for each in ensemble.bound.parameters.values()):
        yield "parameters", plot_terms(list(ensemble.parameters.values()), level, 0)


def _plot_terms(ensemble: Ensemble, level: float, examples: int) -> Figure:
    return plot_terms(ensemble.predictors, level, examples)


def _report_terms(ensemble: Ensemble, level: float) -> Iterator[tuple[str, Figure]]:
    if ensemble.x.names:
        yield "fit", _plot_terms(ensemble, level, 0)


FIGURES = {"curve": Figures(_plot_curve, _report_curve), "terms": Figures(_plot_terms, _report_terms)}


def plot_overlay(fits: Mapping[str, Ensemble], level: float) -> Figure:
    first = next(iter(fits.values()))
    if first.design.lone_input is None:
        raise ValueError("Only fits with one input can be overlaid. Each fit's plot() draws more.")
    grid = _grid(first)
    x = along(first.x.columns[0], grid)
    figure, panels = plt.subplots(2, sharex=True, height_ratios=(5, 2), figsize=(8, 6), layout="constrained")
    lines = []
    for name, fit in fits.items():
        band = fit.predict(fit.design.at_inputs(grid), level, "function")
        (line,) = panels[0].plot(x, band["mean"], label=str(name))
        lines.append(line)
        if fit.n_draws > 1:
            panels[0].fill_between(x, band["lower"], band["upper"], color=line.get_color(), alpha=0.15, lw=0)
            panels[1].plot(x, band["sd"], color=line.get_color())
    panels[1].set(ylabel="sd of f", ylim=(0, None))
    _finish(panels, first, lines)
    return figure


def _grid(ensemble: Ensemble) -> np.ndarray:
    return grid_over(ensemble.x.values[:, 0], 600, ensemble.bound.mean.warp_of(0))


def _finish(panels: np.ndarray, ensemble: Ensemble, named: Sequence[Artist] = ()) -> None:
    """Add the data, the labels and the legend, which starts with the curves that the user has `named`."""
    y, rows, family = ensemble.design.y, ensemble.design.rows, ensemble.family
    name = y.label if y else "f"
    if family.per and family.per in family.known_columns:
        name = f"{name} / {family.known_columns[family.per]}"
    elif family.per and family.known[family.per] != 1:
        name = f"{name} / {family.known[family.per]:.0f}"
    if y is not None:
        with np.errstate(invalid="ignore"):  # a row with no trials has no share, and is not drawn
            values, label = y.values / _divisor(ensemble, rows), "data"
        if any(term.needs != {0} for term, _ in ensemble.drawn(Product)) and family.link.is_identity:
            values, label = values - _covariates_effect(ensemble), "data less covariates"
        many = len(values) > 2000
        style = {"markersize": 1, "alpha": 0.3, "zorder": 0.5, "rasterized": True} if many else {"markersize": 4}
        for marker, own, word in markers(rows):
            x = along(ensemble.x.columns[0], rows.x[own, 0])
            panels[0].plot(x, values[own], marker, color="0.2", label=word or label, **style)
    panels[0].set_ylabel(name, **AS_TYPED)
    warp_axis(panels[-1], ensemble.x.columns[0], ensemble.bound.mean.warp_of(0))
    label_axis(panels[-1].xaxis, ensemble.x.columns[0])
    handles = list(dict.fromkeys([*named, *panels[0].get_legend_handles_labels()[0]]))
    labels = [str(each.get_label()) for each in handles]
    add_legend(panels[0], handles, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=4)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        wrap_labels(axes)


def _divisor(ensemble: Ensemble, points: Points) -> np.ndarray | float:
    """What a count is divided by, such as its trials, to put it on the scale of the response."""
    return points.known[ensemble.family.per] if ensemble.family.per else 1.0


def _covariates_effect(ensemble: Ensemble) -> np.ndarray:
    """The mean of what the covariates add to the plotted curve at each training row."""
    rows, effect = ensemble.design.rows, np.zeros(len(ensemble.x.values))
    for term, draws in ensemble.drawn(Product):
        for some in ensemble.chunks(len(rows)):
            added = term.evaluate(draws, rows[some]) - term.evaluate(draws, ensemble.design.at_inputs(rows.x[some, 0]))
            effect[some] += added.mean(axis=0)
    return effect * ensemble.bound.y_scaling.unit


def _draw_function(axes: Axes, ensemble: Ensemble, grid: np.ndarray, level: float, examples: int) -> None:
    points, family, x = ensemble.design.at_inputs(grid), ensemble.family, along(ensemble.design.inputs, grid)
    function, name = ensemble.predict(points, level, "function"), "f" if ensemble.link.sufficient else "the mean"
    if examples:
        axes.plot(x, ensemble.f(points, "response")[:examples].T, color=CURVE, lw=0.8)
    else:
        axes.plot(x, function["mean"], color=CURVE, label="mean of f" if ensemble.link.sufficient else "mean of y")
    bands = [(function, 0.3, name)] if ensemble.n_draws > 1 else []
    if family.has_band and all(each.needs <= {0} for each in ensemble.bound.parameters.values()):
        points = Points(
            points.x, known={option: np.full(len(grid), float(each)) for option, each in family.for_new_y.known.items()}
        )
        band = ensemble.predict(points, level, "observation")
        bands.append((band.div(_divisor(ensemble, points), axis=0), 0.12, "a new observation"))
    for band, alpha, what in bands:
        label = f"{100 * level:g}% for {what}"
        axes.fill_between(x, band["lower"], band["upper"], color=CURVE, alpha=alpha, lw=0, label=label)


def _draw_positive(axes: Axes, name: str, draws: np.ndarray, grid: np.ndarray, level: float, colour: str) -> None:
    _, _, lower, upper = summarise_draws(draws, level).T
    axes.fill_between(grid, lower, upper, color=colour, alpha=0.25, lw=0)
    axes.plot(grid, np.median(draws, axis=0), color=colour)
    axes.set_ylabel(name, **AS_TYPED)
    axes.set(yscale="log", ylim=(lower.min() / 1.6, upper.max() * 1.6))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if upper.max() < 30 * lower.min() else (1,)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
