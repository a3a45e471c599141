"""Pictures of fits and priors with two or three inputs."""

from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from porbnet_stan.design import Points

if TYPE_CHECKING:
    from porbnet_stan.results.curves import Curves

_SIDE = 45  # points along each axis of a map
_SLICES = (1 / 6, 1 / 2, 5 / 6)  # quantiles of the third input
_COLOURS = {"mean of f": "viridis", "one draw of f": "viridis", "sd of f": "magma"}


def plot_maps(curves: "Curves") -> Figure:
    """One map for each quantity. With a third input, each has a row of slices that share its colour scale."""
    x, names = curves._x.values, list(map(str, curves._x.names))
    if x.shape[1] > 3:
        raise ValueError(f"plot draws up to three inputs, not {x.shape[1]}. Plot predict() along a slice.")
    across, up = np.meshgrid(*np.linspace(x[:, :2].min(axis=0), x[:, :2].max(axis=0), _SIDE).T)
    grid, nearest = np.column_stack([across.ravel(), up.ravel()]), np.zeros(len(x), dtype=int)
    depths = np.quantile(x[:, 2], _SLICES) if x.shape[1] == 3 else np.empty(0)
    if len(depths):
        grid = np.column_stack([np.tile(grid, (len(depths), 1)), depths.repeat(len(grid))])
        nearest = np.abs(x[:, 2:] - depths).argmin(axis=1)
    maps = _quantities(curves, grid)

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
            axes.plot(*x[nearest == number, :2].T, ".", color="white", markeredgecolor="0.2", **style)
            place = f" at {names[2]} = {depths[number]:.3g}" if len(depths) else ""
            axes.set_title(title + place, parse_math=False, fontsize="medium")
            axes.locator_params(nbins=4)
            if getattr(curves.model, "isotropic", False):
                axes.set_aspect("equal")
        figure.colorbar(mesh, ax=row, shrink=0.85)
    for axes in panels[-1]:
        axes.set_xlabel(names[0], parse_math=False)
    for axes in panels[:, 0]:
        axes.set_ylabel(names[1], parse_math=False)
    return figure


def _quantities(curves: "Curves", grid: np.ndarray) -> dict[str, np.ndarray]:
    chunks = [grid[rows] for rows in curves._chunks(len(grid))]
    table = curves._predict(Points(grid), 0.9, "function")
    if curves._examples:
        maps = {"one draw of f": np.concatenate([curves._f(Points(chunk), "response")[0] for chunk in chunks])}
    else:
        maps = {"mean of f": table["mean"].to_numpy()}
    if curves._n_draws > 1:
        maps["sd of f"] = table["sd"].to_numpy()
    for name, curve in curves._positive_curves().items():
        maps[f"median {name}"] = np.concatenate([np.median(curve(chunk), axis=0) for chunk in chunks])
    return maps
