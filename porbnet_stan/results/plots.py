"""Pictures of fits and priors."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from porbnet_stan.dates import natural_unit
from porbnet_stan.design import Points
from porbnet_stan.families import Binomial
from porbnet_stan.results.axes import along, label_axis
from porbnet_stan.results.intervals import summarise_draws
from porbnet_stan.results.maps import plot_maps

if TYPE_CHECKING:
    from porbnet_stan.results.curves import Curves

CURVE, _BENEATH = "#1f6fb2", ("#c2571a", "#3c8452")


def plot_curves(curves: "Curves", level: float) -> Figure:
    if curves._x.values.ndim == 2:
        return plot_maps(curves)
    grid, beneath = _grid(curves), curves._positive_curves()
    heights = (5, *[2] * len(beneath))
    figure = plt.figure(figsize=(8, 0.8 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    _draw_function(panels[0], curves, grid, level)
    for axes, (name, curve), colour in zip(panels[1:], beneath.items(), _BENEATH, strict=False):
        draws = curve(grid)
        if name == "lengthscale" and curves._x.clock:
            unit, days = natural_unit(float(np.median(draws)))
            name, draws = f"lengthscale ({unit})", draws / days
        _draw_positive(axes, name, draws, along(curves._x, grid), level, colour)
    _finish(panels, curves)
    return figure


def plot_overlay(fits: Mapping[str, "Curves"], level: float) -> Figure:
    first = next(iter(fits.values()))
    if first._x.values.ndim == 2:
        raise ValueError("Only fits with one input can be overlaid. Each fit's plot() draws maps for more.")
    grid = _grid(first)
    x = along(first._x, grid)
    figure, panels = plt.subplots(2, sharex=True, height_ratios=(5, 2), figsize=(8, 6), layout="constrained")
    for name, fit in fits.items():
        band = fit._predict(Points(grid), level, "function")
        (line,) = panels[0].plot(x, band["mean"], label=str(name))
        if fit._n_draws > 1:
            panels[0].fill_between(x, band["lower"], band["upper"], color=line.get_color(), alpha=0.15, lw=0)
            panels[1].plot(x, band["sd"], color=line.get_color())
    panels[1].set(ylabel="sd of f", ylim=(0, None))
    _finish(panels, first)
    return figure


def _grid(curves: "Curves") -> np.ndarray:
    return np.linspace(curves._x.values.min(), curves._x.values.max(), 600)


def _finish(panels: np.ndarray, curves: "Curves") -> None:
    """Add the data, the labels and the legend."""
    y, rows, family = curves._design.y, curves._design.rows, curves._family
    name = y.label if y else "f"
    if family._link and family._known != 1:
        name = f"{name} / {family._known}"
    if y is not None:
        values, label = y.values / (rows.known if family._link else 1), "data"
        if rows.covariates is not None and not family._link:
            values, label = values - rows.covariates @ curves._coefficients().mean(axis=0), "data less covariates"
        many = len(values) > 2000
        style = {"markersize": 1, "alpha": 0.3, "zorder": 0.5, "rasterized": True} if many else {"markersize": 4}
        panels[0].plot(along(curves._x, rows.x), values, ".", color="0.2", label=label, **style)
    panels[0].set_ylabel(name, parse_math=False)
    label_axis(panels[-1].xaxis, curves._x)
    legend = panels[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)


def _draw_function(axes: Axes, curves: "Curves", grid: np.ndarray, level: float) -> None:
    points, family, x = Points(grid), curves._family, along(curves._x, grid)
    function = curves._predict(points, level, "function")
    if curves._examples:
        axes.plot(x, curves._f(points, "response")[: curves._examples].T, color=CURVE, lw=0.8)
    else:
        axes.plot(x, function["mean"], color=CURVE, label="mean of f")
    bands = [(function, 0.3, "f")] if curves._n_draws > 1 else []
    # An observation has one band only if its spread is the same for every row at an x, and for a binary y it is 0 to 1.
    if not isinstance(family._known, str) and not (isinstance(family, Binomial) and family.trials == 1):
        band = curves._predict(Points(grid, known=np.full(len(grid), float(family._known))), level, "observation")
        bands.append((band / (family._known if family._link else 1), 0.12, "a new observation"))
    for band, alpha, what in bands:
        label = f"{100 * level:g}% for {what}"
        axes.fill_between(x, band["lower"], band["upper"], color=CURVE, alpha=alpha, lw=0, label=label)


def _draw_positive(axes: Axes, name: str, draws: np.ndarray, grid: np.ndarray, level: float, colour: str) -> None:
    _, _, lower, upper = summarise_draws(draws, level).T
    axes.fill_between(grid, lower, upper, color=colour, alpha=0.25, lw=0)
    axes.plot(grid, np.median(draws, axis=0), color=colour)
    axes.set(yscale="log", ylabel=name, ylim=(lower.min() / 1.6, upper.max() * 1.6))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if upper.max() < 30 * lower.min() else (1,)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
