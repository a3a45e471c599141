"""The columns of a user's table that a model does not use. A fit checks its residuals against them, and keeps none."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import Column, read_numbers_or_times
from porbnet_stan.data.containers import Table, as_series, decoded

MOST_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class Unused:
    """A view of the table. Its methods take the positions of some of the model's rows."""

    table: Table
    used: Collection[Hashable]
    kept: np.ndarray  # which of the table's rows the model has

    def labels(self, rows: np.ndarray) -> Iterator[tuple[Hashable, np.ndarray]]:
        """The name and the codes of each column that could name groups. A missing label's code is −1."""
        for series in self._columns(rows):
            try:
                codes, labels = pd.factorize(series)
            except (TypeError, NotImplementedError):  # its cells are lists or the like
                continue
            measured = pd.api.types.is_float_dtype(labels) and (labels.to_numpy(float) % 1).any()
            if not measured and 1 < len(labels) <= 2 / 3 * np.count_nonzero(codes >= 0):
                yield series.name, codes

    def dates(self, rows: np.ndarray) -> Iterator[Column]:
        """Each column of dates, with NaN where one is missing."""
        for series in self._columns(rows):
            if series.dtype.kind == "M" and (present := series.notna().to_numpy()).any():
                column, values = read_numbers_or_times(series[present], "x"), np.full(len(rows), np.nan)
                values[present] = column.values
                yield replace(column, values=values, index=None)

    def _columns(self, rows: np.ndarray) -> Iterator[pd.Series]:
        positions = np.flatnonzero(self.kept)[rows]
        for name, source in islice((each for each in self.table.items() if each[0] not in self.used), MOST_COLUMNS):
            try:
                series = as_series(source, "x")
            except (TypeError, ValueError):  # a dict may hold anything beside its columns
                continue
            if len(series) == len(self.kept):
                yield decoded(series.iloc[positions]).rename(name)
