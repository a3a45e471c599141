"""A box that holds all of a model's centers, and so limits its predictions. It has the shape (inputs, 2)."""

import numpy as np

from porbnet_stan.data.columns import Column


def checked_region(given: object, x: Column) -> np.ndarray:
    """The given region as an array of shape (inputs, 2), after checking that it holds the training inputs."""
    region, columns = np.array(given).reshape(-1, 2), x.columns
    if len(region) != len(columns):
        raise ValueError(f"region must have one pair (low, high) for each of the {len(columns)} inputs, not {given}.")
    for (low, high), column in zip(region, columns, strict=True):
        if not low <= column.values.min() <= column.values.max() <= high:
            ends = [column.describe(each) for each in (low, high, column.values.min(), column.values.max())]
            raise ValueError(
                f"region=({ends[0]}, {ends[1]}) must contain all of {column}, which runs from {ends[2]} to {ends[3]}."
            )
    return region


def check_inside(new: Column, training: Column, region: np.ndarray) -> None:
    """Refuse new inputs that lie outside the region."""
    for column, fitted, (low, high) in zip(new.columns, training.columns, region, strict=True):
        slack = 1e-9 * (high - low)  # for an end that has been rounded to a date
        if (outside := (column.values < low - slack) | (column.values > high + slack)).any():
            low, high, first = map(fitted.describe, (low, high, column.values[outside][0]))
            raise ValueError(
                f"{column} has {outside.sum()} of {len(outside)} values outside the model's region, from {low} "
                f"to {high}; the first is {first}. No unit lies there. Refit with a wider region=."
            )
