"""Convert a model's options between Timedeltas and dates, which the user gives, and days, which the package uses."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import Column
from porbnet_stan.data.dates import as_durations, in_days
from porbnet_stan.data.quantities import Nested, Quantity, Warps
from porbnet_stan.data.warps import Focus, Warp
from porbnet_stan.priors import Prior
from porbnet_stan.records import Record, Specification

Stated = TypeVar("Stated", bound=Specification)

_PARTS = ("intensity", "family")
LENGTHS = (
    "lengthscale",
    "min_lengthscale",
    "median_lengthscale",
    "gp_lengthscale",
    "varying_lengthscale",
    "center_sd",
    "center_spread",
)
# The options that are places, each with the axis that runs over the inputs if there are several.
_PLACES = {"region": 0, "centers": -1, "origin": 0}


def model_in_days(model: Stated, x: Column) -> Stated:
    """A copy of the model with its durations and dates as numbers of days.

    With several inputs a length may stand for all of them, so a number is allowed there, and counts days.
    """
    changes = {}
    for name, value in _given(model).items():
        if name in _PARTS:
            changes[name] = model_in_days(value, x)
        elif name in LENGTHS:
            changes[name] = map_lengths(value, partial(_length_in_days, name, x))
            if isinstance(value, Prior) and x.clock and not value.in_time:
                raise TypeError(
                    f"{x} holds {x.clock.kind}, so {name}'s prior needs Timedeltas, which Gamma cannot take."
                )
        elif name in _PLACES:
            changes[name] = _map_places(value, name, x, _place_in_days)
    return model.with_options(**changes)


def model_in_time(resolved: Stated, request: Stated, x: Column) -> Stated:
    """Turn a resolved model's days back into durations and dates. What the request gave stays as it was given."""
    if not any(x.clocks):
        return resolved
    changes = {}
    for name, value in _given(resolved).items():
        if name in _PARTS:
            changes[name] = model_in_time(value, request.options[name], x)
        elif (name in LENGTHS or name in _PLACES) and request.options[name] is not None:
            changes[name] = request.options[name]
        elif name in LENGTHS and x.clock:
            changes[name] = map_lengths(value, lambda days: pd.Timedelta(as_durations(days)))
        elif name in _PLACES:
            changes[name] = _map_places(value, name, x, lambda _, c, day: c.clock.times(day)[0] if c.clock else day)
    return resolved.with_options(**changes)


def places_in_days(name: str, box: tuple[Nested, ...], x: Column) -> np.ndarray:
    """Convert the dates or durations of an interval, or of one interval for each input, to days."""
    return np.array(_map_places(box, name, x, _place_in_days))


def warp_in_days(foci: Sequence[tuple[Quantity, Quantity]], x: Column) -> Warp | None:
    """The warp of a lone input, from the centers and widths that a user has given."""
    if foci and x.values.ndim > 1:
        raise ValueError("A warp is for a smooth of one input. For a surface, a formula can write s(log(x), z).")
    parts = (Focus(_place_in_days("warp", x, c), _length_in_days("warp's width", x, width)) for c, width in foci)
    return Warp(tuple(parts)) if foci else None


def warp_in_time(warp: Warp | None, x: Column) -> Warps:
    """A warp as a user would give it."""
    if warp is None:
        return False
    foci = [(x.clock.times(c)[0], pd.Timedelta(as_durations(w))) if x.clock else (c, w) for c, w in warp.foci]
    return tuple(foci) if len(foci) > 1 else foci[0]


def _given(model: Specification) -> Record:
    values = model.options
    return {name: value for name, value in values.items() if value is not None and not callable(value)}


def map_lengths(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Convert a length, each of several, or the parameters of its prior that are lengths."""
    if isinstance(value, Prior):
        return value.with_options(**{name: convert(value.options[name]) for name in value.lengths})
    return tuple(map_lengths(each, convert) for each in value) if isinstance(value, tuple) else convert(value)


def _map_places(
    value: Nested, name: str, x: Column, convert: Callable[..., Quantity], at: tuple[int, ...] = ()
) -> Nested:
    if isinstance(value, tuple):
        return tuple(_map_places(each, name, x, convert, (*at, i)) for i, each in enumerate(value))
    columns, position = x.columns, at[_PLACES.get(name, 0)] if at else 0
    # A wrong shape is reported later, by the code that knows the right one.
    return convert(name, columns[position % len(columns)], value)


def _length_in_days(name: str, x: Column, length: Quantity) -> float:
    if isinstance(length, pd.Timestamp):
        raise TypeError(f"{name} is a length, so it cannot be the date {length}.")
    if x.clock and not isinstance(length, pd.Timedelta) and length != 0:
        raise TypeError(
            f"{x} holds {x.clock.kind}, so {name} needs a Timedelta, such as pd.Timedelta(days={length:g})."
        )
    if isinstance(length, pd.Timedelta) and not any(x.clocks):
        raise TypeError(f"{name} is a duration, but {x} holds numbers. Give it in their unit.")
    return in_days(length)


def _place_in_days(name: str, column: Column, place: Quantity) -> float:
    if column.clock:
        return float(column.clock.days([place], name)[0])
    if not isinstance(place, float):
        raise TypeError(f"{name} has the time {place}, but {column} holds numbers.")
    return place
