"""A response that holds two categories, such as yes and no, as failures and successes."""

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import Column, Levels, read_column
from porbnet_stan.data.containers import as_categories, as_series, has_index, holds_categories, plain_values, resolve
from porbnet_stan.data.labels import canonical, folded

# Words whose meaning is plain, in any letter case. It overrides any order.
_PAIRS = (("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"), ("failure", "success"), ("0", "1"))


def read_outcomes(source: object, data: object, levels: Levels | None = None) -> Column:
    """y, in which two categories have become 0 and 1. Numbers stay as they are, and missing values become NaN.

    Unless the `levels` are given or are words such as yes and no, the success is the second category.
    """
    source = resolve(source, "y", data)
    series = as_series(source, "y")
    if not holds_categories(series) or series.isna().all():
        return read_column(source, "y", complete=False)
    column = Column(np.empty(0), "y", series.name, series.index if has_index(source) else None)
    series = as_categories(series)
    levels = levels or _find_levels(series, column)
    codes = {_word(level): float(code) for code, level in enumerate(levels)}
    values = np.array([*(codes.get(_word(each), np.nan) for each in plain_values(series.cat.categories)), np.nan])
    values = values[series.cat.codes]  # a missing value has the code −1
    failure, success = map(repr, levels)
    column.refuse(np.isnan(values) & series.notna().to_numpy(), "unknown", f"The fit knows {failure} and {success}.")
    return Column(values, "y", column.name, column.index, levels=levels)


def _find_levels(series: pd.Series, column: Column) -> Levels:
    seen = {_word(each): each for each in plain_values(series.cat.remove_unused_categories().cat.categories)}
    for failure, success in _PAIRS:
        # A lone "f" could as well be female as false.
        if seen.keys() <= {failure, success} and [*seen] != ["f"]:
            return seen.get(failure, failure), seen.get(success, success)
    levels = [*seen.values()] if len(seen) > 1 else plain_values(series.cat.categories)
    if len(levels) != 2:
        raise ValueError(
            f"{column} must have two categories, a failure and a success, but it has {len(levels)}: "
            f"{', '.join(map(repr, levels[:6]))}{', ...' * (len(levels) > 6)}. Pass booleans, with True for a success."
        )
    return levels[0], levels[1]


def _word(level: object) -> str:
    """A category's canonical form, without differences of letter case."""
    return folded(canonical(level))
