"""Labelled draws of what a user asks about whole curves. A box is its lowest and highest corners, as values of x."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from porbnet_stan.data.columns import Column
from porbnet_stan.data.dates import as_durations
from porbnet_stan.data.design import Points
from porbnet_stan.data.inputs import own_column
from porbnet_stan.data.ratings import scores_of
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.results import features
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws, widen_to_simultaneous
from porbnet_stan.results.quantity import Quantity
from porbnet_stan.results.selection import find_terms
from porbnet_stan.terms.base import Curve

_NODES_PER_WIDTH = 3  # of the narrowest unit, in a quadrature
_NODES = {2: (40, 150), 3: (20, 35)}  # the fewest and the most along each of so many inputs


def extremum(ensemble: Ensemble, box: np.ndarray, scale: str, sign: int) -> xr.Dataset:
    """Where f times `sign` is highest in the box, and f's height there."""
    x, bound = ensemble.design.inputs, ensemble.bound
    if scale != "link" and not ensemble.link.sufficient:
        raise ValueError('Under this family the mean of y is searched along one input. Pass wrt=, or scale="link".')
    scaled = bound.x_scaling.points(box).T
    places, heights = features.extremum(ensemble.curves(scaled), scaled, sign)
    places, heights = bound.x_scaling.to_user(places).clip(*box), bound.y_scaling.to_user(heights)
    names = ["location"] if box.ndim == 1 else [f"location_{name}" for name in x.names]
    found = {name: column.shown(each) for name, column, each in zip(names, x.columns, places.T, strict=True)}
    found["height"] = heights if scale == "link" else ensemble.link.inverse(heights)
    return xr.Dataset({name: ensemble.by_draw(values) for name, values in found.items()})


def integral(ensemble: Ensemble, box: np.ndarray, scale: str) -> xr.DataArray:
    """The integral of f over the box."""
    x, y, link = ensemble.bound.x_scaling, ensemble.bound.y_scaling, ensemble.link
    if scale != "link" and not link.sufficient:
        return ensemble.by_draw(_integral_of_mean(ensemble, box)).rename("integral")
    curves, linked = ensemble.curves(box := x.points(box).T), scale == "response" and not link.is_identity
    if isinstance(curves, Networks) and not linked:
        values = y.origin * np.ptp(box, axis=1).prod() + y.unit * curves.integral(box)
    else:
        values = features.integral_of(lambda f: link.inverse(y.to_user(f)) if linked else y.to_user(f), curves, box)
    return ensemble.by_draw(values * np.prod(x.unit)).rename("integral")


def upcrossings(ensemble: Ensemble, box: np.ndarray, height: float | None, scale: str) -> xr.DataArray:
    """How often f rises through a height within the box. By default the height is f's prior mean."""
    bound, level = ensemble.bound, 0.0
    if height is not None:
        level = bound.y_scaling.to_sampler(height if scale == "link" else ensemble.link.apply(height))
    scaled = bound.x_scaling.points(box).T
    counts = features.upcrossings(ensemble.curves(scaled), scaled, level)
    return ensemble.by_draw(counts).rename("upcrossings")


def lengthscale(ensemble: Ensemble, new: Any, term: str | None) -> xr.DataArray:
    """A smooth's local lengthscale at each of the user's rows, and with several inputs along each of them."""
    for curve, draws in ensemble.drawn(Curve) if term is None else ():
        points = ensemble.read(new, Quantity(needs=curve.needs))
        if (lengths := curve.lengthscale(draws, points.x)) is None:
            name = type(ensemble.bound.model).__name__
            raise ValueError(f"A {name} has no lengthscale at each x: its units have their own widths.")
        return _lengths(ensemble, lengths, points, ensemble.design.inputs)
    every = ensemble.bound.mean.smooths
    smooths = every if term is None else {n: every[n] for n in find_terms(ensemble.bound, term) if n in every}
    if len({each.text for each in smooths.values()}) != 1:
        texts = dict.fromkeys(each.text for each in every.values())
        raise ValueError(f"term= must name one of the model's smooths, which are {list(texts)}.")
    first = next(iter(smooths.values()))
    needs = first.needs if len(smooths) > 1 else frozenset(each.position for each in first.inputs)
    points = ensemble.read(new, Quantity(terms=tuple(smooths), needs=needs))
    values = np.empty((ensemble.n_draws, len(points), len(first.inputs)))
    for number, smooth in smooths.items():
        rows = smooth.covers(points.x) if len(smooths) > 1 else slice(None)
        values[:, rows] = smooth.lengthscale(ensemble.draws.terms[number], points.x[rows])
    return _lengths(ensemble, values, points, own_column(first.inputs, ensemble.x))


def probabilities(ensemble: Ensemble, points: Points) -> pd.DataFrame:
    """The probability of each category of ratings at each point."""
    if not (categories := ensemble.family.categories):
        name = type(ensemble.family).__name__
        raise ValueError(f"Only Ordinal has categories, and this family is {name}. Call predict or predict_quantiles.")
    return pd.DataFrame(ensemble.probabilities(points, scores_of(tuple(categories))), points.index, list(categories))


def contrast(
    ensemble: Ensemble, sides: Sequence[tuple[Points, Quantity]], level: float, simultaneous: bool
) -> pd.DataFrame:
    """The summary of the first side less the second, row by row. A side of one row serves for all of the other's."""
    first, second = (points for points, _ in sides)
    if len(first) != len(second) and 1 not in (len(first), len(second)):
        raise ValueError(
            f"The two tables must have as many rows, or one a single row, not {len(first)} and {len(second)}."
        )
    longer = second if len(second) > len(first) else first

    def differences() -> Iterator[np.ndarray]:
        for rows in ensemble.chunks(len(longer)):
            yield np.subtract(*(ensemble.values(each[rows] if len(each) > 1 else each, asked) for each, asked in sides))

    summaries = [summarise_draws(each, level) for each in differences()]
    table = pd.DataFrame(np.concatenate(summaries), longer.index, SUMMARY_COLUMNS)
    if simultaneous:
        table[["lower", "upper"]] = widen_to_simultaneous(differences(), level)
    return table


def _integral_of_mean(ensemble: Ensemble, box: np.ndarray) -> np.ndarray:
    """The integral of the mean of y over a box of several inputs, by a product of Gauss–Legendre rules."""
    scaled = ensemble.bound.x_scaling.points(box).T
    widths = np.ptp(scaled, axis=1) / ensemble.curves(scaled).narrowest(scaled)
    counts = np.ceil(_NODES_PER_WIDTH * widths).clip(*_NODES[box.shape[1]]).astype(int)
    rules = [np.polynomial.legendre.leggauss(count) for count in counts]
    places, masses = (
        np.stack(np.meshgrid(*each), axis=-1).reshape(-1, len(rules)) for each in zip(*rules, strict=True)
    )
    points = ensemble.design.at_inputs(box.mean(axis=0) + places * np.ptp(box, axis=0) / 2)
    mass = np.prod(masses * np.ptp(box, axis=0) / 2, axis=1)
    return np.sum([ensemble.f(points[rows], "response") @ mass[rows] for rows in ensemble.chunks(len(points))], axis=0)


def _lengths(ensemble: Ensemble, values: np.ndarray, points: Points, x: Column) -> xr.DataArray:
    if x.values.ndim > 1:
        return ensemble.by_point(values, points, "lengthscale", "input").assign_coords(input=x.names)
    return ensemble.by_point(as_durations(values[..., 0]) if x.clock else values[..., 0], points, "lengthscale")
