"""Checks on options, whose errors name the option."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_number(name: str, value: object, *, positive: bool = True) -> None:
    """`value` is a finite real number, and above zero if `positive`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not math.isfinite(value) or (positive and value <= 0):
        raise ValueError(f"{name} must be {'positive and ' if positive else ''}finite, not {value}.")


def check_count(name: str, value: object, *, least: int = 1) -> None:
    """`value` is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """`value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_level(level: float) -> None:
    """`level` is the probability of an interval."""
    check_number("level", level, positive=False)
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.9 for a 90% interval, not {level}.")


def resolve_seed(seed: int | None) -> int:
    """The seed itself, or a fresh one for None, so that it can be recorded."""
    if seed is None:
        return int(np.random.default_rng().integers(2**63))
    check_count("seed", seed, least=0)
    return int(seed)


def check_array(name: str, value: Any, *, positive: bool = True) -> Any:
    """`value` is a number, or a vector or matrix of them. Returns it as a float or as nested tuples."""
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "iuf" or array.ndim > 2 or array.size == 0:
        raise TypeError(f"{name} must be a number, or a vector or matrix of numbers, not {value!r}.")
    for each in array.flat:
        check_number(name, each, positive=positive)
    values = array.astype(float).tolist()
    return values if array.ndim == 0 else tuple(values if array.ndim == 1 else map(tuple, values))


def check_lengths(name: str, value: Any) -> Any:
    """`value` is a positive number, or one for each input. Returns it as a float or a tuple of them."""
    lengths = check_array(name, value)
    if np.ndim(lengths) > 1:
        raise TypeError(f"{name} must be a number, or one for each input, not {value!r}.")
    return lengths


def check_name(name: str, value: object) -> None:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be the name of a column, not {type(value).__name__} values. Put them in data=.")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")


def check_interval(name: str, value: Any) -> tuple[float, float]:
    """`value` is a pair of finite numbers in increasing order. Returns it as a tuple of floats."""
    try:
        low, high = value
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a pair (low, high), not {value!r}.") from None
    for end in (low, high):
        check_number(f"Each end of {name}", end, positive=False)
    if low >= high:
        raise ValueError(f"{name} must run from low to high, not from {low} to {high}.")
    return float(low), float(high)


def check_box(name: str, value: Any) -> Any:
    """`value` is an interval, or one for each input. Returns it as tuples."""
    if isinstance(value, list | tuple | np.ndarray) and len(value) and all(np.ndim(each) == 1 for each in value):
        return tuple(check_interval(name, each) for each in value)
    return check_interval(name, value)
