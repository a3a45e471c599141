"""Labelled draws of what a user asks about whole curves. A box is its lowest and highest corners, as values of x."""

import numpy as np
import xarray as xr

from porbnet_stan.data.dates import as_durations
from porbnet_stan.data.design import Points
from porbnet_stan.results import features
from porbnet_stan.results.ensemble import Ensemble


def extremum(ensemble: Ensemble, box: np.ndarray, scale: str, sign: int) -> xr.Dataset:
    """Where f times `sign` is highest in the box, and f's height there."""
    x, bound = ensemble.x, ensemble.bound
    places, heights = features.extremum(ensemble.networks, bound.x_scaling.points(box).T, sign)
    places, heights = bound.x_scaling.to_user(places).clip(*box), bound.y_scaling.to_user(heights)
    names = ["location"] if box.ndim == 1 else [f"location_{name}" for name in x.names]
    found = {name: column.shown(each) for name, column, each in zip(names, x.columns, places.T, strict=True)}
    found["height"] = heights if scale == "link" else ensemble.family._link.inverse(heights)
    return xr.Dataset({name: ensemble.by_draw(values) for name, values in found.items()})


def integral(ensemble: Ensemble, box: np.ndarray, scale: str) -> xr.DataArray:
    """The integral of f over the box."""
    x, y, link = ensemble.bound.x_scaling, ensemble.bound.y_scaling, ensemble.family._link
    box = x.points(box).T
    if scale == "link" or link.is_identity:
        values = y.origin * np.ptp(box, axis=1).prod() + y.unit * ensemble.networks.integral(box)
    else:
        values = features.integral_of(lambda f: link.inverse(y.to_user(f)), ensemble.networks, box)
    return ensemble.by_draw(values * np.prod(x.unit)).rename("integral")


def upcrossings(ensemble: Ensemble, box: np.ndarray, height: float | None, scale: str) -> xr.DataArray:
    """How often f rises through a height within the box. By default the height is f's prior mean."""
    bound, level = ensemble.bound, 0.0
    if height is not None:
        level = bound.y_scaling.to_sampler(height if scale == "link" else ensemble.family._link.apply(height))
    counts = features.upcrossings(ensemble.networks, bound.x_scaling.points(box).T, level)
    return ensemble.by_draw(counts).rename("upcrossings")


def lengthscale(ensemble: Ensemble, points: Points) -> xr.DataArray:
    """The local lengthscale at each point, and with several inputs along each of them."""
    values, x = ensemble.lengthscale(points.x), ensemble.x
    if points.x.ndim > 1:
        return ensemble.by_point(values, points, "lengthscale", "input").assign_coords(input=x.names)
    return ensemble.by_point(as_durations(values[..., 0]) if x.clock else values[..., 0], points, "lengthscale")
