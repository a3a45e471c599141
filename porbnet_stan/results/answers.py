"""Answers that take more than a sum of terms: lengthscales, the probabilities of ratings, and contrasts."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.dates import as_durations
from porbnet_stan.data.design import Points
from porbnet_stan.data.inputs import own_column
from porbnet_stan.data.ratings import scores_of
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws, widen_to_simultaneous
from porbnet_stan.results.quantity import Quantity
from porbnet_stan.results.selection import find_terms
from porbnet_stan.terms.base import Curve


def lengthscale(ensemble: Ensemble, new: object, term: str | None) -> xr.DataArray:
    """A smooth's local lengthscale at each of the user's rows, and with several inputs along each of them."""
    every = ensemble.bound.mean.smooths
    if term is None and not every and (curves := ensemble.drawn(Curve)):
        return _without_smooths(ensemble, new, *curves[0])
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


def _without_smooths(ensemble: Ensemble, new: object, curve: Curve, draws: Arrays) -> xr.DataArray:
    """The lengthscale of a reference model, whose one term is no smooth."""
    points = ensemble.read(new)
    if (lengths := curve.lengthscale(draws, points.x)) is None:
        name = type(ensemble.bound.model).__name__
        raise ValueError(f"A {name} has no lengthscale at each x: its units have their own widths.")
    return _lengths(ensemble, lengths, points, ensemble.design.inputs)


def _lengths(ensemble: Ensemble, values: np.ndarray, points: Points, x: Column) -> xr.DataArray:
    if x.values.ndim > 1:
        return ensemble.by_point(values, points, "lengthscale", "input").assign_coords(input=x.names)
    return ensemble.by_point(as_durations(values[..., 0]) if x.clock else values[..., 0], points, "lengthscale")
