"""How a covariate is coded as columns of a design matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import MISSING, Column, check_varies, read_column
from porbnet_stan.data.containers import as_categories, holds_categories, plain_values
from porbnet_stan.data.labels import locate, refuse_lookalikes, unified

MOST_COEFFICIENTS = 200
_ROLE = "a covariate"


@dataclass(frozen=True)
class NumericCovariate:
    """A numeric covariate has one coefficient, for the distance from its training mean."""

    name: Any
    mean: float
    sd: float

    @property
    def labels(self) -> list[str]:
        return [str(self.name)]

    @property
    def center(self) -> float:
        """The number that the coding subtracts from the column's own."""
        return self.mean

    def encode(self, series: pd.Series) -> np.ndarray:
        return read_column(series, _ROLE).values[:, None] - self.mean


@dataclass(frozen=True)
class CategoricalCovariate:
    """A categorical covariate has a coefficient for the difference of each category from the first."""

    name: Any
    levels: tuple[Any, ...]
    sd = 1.0

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[1:]]

    @property
    def center(self) -> float:
        """The coding subtracts nothing from booleans, which are the only categories that can be read as numbers."""
        return 0.0

    def encode(self, series: pd.Series) -> np.ndarray:
        return self.indicators(self.codes(series))

    def codes(self, series: pd.Series) -> np.ndarray:
        """Each row's position in `levels`."""
        column, series = _complete(series), as_categories(series).cat.remove_unused_categories()
        labels = [(each,) for each in plain_values(series.cat.categories)]
        codes = np.array(locate(labels, [(each,) for each in self.levels], [self.name]))[series.cat.codes]
        if (codes < 0).any():
            raise ValueError(
                f"{column} has the category {series[codes < 0].tolist()[0]!r}, which the fit has not seen. "
                f"It knows {', '.join(map(repr, self.levels))}."
            )
        return codes

    def indicators(self, codes: np.ndarray) -> np.ndarray:
        """A column of zeros and ones for each category but the first, given each row's position in `levels`."""
        return (codes[:, None] == np.arange(1, len(self.levels))).astype(float)


Covariate = NumericCovariate | CategoricalCovariate


def is_categorical(series: pd.Series) -> bool:
    """Whether a column holds text, booleans or categories."""
    return holds_categories(series) or pd.api.types.infer_dtype(series) == "boolean"


def learn_covariate(series: pd.Series, fallback: Covariate | None = None) -> Covariate:
    """The coding of a column. Text, booleans and categories are categorical, in the order of `as_categories`.

    A constant column is refused, unless it is part of a larger one whose coding is the `fallback`.
    """
    name, column = series.name, _complete(series)
    if not is_categorical(series):
        column = read_column(series, _ROLE)
        if fallback and np.ptp(column.values) == 0:
            return fallback
        check_varies(column)
        return NumericCovariate(name, float(column.values.mean()), float(column.values.std()))
    refuse_lookalikes([series])
    levels = tuple(plain_values(as_categories(unified(series)).cat.remove_unused_categories().cat.categories))
    if len(levels) == 1:
        if fallback:
            return fallback
        raise ValueError(f"{column} is constant ({levels[0]!r}); it needs at least two different values.")
    if len(levels) > MOST_COEFFICIENTS or (len(levels) == len(series) and len(levels) > 10):
        raise ValueError(
            f"{column} has {len(levels):,} categories in {len(series):,} rows, which is too many. "
            "If it holds numbers as text, convert it with pd.to_numeric."
        )
    return CategoricalCovariate(name, levels)


def _complete(series: pd.Series) -> Column:
    column = Column(np.empty(0), _ROLE, series.name, series.index)
    column.refuse(series.isna().to_numpy(), MISSING)
    return column
