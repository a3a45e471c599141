"""Data files, and the score of Table 1 of Coker et al. (2020).

Each file has the columns x (or x1, x2 and perhaps x3), y, and split, which is "train" or "test". A score is the mean
log predictive density of the test rows, after y is divided by its largest distance from the training mean.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

import porbnet_stan as pn


class Split(NamedTuple):
    train: pd.DataFrame
    test: pd.DataFrame

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Split":
        return cls(table[table.split == "train"], table[table.split == "test"])

    @property
    def unit(self) -> float:
        return np.abs(self.train.y - self.train.y.mean()).max()

    def score(self, fit: pn.Fit) -> float:
        return fit.log_predictive_density(self.test, "y").mean() + np.log(self.unit)


def inputs_of(table: pd.DataFrame) -> list[str]:
    return [name for name in ("x", "x1", "x2", "x3") if name in table]


def is_scorable(table: pd.DataFrame) -> bool:
    return bool(inputs_of(table)) and {"y", "split"} <= set(table)
