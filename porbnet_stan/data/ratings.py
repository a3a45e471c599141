"""A response that holds ordered categories, such as poor, fair and good, as whole numbers."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import Column, Levels, read_column
from porbnet_stan.data.containers import as_categories, as_series, has_index, holds_categories, plain_values, resolve
from porbnet_stan.data.labels import canonical

MOST_CATEGORIES = 30
_WIDEST_SCALE = 10  # of whole numbers in steps of one, which is that from 0 to 10
_GIVE_ORDER = (
    "Give the order with Ordinal(categories=[...]), a pd.Categorical(..., ordered=True), or the command's --categories."
)


def read_ratings(source: object, data: object, levels: Levels | None = None) -> Column:
    """y as the scores of its categories, which are the `levels` if those are given. Missing values become NaN."""
    source = resolve(source, "y", data)
    series = as_series(source, "y")
    if series.isna().all():
        return read_column(source, "y")  # which refuses it
    column = Column(np.empty(0), "y", series.name, series.index if has_index(source) else None)
    coded = as_categories(series).cat
    if levels is None:
        levels = _stated_levels(coded.ordered, coded.categories, column) if holds_categories(series) else None
        levels = check_levels(levels or _whole_levels(read_column(source, "y", complete=False)), str(column))
    scores = dict(zip(map(canonical, levels), scores_of(levels), strict=True))
    values = np.array([*(scores.get(canonical(each), np.nan) for each in plain_values(coded.categories)), np.nan])
    values = values[coded.codes]  # a missing value has the code −1
    if (unknown := np.isnan(values) & series.notna().to_numpy()).any():
        first = plain_values(coded.categories)[coded.codes[unknown].iloc[0]]
        column.refuse(unknown, "unknown", f"It is {first!r}, and the categories are {list(levels)}.")
    return replace(column, values=values, levels=levels, ordered=True)


def scores_of(levels: Levels) -> np.ndarray:
    """The number that stands for each category: itself if they are rising whole numbers, and else its position."""
    whole = all(isinstance(each, int | float) and each % 1 == 0 for each in levels)
    return np.array(levels, float) if whole and np.all(np.diff(np.array(levels, float)) > 0) else np.r_[: len(levels)]


def check_levels(levels: Levels, owner: str) -> Levels:
    """Check and return the categories of a column or of an option."""
    if len(levels) < 2:
        raise ValueError(f"{owner} must have at least two categories, but it has only {list(levels)}.")
    if len(levels) > MOST_CATEGORIES:
        raise ValueError(f"{owner} has {len(levels)} categories, and the limit is {MOST_CATEGORIES}. Merge some.")
    if len(set(map(canonical, levels))) < len(levels):
        raise ValueError(f"{owner} has a category twice: {list(levels)}.")
    return levels


def _stated_levels(ordered: bool, categories: pd.Index, column: Column) -> Levels:
    """The categories of a column that has some. Numbers have an order of their own."""
    if not ordered and not pd.api.types.is_numeric_dtype(categories):
        shown = ", ".join(map(repr, plain_values(categories[:6]))) + ", ..." * (len(categories) > 6)
        raise ValueError(f"{column} holds the categories {shown}, but not their order. {_GIVE_ORDER}")
    return tuple(plain_values(categories if ordered else categories.sort_values()))


def _whole_levels(column: Column) -> Levels:
    """Every whole number from the least to the greatest, or on a wide scale such as 0, 25, 50, every step of it."""
    column.refuse(
        column.values % 1 > 0, "fractional", f"Ratings are whole numbers or ordered categories. {_GIVE_ORDER}"
    )
    seen = [int(each) for each in np.unique(column.values[~np.isnan(column.values)])]
    step = 1 if seen[-1] - seen[0] <= _WIDEST_SCALE else math.gcd(*(each - seen[0] for each in seen))
    if (seen[-1] - seen[0]) // step >= MOST_CATEGORIES:
        raise ValueError(
            f"{column} runs from {seen[0]} to {seen[-1]}, which makes more than {MOST_CATEGORIES} categories. Name "
            "them with Ordinal(categories=[...]), or fit counts with NegativeBinomial() and scores with Gaussian()."
        )
    return tuple(range(seen[0], seen[-1] + 1, step))
