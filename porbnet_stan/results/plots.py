"""The picture of a fit or a prior."""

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
    resolved = curves._resolved
    points = int(np.clip(2 / resolved.prior.shortest_lengthscale, 300, 1000))
    grid = resolved.x_scaling.to_user(np.linspace(0, 1, points))
    figure, (top, bottom) = plt.subplots(2, sharex=True, height_ratios=(5, 2), figsize=(8, 5.5), layout="constrained")
    _draw_function(top, curves, grid, level)
    _draw_lengthscale(bottom, curves._lengthscale(grid), grid, level)
    top.set_ylabel(resolved.y.label if resolved.y else "f", parse_math=False)
    bottom.set_xlabel(resolved.x.label, parse_math=False)
    for axes in (top, bottom):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_function(axes: Axes, curves: "Curves", grid: np.ndarray, level: float) -> None:
    percent = f"{100 * level:g}%"
    function, observation = (curves._predict(grid, level, kind) for kind in ("function", "observation"))
    for band, alpha, label in ((observation, 0.12, "a new observation"), (function, 0.3, "f")):
        axes.fill_between(
            grid,
            band["lower"],
            band["upper"],
            color=_CURVE,
            alpha=alpha,
            lw=0,
            label=f"{percent} for {label}",
        )
    if curves._examples:
        axes.plot(grid, curves._function(grid)[: curves._examples].T, color=_CURVE, lw=0.8)
    else:
        axes.plot(grid, function["mean"], color=_CURVE, label="mean of f")
    if (y := curves._resolved.y) is not None:
        many = len(y.values) > 2000
        style = {"markersize": 1, "alpha": 0.3, "zorder": 0.5, "rasterized": True} if many else {"markersize": 4}
        axes.plot(curves._resolved.x.values, y.values, ".", color="0.2", label="data", **style)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, reverse=True)


def _draw_lengthscale(axes: Axes, draws: np.ndarray, grid: np.ndarray, level: float) -> None:
    _, _, lower, upper = summarise_draws(draws, level).T
    axes.fill_between(grid, lower, upper, color=_LENGTHSCALE, alpha=0.25, lw=0)
    axes.plot(grid, np.median(draws, axis=0), color=_LENGTHSCALE)
    axes.set(yscale="log", ylabel="lengthscale", ylim=(lower.min() / 1.6, upper.max() * 1.6))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if upper.max() < 30 * lower.min() else (1,)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
