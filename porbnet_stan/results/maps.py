"""Pictures of fits and priors with two or three inputs."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from porbnet_stan.data.columns import Column
from porbnet_stan.results.axes import AS_TYPED, along, label_axis, wrap_labels
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.terms.formula_smooth import FormulaSmooth

MOST_INPUTS = 3
_SIDE = 45  # points along each axis of a map
_SLICES = (1 / 6, 1 / 2, 5 / 6)  # quantiles of the third input
_COLOURS = {"mean of f": "viridis", "one draw of f": "viridis", "sd of f": "magma"}


def plot_maps(ensemble: Ensemble, examples: int) -> Figure:
    """Draw one map for each quantity. With a third input, each has a row of slices that share its colour scale."""
    x, columns = ensemble.design.inputs.values, ensemble.design.inputs.columns
    if x.shape[1] > MOST_INPUTS:
        raise ValueError(f"plot draws up to three inputs, not {x.shape[1]}. Plot predict() along a slice.")
    across, up = np.meshgrid(*np.linspace(x[:, :2].min(axis=0), x[:, :2].max(axis=0), _SIDE).T)
    grid, nearest = np.column_stack([across.ravel(), up.ravel()]), np.zeros(len(x), dtype=int)
    depths = np.quantile(x[:, 2], _SLICES) if x.shape[1] == 3 else np.empty(0)
    if len(depths):
        grid = np.column_stack([np.tile(grid, (len(depths), 1)), depths.repeat(len(grid))])
        nearest = np.abs(x[:, 2:] - depths).argmin(axis=1)
    maps = _quantities(ensemble, grid, examples)
    across, up = along(columns[0], across), along(columns[1], up)
    rows = [along(column, column.values) for column in columns[:2]]

    shape = (len(maps), len(depths)) if len(depths) else (2, 2) if len(maps) == 4 else (1, len(maps))
    size = (3.4 if len(depths) else 4.4) * shape[1] + bool(len(depths)), (3.0 if len(depths) else 3.8) * shape[0]
    figure, panels = plt.subplots(*shape, figsize=size, sharex=True, sharey=True, layout="constrained", squeeze=False)
    for row, (title, values) in zip(panels.reshape(len(maps), -1), maps.items(), strict=True):
        # A constant map still needs a range of colours.
        room = 0.05 * abs(values[0]) + 1e-300 if np.ptp(values) <= 1e-9 * np.abs(values).max() else 0.0
        limits = {"vmin": values.min() - room, "vmax": values.max() + room, "cmap": _COLOURS.get(title, "cividis")}
        for number, (axes, picture) in enumerate(zip(row, values.reshape(-1, _SIDE, _SIDE), strict=True)):
            mesh = axes.pcolormesh(across, up, picture, shading="gouraud", rasterized=True, **limits)
            style = {"markersize": 5 if len(x) <= 500 else 1.5, "markeredgewidth": 0.4 if len(x) <= 500 else 0}
            axes.plot(*(each[nearest == number] for each in rows), ".", color="white", markeredgecolor="0.2", **style)
            place = f" at {_slice_name(columns[2], depths[number])}" if len(depths) else ""
            axes.set_title(title + place, fontsize="medium", **AS_TYPED)
            if any(each.units.isotropic for each, _ in ensemble.drawn(FormulaSmooth)):
                axes.set_aspect("equal")
        figure.colorbar(mesh, ax=row, shrink=0.85)
    panels[0, 0].xaxis.set_major_locator(MaxNLocator(4))
    panels[0, 0].yaxis.set_major_locator(MaxNLocator(4))
    for axes in panels[-1]:
        label_axis(axes.xaxis, columns[0], most_ticks=5)
    for axes in panels[:, 0]:
        label_axis(axes.yaxis, columns[1], most_ticks=5)
    for axes in panels.flat:
        wrap_labels(axes)
    return figure


def _slice_name(column: Column, depth: float) -> str:
    return f"{column.label} = {column.describe(depth) if column.clock else format(depth, '.3g')}"


def _quantities(ensemble: Ensemble, grid: np.ndarray, examples: int) -> dict[str, np.ndarray]:
    points = ensemble.design.at_inputs(grid)
    chunks = [points.x[rows] for rows in ensemble.chunks(len(grid))]
    table = ensemble.predict(points, 0.9, "function")
    if examples:
        maps = {"one draw of f": np.concatenate([ensemble.at(chunk)[0] for chunk in chunks])}
    else:
        maps = {"mean of f": table["mean"].to_numpy()}
    if ensemble.n_draws > 1:
        maps["sd of f"] = table["sd"].to_numpy()
    for local in ensemble.local_parameters():
        maps[f"median {local.title}"] = np.concatenate([np.median(local.at(chunk), axis=0) for chunk in chunks])
    return maps
