"""No unit lies beyond a stated region, so the prior variance falls near its edge. This says when that matters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.columns import Column
from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.numerics.units import share_inside

EDGE_SHARE = 0.85  # of the prior variance at the end of the data; with less, an extrapolation shows the edge
_LEAST_SHARE = 0.7  # of the prior variance at an end of the data; on the edge itself, half is left


class Edges(NamedTuple):
    """A smooth's region and what lies within it, in the user's units."""

    region: np.ndarray  # (inputs, 2)
    training: Column  # the smooth's inputs
    lengthscale: Callable[[np.ndarray], np.ndarray]  # its median at values of the inputs, along each of them


def extrapolation_warning(edges: Edges, x: np.ndarray) -> str | None:
    """A sentence on the points x, if the edge has narrowed an interval beyond the data.

    Only what extrapolation adds counts here. `region_notes` reports on the edge's effect among the data.
    """
    own, ends = edges.training, _outermost(x)
    nearest = ends.clip(own.matrix.min(axis=0), own.matrix.max(axis=0))
    if np.array_equal(ends, nearest):
        return None
    there, within = (share_inside(each, edges.lengthscale(ends), edges.region) for each in (ends, nearest))
    shares = np.prod(there / within, axis=1)
    if shares.min() >= EDGE_SHARE:
        return None
    return (
        f"At x = {own.describe(ends[shares.argmin()])}, the edge of the region has cut the prior variance "
        f"of f by {1 - shares.min():.0%}, so intervals there are too narrow. Refit with a wider region=, or none."
    )


def region_notes(edges: Edges) -> list[str]:
    """A note that suggests a wider region, if the edge cuts much of the variance at an end of the data."""
    training, region = edges.training, edges.region
    x, ends = training.matrix, _outermost(training.matrix)
    ranges, inputs = np.ptp(x, axis=0), np.tile(np.arange(x.shape[1]), 2)
    own = np.arange(len(ends)), inputs  # for each of those rows, the input of which it is an end
    lengthscale = edges.lengthscale(ends)
    # Where f is all but flat, its lengthscale grows with the region. The widest default margin is enough.
    narrow = np.abs(ends[own] - region.T.ravel()) < 0.99 * DIMENSIONS[x.shape[1]].margins[1] * ranges[inputs]
    shares = np.where(narrow, share_inside(ends, lengthscale, region)[own], 1)
    if shares.min() >= _LEAST_SHARE:
        return []
    below, above = np.minimum(2 * lengthscale[own], ranges[inputs]).reshape(2, -1)
    wider = np.column_stack([np.minimum(region[:, 0], x.min(0) - below), np.maximum(region[:, 1], x.max(0) + above)])
    pairs = ", ".join(map(_pair, training.columns, wider))
    return [
        f"At x = {training.describe(ends[shares.argmin()])} the edge of the region cuts the prior variance of f "
        f"to {shares.min():.0%}. That matters most for extrapolation. To ease it, refit with "
        f"region={pairs if len(wider) == 1 else f'[{pairs}]'}."
    ]


def _outermost(x: np.ndarray) -> np.ndarray:
    """The rows at which each of the columns is lowest, and then those at which each is highest."""
    return x[np.r_[x.argmin(axis=0), x.argmax(axis=0)]]


def _pair(x: Column, ends: np.ndarray) -> str:
    """An interval of one input, as a user would write it."""
    form = "{}" if not x.clock else 'pd.Timedelta("{}")' if x.clock.origin is None else '"{}"'
    return f"({', '.join(form.format(x.describe(end)) for end in ends)})"
