"""Checks on options, whose errors name the option."""

import math
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Executor
from numbers import Integral, Real

import numpy as np
import pandas as pd

from porbnet_stan.data.containers import is_name
from porbnet_stan.data.dates import DATES, DURATIONS, in_days, parse_date
from porbnet_stan.data.quantities import Nested, Quantity


def check_number(name: str, value: object, *, positive: bool = True) -> float:
    """Check that `value` is a finite real number, and above zero if `positive`. Returns it as a float."""
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not math.isfinite(value) or (positive and value <= 0):
        raise ValueError(f"{name} must be {'positive and ' if positive else ''}finite, not {value}.")
    return float(value)


def check_count(name: str, value: object, *, least: int = 1) -> None:
    """Check that `value` is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Check that `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_level(level: float) -> None:
    """Check that `level` is the probability of an interval."""
    if not 0 < check_number("level", level, positive=False) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.9 for a 90% interval, not {level}.")


def resolve_seed(seed: int | None) -> int:
    """The seed itself, or a fresh one for None, so that it can be recorded."""
    if seed is None:
        return int(np.random.default_rng().integers(2**63))
    check_count("seed", seed, least=0)
    return int(seed)


def check_quantity(name: str, value: object, *, positive: bool = True) -> Quantity:
    """Check that `value` is a number, a duration, or unless `positive` a date, and return it as a plain one."""
    if isinstance(value, DURATIONS) and not pd.isna(value):
        if positive and in_days(value) <= 0:
            raise ValueError(f"{name} must be positive, not {value}.")
        return pd.Timedelta(value)
    if isinstance(value, DATES) and not positive and not pd.isna(value):
        return pd.Timestamp(value)
    return check_number(name, value, positive=positive)


def check_array(name: str, value: object, *, positive: bool = True) -> Nested:
    """Check that `value` is a quantity, or a vector or matrix of them. Returns it alone or in nested tuples."""

    def nested(part: object) -> Nested:
        part = part[()] if isinstance(part, np.ndarray) else part
        if isinstance(part, Iterable) and pd.api.types.is_list_like(part, allow_sets=False):
            return tuple(map(nested, part))
        return check_quantity(name, part, positive=positive)

    checked = nested(value.to_numpy() if isinstance(value, pd.DataFrame) else value)
    array = np.array(checked, dtype=object)
    if array.ndim > 2 or array.size == 0 or any(isinstance(each, tuple) for each in array.flat):
        raise TypeError(f"{name} must be a number, or a vector or matrix of numbers, not {value!r}.")
    return checked


def check_lengths(name: str, value: object) -> Nested:
    """Check that `value` is a positive number, or one for each input. Returns it as a float or a tuple of them."""
    lengths = check_array(name, value)
    if np.ndim(lengths) > 1:
        raise TypeError(f"{name} must be a number, or one for each input, not {value!r}.")
    return lengths


def check_executor(executor: object) -> None:
    if executor is not None and not isinstance(executor, Executor):
        advice = " Pass its .get_executor()." if hasattr(executor, "get_executor") else ""
        raise TypeError(f"executor must be a concurrent.futures executor, not a {type(executor).__name__}.{advice}")


def check_name(name: str, value: object) -> None:
    """Check that `value` can name a column."""
    if not is_name(value):
        raise TypeError(f"{name} must be the name of a column, not {type(value).__name__} values. Put them in data=.")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")


def check_interval(name: str, value: object) -> tuple[Quantity, Quantity]:
    """Check that `value` is a pair of quantities or ISO 8601 dates, in increasing order. Returns it as a tuple."""
    if not (isinstance(value, Iterable) and np.iterable(value) and len(ends := list(value)) == 2):
        raise TypeError(f"{name} must be a pair (low, high), not {value!r}.")
    low, high = (
        check_quantity(f"Each end of {name}", parse_date(end, name) if isinstance(end, str) else end, positive=False)
        for end in ends
    )
    try:
        if low >= high:
            raise ValueError(f"{name} must run from low to high, not from {low} to {high}.")
    except TypeError:
        raise TypeError(f"The ends of {name} must be of one kind, not {low!r} and {high!r}.") from None
    return low, high


def check_box(name: str, value: object) -> tuple[Nested, ...]:
    """Check that `value` is an interval, or one for each input. Returns it as tuples."""
    if isinstance(value, list | tuple | np.ndarray) and len(value) and all(np.ndim(each) == 1 for each in value):
        return tuple(check_interval(name, each) for each in value)
    return check_interval(name, value)


def check_probabilities(given: float | Sequence[float]) -> list[float]:
    """One probability or several, as a list."""
    listed = np.atleast_1d(np.asarray(given, dtype=object)).tolist()
    listed = [check_number("Each of probabilities", each, positive=False) for each in listed]
    if not listed or not all(0 < each < 1 for each in listed):
        raise ValueError(f"probabilities must each lie between 0 and 1, as in [0.03, 0.5, 0.97], not {given!r}.")
    return listed
