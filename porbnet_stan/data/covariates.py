"""How a covariate is coded as columns of a design matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import MISSING, Column, check_varies, read_column

MOST_COEFFICIENTS = 200
_ROLE = "a covariate"
_CATEGORICAL = ("string", "categorical", "boolean")


@dataclass(frozen=True)
class NumericCovariate:
    """One coefficient, for the distance from the training mean."""

    name: str
    mean: float
    sd: float

    @property
    def labels(self) -> list[str]:
        return [self.name]

    @property
    def center(self) -> float | None:
        """The number that the coding subtracts from the column's own."""
        return self.mean

    def encode(self, series: pd.Series) -> np.ndarray:
        return read_column(series, _ROLE).values[:, None] - self.mean


@dataclass(frozen=True)
class CategoricalCovariate:
    """A coefficient for the difference of each category from the first."""

    name: str
    levels: tuple[Any, ...]
    sd = 1.0

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[1:]]

    @property
    def center(self) -> float | None:
        """None, since the coding of categories is not the column less a number."""
        return None

    def encode(self, series: pd.Series) -> np.ndarray:
        column = _complete(series)
        codes = pd.Index(self.levels, dtype=object).get_indexer(_plain(series))
        if (codes < 0).any():
            raise ValueError(
                f"{column} has the category {series[codes < 0].tolist()[0]!r}, which the fit has not seen. "
                f"It knows {', '.join(map(repr, self.levels))}."
            )
        return self.indicators(codes)

    def indicators(self, codes: np.ndarray) -> np.ndarray:
        """A column of zeros and ones for each category but the first, given each row's position in `levels`."""
        return (codes[:, None] == np.arange(1, len(self.levels))).astype(float)


Covariate = NumericCovariate | CategoricalCovariate


def learn_covariate(series: pd.Series) -> Covariate:
    """Text, booleans and pandas categories are categorical. Their order is pandas's, or else sorted."""
    name, column = str(series.name), _complete(series)
    if pd.api.types.infer_dtype(series) not in _CATEGORICAL:
        column = read_column(series, _ROLE)
        check_varies(column)
        return NumericCovariate(name, float(column.values.mean()), float(column.values.std()))
    levels = tuple(_plain(series.astype("category").cat.remove_unused_categories().cat.categories))
    if len(levels) == 1:
        raise ValueError(f"{column} is constant ({levels[0]!r}); it needs at least two different values.")
    if len(levels) > MOST_COEFFICIENTS or (len(levels) == len(series) and len(levels) > 10):
        raise ValueError(
            f"{column} has {len(levels):,} categories in {len(series):,} rows, which is too many. "
            "If it holds numbers as text, convert it with pd.to_numeric."
        )
    return CategoricalCovariate(name, levels)


def _plain(categories: pd.Series | pd.Index) -> list[Any]:
    """As values that a file can hold. Others, such as the intervals of pd.cut, go by their text."""
    return [each if isinstance(each, str | int | float) else str(each) for each in categories.tolist()]


def _complete(series: pd.Series) -> Column:
    column = Column(series.to_numpy(), _ROLE, series.name, series.index)
    column.refuse(series.isna().to_numpy(), MISSING)
    return column
