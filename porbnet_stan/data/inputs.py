"""How a term of a formula reads the columns of x."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from porbnet_stan.data.calendars import Calendar
from porbnet_stan.data.columns import Column, side_by_side
from porbnet_stan.data.transforms import TRANSFORMS, Transform
from porbnet_stan.data.warps import Focus, Warp
from porbnet_stan.records import Record


class Input(NamedTuple):
    """A numeric column of x, or a function of one."""

    position: int
    transform: str | None = None  # the name of a formula's function, or of a `Calendar`
    warp: Warp | None = None  # of a smooth's input that has no transform

    @property
    def map(self) -> Transform:
        if self.warp:
            return self.warp.transform
        calendar = Calendar.named(self.transform)
        return calendar.transform if calendar else TRANSFORMS[self.transform]

    @property
    def elapsed(self) -> "Input":
        """The input without any calendar, whose days are all but the column's own."""
        return self if self.transform in TRANSFORMS else Input(self.position)

    def at(self, x: np.ndarray, order: int = 0) -> np.ndarray:
        """The values at rows of x, or their first or second derivative by the column."""
        transform = self.map
        with np.errstate(divide="ignore"):  # a root is infinitely steep at zero
            return (transform.apply, transform.first, transform.second)[order](x[:, self.position])

    def check(self, x: Column) -> None:
        """Refuse values at which the function is not defined."""
        column, transform = x.columns[self.position], self.map
        outside = ~transform.defined(column.values) & ~np.isnan(column.values)
        advice = " If it has zeros, log1p or sqrt will take them." * (self.transform == "log")
        column.refuse(outside, "too low", f"For {self.transform}, all must be {transform.domain}.{advice}")

    def record(self) -> list[object]:
        return [self.position, self.transform, *([[*map(list, self.warp.foci)]] if self.warp else [])]

    @classmethod
    def from_record(cls, record: list) -> Self:
        position, transform, *foci = record
        return cls(position, transform, Warp(tuple(Focus(*each) for each in foci[0])) if foci else None)


def own_column(inputs: Sequence[Input], x: Column) -> Column:
    """The inputs' values as a column of their own, whose messages still describe places in the user's units."""
    columns = x.columns
    return side_by_side(
        [
            replace(columns[each.position], values=each.at(x.values), transforms=(each.warp or each.elapsed.transform,))
            for each in inputs
        ]
    )


class Coding(NamedTuple):
    """The columns that one predictor brings to a product: a number less its center, or indicators of some levels."""

    input: Input
    center: float = 0.0
    codes: tuple[int, ...] | None = None  # a factor's levels that get a column

    def columns(self, x: np.ndarray, order: int, axis: int) -> np.ndarray:
        """The columns or their derivative along one of x's, with the shape (rows, columns)."""
        if order and axis != self.input.position:
            return np.zeros((len(x), 1 if self.codes is None else len(self.codes)))
        values = self.input.at(x, order)[:, None]
        if self.codes is not None:
            return (values == self.codes).astype(float)
        return values if order else values - self.center

    def record(self) -> Record:
        codes = None if self.codes is None else list(self.codes)
        return {"input": self.input.record(), "center": self.center, "codes": codes}

    @classmethod
    def from_record(cls, record: Record) -> "Coding":
        return cls(Input.from_record(record["input"]), record["center"], record["codes"] and tuple(record["codes"]))


def product_columns(codings: Sequence[Coding], x: np.ndarray, order: int = 0, axis: int = 0) -> np.ndarray:
    """Every product of one column from each coding, or its derivative by Leibniz's rule. The last varies fastest."""
    if not codings:
        return np.full((len(x), 1), float(order == 0))
    total = sum(
        math.comb(order, own)
        * codings[0].columns(x, own, axis)[:, :, None]
        * product_columns(codings[1:], x, order - own, axis)[:, None]
        for own in range(order + 1)
    )
    return np.reshape(total, (len(x), -1))


def count_bends(codings: Sequence[Coding], x: np.ndarray, axis: int) -> np.ndarray:
    """A rising function of a rising column of x, which gains one wherever the codings' functions of it bend much."""
    total = np.zeros(len(x))
    for each in codings:
        if each.input.position == axis and (each.input.transform or each.input.warp):
            values = each.input.at(x)
            total += values * max(1, 8 / np.ptp(values))
    return total
