"""The pictures of y that go with some families: a rootogram, stacked probabilities and survival curves."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from porbnet_stan.data.design import Points
from porbnet_stan.data.new_rows import hold
from porbnet_stan.results.answers import probabilities
from porbnet_stan.results.axes import (
    AS_TYPED,
    CURVE,
    add_legend,
    along,
    axes_or_new,
    grid_over,
    label_axis,
    label_categories,
    warp_axis,
)
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.intervals import summarise_draws
from porbnet_stan.results.sections import read_at

_MOST_DRAWS, _MOST_ROWS = 400, 5000  # of a rootogram
_MOST_BARS, _SHOWN = 40, 0.995  # and the share of the rows that they cover
_NODES = 200  # of a curve
_MOST_CURVES, _AVERAGED_ROWS, _AVERAGED_NODES = 10, 500, 60


def plot_rootogram(fit: Ensemble, axes: Axes | None, level: float) -> Axes:
    """Large counts share bars, and zero always has its own."""
    if not fit.family.discrete or fit.family.categories:
        raise ValueError(f"A rootogram is for counts, which {type(fit.family).__name__} does not describe.")
    axes, rng, fewer = axes_or_new(axes), np.random.default_rng(0), fit.thinned(_MOST_DRAWS)
    y = fit.design.response.values[rows := fit.bound.some_rows(_MOST_ROWS)]
    width = np.ceil((top := max(np.quantile(y, _SHOWN, method="higher"), 1)) / _MOST_BARS)
    edges = np.r_[-0.5, 0.5 + width * np.arange(np.ceil(top / width) + 1)]
    replicates = np.hstack(
        [fewer.observation(fit.design.rows[rows[some]]).sample(rng) for some in fewer.chunks(len(y))]
    )
    counts = np.array([np.histogram(each, edges)[0] for each in replicates])
    expected, observed = np.sqrt(counts.mean(axis=0)), np.sqrt(np.histogram(y, edges)[0])
    places = np.r_[-(width - 1) / 2, (edges[1:-1] + edges[2:]) / 2]
    _, _, lower, upper = summarise_draws(expected - np.sqrt(counts), level).T
    axes.use_sticky_edges = False
    bars = axes.bar(places, observed, 0.85 * width, expected - observed, color="0.75")
    band = axes.bar(places, upper - lower, width, lower, color=CURVE, alpha=0.25, lw=0)
    (line,) = axes.plot(places, expected, "o-", color=CURVE, markersize=4)
    axes.axhline(0, color="0.2", lw=0.8)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(axes, [bars[0], line, band[0]], ["observed", "expected", f"{100 * level:g}% for a bar's end"])
    return _finish(axes, fit.design.response.label, "square root of the number of rows")


def plot_probabilities(fit: Ensemble, axes: Axes | None, wrt: Hashable = None, at: object = None) -> Axes:
    """Areas along a number, or bars for the levels of a factor. A model with neither gets one bar."""
    design, at = fit.design, read_at(at)
    free = {p.name: i for i, p in enumerate(design.predictors) if p.role != "grouping" and p.name not in at}
    if wrt is not None and wrt not in free:
        raise ValueError(f"wrt must name a number or a factor that at= does not hold: one of {[*free]}, not {wrt!r}.")
    position, points, labels = free.get(wrt, next(iter(free.values()), None)), hold(design, at), [""]
    places = np.zeros(1)
    if position is not None:
        predictor, values = design.predictors[position], design.x.values[:, position]
        labels = [*map(predictor.label, range(len(predictor.levels)))]
        places = (
            np.arange(len(labels), dtype=float)
            if labels
            else grid_over(values, _NODES, fit.bound.mean.warp_of(position))
        )
        points = points[np.zeros(len(places), int)]
        points.x[:, position] = places
    fit.check_inputs(points.x, "at=")
    table, axes = probabilities(fit, points), axes_or_new(axes)
    shares, colours = table.to_numpy().T, mpl.colormaps["viridis"](np.linspace(0.05, 0.95, table.shape[1]))
    if labels or position is None:
        layers = zip(shares, shares.cumsum(axis=0) - shares, colours, strict=True)
        handles = [axes.bar(places, own, bottom=below, color=colour)[0] for own, below, colour in layers]
        label_categories(axes, labels, "" if position is None else design.x.columns[position].label)
    else:
        handles = [*axes.stackplot(along(column := design.x.columns[position], places), shares, colors=colours)]
        warp_axis(axes, column, fit.bound.mean.warp_of(position))
        label_axis(axes.xaxis, column)
        axes.set_xlim(*along(column, places[[0, -1]]))
    title = design.y.label if design.y else None
    names = [*map(str, table.columns)]
    add_legend(axes, handles[::-1], names[::-1], title=title, loc="upper left", bbox_to_anchor=(1, 1))
    axes.set(ylabel="probability", ylim=(0, 1))
    axes.margins(x=0)
    return axes


def plot_survival(fit: Ensemble, axes: Axes | None, level: float, points: Points | None = None) -> Axes:
    """A curve for each of the points, or else the training rows' average curve."""
    y = fit.design.response
    if fit.family.discrete or fit.link.is_identity:
        raise ValueError(
            f"Survival curves are for positive times, which {type(fit.family).__name__} does not describe."
        )
    if points is not None and len(points) > _MOST_CURVES:
        raise ValueError(f"Each row of x gets a curve, so pass at most {_MOST_CURVES} rows, not {len(points)}.")
    axes, handles = axes_or_new(axes), {}
    times = y.values.max() * np.linspace(1e-4, 1, _AVERAGED_NODES if points is None else _NODES) ** 2
    for number, (label, rows) in enumerate(_cohorts(fit, points)):
        own = (fit.thinned(_MOST_DRAWS) if points is None else fit).observation(rows)
        draws = np.column_stack([1 - own.cdf(np.full(len(rows), each)).mean(axis=1) for each in times])
        mean, _, lower, upper = summarise_draws(draws, level).T
        axes.fill_between(times, lower, upper, color=f"C{number}", alpha=0.22, lw=0)
        handles[axes.plot(times, mean, color=f"C{number}")[0]] = label
    if points is None and (sides := fit.design.known.get("censored", 0 * y.values)).min() >= 0:
        from scipy import stats  # slow to import

        steps = stats.ecdf(stats.CensoredData.right_censored(y.values, sides > 0)).sf
        line = axes.step(np.r_[0, steps.quantiles], np.r_[1, steps.probabilities], where="post", color="0.2", lw=1)
        handles[line[0]] = "Kaplan–Meier"
    add_legend(axes, [*handles], [*handles.values()])
    axes.set(xlim=(0, times[-1]), ylim=(0, 1.02))
    return _finish(axes, y.label, "probability of a greater value")


