"""The report's pictures of the chains and of how the model suits the data. `rows` are positions of training rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from porbnet_stan.data.columns import Column
from porbnet_stan.results.axes import AS_TYPED, CURVE, along, label_axis, warp_axis, wrap_labels
from porbnet_stan.results.diagnosis import HIGH_PARETO_K
from porbnet_stan.results.misfits.finding import Picture
from porbnet_stan.results.posterior import Posterior

_REPLICATES, _MOST_LEVELS = 40, 8
_MOST_TRACES, _BINS = 10, 30
_MOST_MIXED = 200  # draws whose distribution functions are averaged


def predictive_levels(posterior: Posterior, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Where each y lies in its predictive distribution, from 0 to 1. A count's or a bound's is drawn from its range."""
    levels, fewer = [], posterior.thinned(_MOST_MIXED)
    for some in fewer.chunks(len(rows)):
        points, y = posterior.design.rows[rows[some]], posterior.y.values[rows[some]]
        low, high = np.mean(posterior.family.levels(fewer.observation(points), y, points.known), axis=1)
        levels.append(low + rng.random(len(y)) * (high - low))
    return np.concatenate(levels)


def plot_checks(posterior: Posterior, rows: np.ndarray, levels: np.ndarray, rng: np.random.Generator) -> Figure:
    """Plot y beside replicates of it, and the quantile residuals against the first input and normal quantiles."""
    figure, (whole, by_place, by_rank) = _panels(3, 3.2)
    draws = rng.integers(posterior.n_draws, size=_REPLICATES)
    chunks = (posterior.observation(posterior.design.rows[rows[some]])[draws] for some in posterior.chunks(len(rows)))
    for number, replicate in enumerate(np.hstack([each.sample(rng) for each in chunks])):
        whole.ecdf(replicate, color=CURVE, alpha=0.2, lw=0.8, label=None if number else "replicated")
    y, sides = posterior.y.values[rows], posterior.design.rows[rows].known.get("censored", np.zeros(len(rows)))
    if len(bounds := np.flatnonzero(sides)):
        y = y.copy()
        y[bounds] = _beyond_bounds(posterior, rows[bounds], rng)
    whole.ecdf(y, color="black", label="observed, with censored rows drawn" if len(bounds) else "observed")
    whole.set_xlabel(posterior.y.label, **AS_TYPED)
    whole.set(ylabel="share of rows below", ylim=(-0.02, 1.02))
    whole.legend(frameon=False, loc="best")

    residuals = ndtri(levels.clip(1e-9, 1 - 1e-9))
    _against_input(by_place, posterior, rows, residuals, most_ticks=5)
    by_place.axhspan(*ndtri([0.05, 0.95]), color=CURVE, alpha=0.12, lw=0)
    by_place.set_ylabel("quantile residual")

    normal = ndtri((np.arange(len(rows)) + 0.5) / len(rows))
    by_rank.axline((0, 0), slope=1, color=CURVE, lw=1)
    by_rank.plot(normal, np.sort(residuals), ".", color="0.2", markersize=3)
    by_rank.set(xlabel="normal quantile", ylabel="quantile residual")
    for axes in (whole, by_place):
        wrap_labels(axes)
    return figure


def plot_misfit(posterior: Posterior, picture: Picture) -> Figure:
    """Plot the points that show a misfit."""
    figure, (axes,) = _panels(1, 2.8)
    figure.set_figwidth(4.6)
    x = Column(picture.x, picture.x_label) if picture.position is None else posterior.x.columns[picture.position]
    axes.plot(along(x, picture.x), picture.y, ".", color="0.2", markersize=4)
    if picture.band:
        axes.axhspan(-picture.band, picture.band, color=CURVE, alpha=0.12, lw=0)
    label_axis(axes.xaxis, x, most_ticks=5)
    if picture.position is not None and (factor := posterior.design.predictors[picture.position]).role == "factor":
        codes = range(0, len(factor.levels), -(-len(factor.levels) // _MOST_LEVELS))
        axes.set_xticks(codes, [*map(factor.label, codes)], **AS_TYPED)
    axes.set_ylabel(picture.y_label, **AS_TYPED)
    wrap_labels(axes)
    return figure


def plot_pareto(posterior: Posterior, rows: np.ndarray, shapes: np.ndarray) -> Figure:
    """Plot each row's Pareto k against the first input."""
    figure, (axes,) = _panels(1, 2.4)
    _against_input(axes, posterior, rows, shapes.clip(-1, 3), most_ticks=9)
    axes.axhline(HIGH_PARETO_K, color="#b3261e", ls="--", lw=1)
    axes.set_ylabel("Pareto k")
    return figure


def plot_units(n_units: np.ndarray) -> Figure:
    """Plot the posterior distribution of the number of units."""
    figure, (axes,) = _panels(1, 2.2)
    counts, times = np.unique(n_units, return_counts=True)
    axes.bar(counts, times / len(n_units), color=CURVE)
    axes.set(xlabel="number of units, K", ylabel="posterior probability")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def plot_traces(posterior: Posterior) -> Figure:
    """Plot the chains of the log likelihood and the scalars, or if those are many, of the ones that mix worst."""
    scalars = posterior.scalars()
    slowest = posterior.diagnose().table["ess_bulk"].reindex(scalars).fillna(0).nsmallest(_MOST_TRACES - 1)
    watched = {"log likelihood": posterior.statistics()["total_log_likelihood"]}
    watched |= {name: values for name, values in scalars.items() if name in slowest}
    moving = {name: posterior.by_chain(values) for name, values in watched.items() if np.ptp(values) > 0}
    figure = Figure((10, 0.4 + 1.5 * len(moving)), layout="constrained")
    for row, (name, chains) in enumerate(moving.items()):
        spread, trace = (figure.add_subplot(len(moving), 2, 2 * row + side) for side in (1, 2))
        low, high = chains.min(), chains.max()
        counts = high - low < 2 * _BINS and not np.any(chains % 1)
        edges = np.arange(low - 0.5, high + 1) if counts else np.linspace(low, high, _BINS + 1)
        for chain in chains:
            spread.stairs(np.histogram(chain, edges)[0], edges)
        spread.set_yticks([])
        trace.plot(chains.T, lw=0.5, alpha=0.6)
        for axes in (spread, trace):
            axes.set_title(name, fontsize="medium", **AS_TYPED)
    return figure


def _beyond_bounds(posterior: Posterior, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Values of censored rows from one draw's distribution, given their bounds."""
    points, one = posterior.design.rows[rows], posterior.thinned(1)
    low, high = posterior.family.levels(one.observation(points), posterior.y.values[rows], points.known)
    return one.observation(points).quantile(rng.uniform(low, high).clip(1e-12, 1 - 1e-12))[0]


def _panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure((10 if count > 1 else 8, height), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _against_input(axes: Axes, posterior: Posterior, rows: np.ndarray, values: np.ndarray, most_ticks: int) -> None:
    first, *_ = *posterior.design.numbers, Column(np.arange(posterior.n_rows), "row")
    axes.plot(along(first, first.values[rows]), values, ".", color="0.2", markersize=3 if len(rows) < 1000 else 1)
    label_axis(axes.xaxis, first, most_ticks)
    warp_axis(axes, first, posterior.bound.mean.warp_of(0), most_ticks - 1)
