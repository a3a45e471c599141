"""Pictures of fits and priors."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from porbnet_stan.results.intervals import summarise_draws

if TYPE_CHECKING:
    from porbnet_stan.results.curves import Curves

_CURVE, _LENGTHSCALE = "#1f6fb2", "#c2571a"


def plot_curves(curves: "Curves", level: float) -> Figure:
    if curves._x.values.ndim == 2:
        return _plot_maps(curves)
    grid = _grid(curves)
    lengthscale = curves._local_lengthscale(grid)
    heights = (5,) if lengthscale is None else (5, 2)
    figure = plt.figure(figsize=(8, 0.8 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    _draw_function(panels[0], curves, grid, level)
    if lengthscale is not None:
        _draw_lengthscale(panels[1], lengthscale, grid, level)
    _finish(panels, curves)
    return figure


def plot_overlay(fits: Mapping[str, "Curves"], level: float) -> Figure:
    first = next(iter(fits.values()))
    if first._x.values.ndim == 2:
        raise ValueError("Only fits with one input can be overlaid. Each fit's plot() draws maps for two.")
    grid = _grid(first)
    figure, panels = plt.subplots(2, sharex=True, height_ratios=(5, 2), figsize=(8, 6), layout="constrained")
    for name, fit in fits.items():
        band = fit._predict(grid, level, "function")
        (line,) = panels[0].plot(grid, band["mean"], label=str(name))
        if fit._n_draws > 1:
            panels[0].fill_between(grid, band["lower"], band["upper"], color=line.get_color(), alpha=0.15, lw=0)
            panels[1].plot(grid, band["sd"], color=line.get_color())
    panels[1].set(ylabel="sd of f", ylim=(0, None))
    _finish(panels, first)
    return figure


def _grid(curves: "Curves", points: int = 600) -> np.ndarray:
    return np.linspace(curves._x.values.min(axis=0), curves._x.values.max(axis=0), points)


def _finish(panels: np.ndarray, curves: "Curves") -> None:
    """Add the data, the labels and the legend."""
    y = curves._known_y
    if y is not None:
        many = len(y.values) > 2000
        style = {"markersize": 1, "alpha": 0.3, "zorder": 0.5, "rasterized": True} if many else {"markersize": 4}
        panels[0].plot(curves._x.values, y.values, ".", color="0.2", label="data", **style)
    panels[0].set_ylabel(y.label if y else "f", parse_math=False)
    panels[-1].set_xlabel(curves._x.label, parse_math=False)
    legend = panels[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)


def _draw_function(axes: Axes, curves: "Curves", grid: np.ndarray, level: float) -> None:
    function, observation = (curves._predict(grid, level, kind) for kind in ("function", "observation"))
    if curves._examples:
        axes.plot(grid, curves._function(grid)[: curves._examples].T, color=_CURVE, lw=0.8)
    else:
        axes.plot(grid, function["mean"], color=_CURVE, label="mean of f")
    bands = [(function, 0.3, "f")] if curves._n_draws > 1 else []
    for band, alpha, what in [*bands, (observation, 0.12, "a new observation")]:
        label = f"{100 * level:g}% for {what}"
        axes.fill_between(grid, band["lower"], band["upper"], color=_CURVE, alpha=alpha, lw=0, label=label)


def _plot_maps(curves: "Curves") -> Figure:
    x = curves._x
    if x.values.shape[1] > 2:
        raise ValueError(f"plot draws one or two inputs, not {x.values.shape[1]}. Plot predict() along a slice.")
    across, up = np.meshgrid(*_grid(curves, 50).T)
    table = curves._predict(np.column_stack([across.ravel(), up.ravel()]), 0.9, "function")
    shown = {"mean": "viridis", "sd": "magma"} if curves._n_draws > 1 else {"mean": "viridis"}
    figure = plt.figure(figsize=(5 * len(shown), 4), layout="constrained")
    names = x.name or ("x1", "x2")
    for axes, (column, colours) in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown.items(), strict=True):
        figure.colorbar(axes.contourf(across, up, table[column].to_numpy().reshape(up.shape), 15, cmap=colours))
        axes.plot(*x.values.T, ".", color="white", markeredgecolor="0.2", markeredgewidth=0.5)
        axes.set_title(f"{column} of f")
        axes.set_xlabel(str(names[0]), parse_math=False)
        axes.set_ylabel(str(names[1]), parse_math=False)
    return figure


def _draw_lengthscale(axes: Axes, draws: np.ndarray, grid: np.ndarray, level: float) -> None:
    _, _, lower, upper = summarise_draws(draws, level).T
    axes.fill_between(grid, lower, upper, color=_LENGTHSCALE, alpha=0.25, lw=0)
    axes.plot(grid, np.median(draws, axis=0), color=_LENGTHSCALE)
    axes.set(yscale="log", ylabel="lengthscale", ylim=(lower.min() / 1.6, upper.max() * 1.6))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if upper.max() < 30 * lower.min() else (1,)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
