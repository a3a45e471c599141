"""Rows whose y is only a bound. Their side is 1 if the true value lies above it, −1 if below, and else 0."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import MISSING, Arrays, Column
from porbnet_stan.data.containers import as_categories, plain_values
from porbnet_stan.families.base import Family

_SIDES = {"none": 0.0, "left": -1.0, "right": 1.0}


class Censorable(Family):
    """A family whose option ``censored`` may name the column of the sides. Its distribution has a `log_tail`."""

    censored: str | None

    @property
    def known(self) -> Mapping[str, str | float]:
        return {} if self.censored is None else {"censored": self.censored}

    @property
    def for_new_y(self) -> Self:
        return self.with_options(censored=None)

    def read_known(self, option: str, series: pd.Series) -> Arrays:
        return {option: read_sides(series)} if option == "censored" else super().read_known(option, series)

    def check_informative(self, known: Arrays) -> None:
        sides = np.unique(known.get("censored", 0))
        if len(sides) == 1 and sides[0]:
            side, way = ("right", "above") if sides[0] > 0 else ("left", "below")
            raise ValueError(
                f"The column {self.censored!r} marks every row as {side}-censored. Any f far enough {way} the bounds "
                'suits such rows, so the answer would come from the prior alone. Mark measured rows "none" or False.'
            )

    def notes(self, known: Arrays) -> list[str]:
        if not np.all(known.get("censored", 0)):
            return []
        return [
            f"The column {self.censored!r} marks every row as censored. The noise's sd can then be told from the scale "
            "of f only by how the bounds differ among rows that are otherwise alike. Else the prior sets both."
        ]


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