# By a family's `picture`. Each takes a fit and the axes.
PICTURES: dict[str | None, Callable[[Ensemble, Axes | None], Axes]] = {
    "rootogram": partial(plot_rootogram, level=0.9),
    "probabilities": plot_probabilities,
    "survival": partial(plot_survival, level=0.9),
}


def _cohorts(fit: Ensemble, points: Points | None) -> Iterator[tuple[str, Points]]:
    """The rows over which each survival curve is averaged, under a label that has the columns in which they differ."""
    if points is None:
        yield "the fit, averaged over the rows", fit.design.rows[fit.bound.some_rows(_AVERAGED_ROWS)]
        return
    columns = [*zip(fit.design.predictors, fit.x.columns, points.x.T, strict=True)]
    columns = [(p, x, v) for p, x, v in columns if np.ptp(v) or len(points) == 1]
    for row in range(len(points)):
        known = [(p, x, v[row]) for p, x, v in columns if not p.levels or 0 <= v[row] < len(p.levels)]
        words = (f"{x.label} = {p.label(int(v)) if p.levels else x.describe(v)}" for p, x, v in known)
        yield ", ".join(words) or f"row {row if points.index is None else points.index[row]}", points[row : row + 1]


def _finish(axes: Axes, across: str, up: str) -> Axes:
    axes.set_xlabel(across, **AS_TYPED)
    axes.set_ylabel(up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes
