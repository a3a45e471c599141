"""Rows whose y is only a bound. Their side is 1 if the true value lies above it, −1 if below, and else 0."""

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import MISSING, Column
from porbnet_stan.data.containers import as_categories, plain_values

_SIDES = {"none": 0.0, "left": -1.0, "right": 1.0}


def read_sides(series: pd.Series) -> np.ndarray:
    """Numbers are refused, since a status of 1 means an event in some packages and a censored row in others."""
    column = Column(np.empty(0), "censored", series.name, series.index)
    column.refuse(series.isna().to_numpy(), MISSING)
    categories = as_categories(series).cat
    words = plain_values(categories.categories)
    sides = [float(w) if isinstance(w, bool) else _SIDES.get(str(w).strip().casefold(), np.nan) for w in words]
    values = np.array(sides)[categories.codes]
    advice = (
        'It takes "none", "left" and "right", or booleans that are True for a right-censored row. '
        f"If 1 marks an event, as in R's Surv, pass a column that holds table[{series.name!r}] == 0."
    )
    column.refuse(np.isnan(values), "unknown", advice)
    return values
