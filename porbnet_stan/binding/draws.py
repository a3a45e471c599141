"""Draws of a bound model, as named arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from porbnet_stan.data.design import Arrays
from porbnet_stan.records import Record
from porbnet_stan.terms.network_draws import PER_UNIT


class Draw(NamedTuple):
    """One draw, complete enough that every prediction is a function of it."""

    terms: Sequence[Mapping[str, Any]]  # in the order of the model's terms
    family: Mapping[str, Any]
    statistics: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws one after another, and chain after chain.

    The first dimension of an array runs over the draws. The exception is a term whose number of units varies: it has
    the array ``n_units``, and its arrays of `PER_UNIT` run over the units of all draws.
    """

    count: int
    terms: tuple[Arrays, ...]
    family: Arrays
    statistics: Arrays  # the sampler's record of each draw

    @classmethod
    def collect(cls, draws: Sequence[Draw]) -> "Draws":
        def stack(parts: Sequence[Mapping[str, Any]], dtype: type | None = None) -> Arrays:
            values = {name: [part[name] for part in parts] for name in parts[0]}
            return {n: np.concatenate(v) if _per_unit(parts[0], n) else np.array(v, dtype) for n, v in values.items()}

        terms, family, statistics = zip(*draws, strict=True)
        return cls(len(draws), tuple(map(stack, zip(*terms, strict=True))), stack(family), stack(statistics, float))

    @classmethod
    def join(cls, runs: Sequence["Draws"]) -> "Draws":
        *terms, family, statistics = (
            {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            for parts in zip(*(run._parts for run in runs), strict=True)
        )
        return cls(sum(map(len, runs)), tuple(terms), family, statistics)

    def __len__(self) -> int:
        return self.count

    def select(self, keep: np.ndarray) -> "Draws":
        """The draws where the boolean array `keep` holds."""
        return self._subset(int(keep.sum()), keep, lambda sizes: np.repeat(keep, sizes))

    def between(self, start: int, stop: int) -> "Draws":
        """A view of a run of consecutive draws."""
        return self._subset(stop - start, slice(start, stop), lambda n: slice(n[:start].sum(), n[:stop].sum()))

    def take(self, order: np.ndarray) -> "Draws":
        """The draws with the given numbers, in that order."""

        def units(sizes: np.ndarray) -> np.ndarray:
            taken = sizes[order]
            return np.arange(taken.sum()) + (sizes.cumsum()[order] - taken.cumsum()).repeat(taken)

        return self._subset(len(order), order, units)

    def record(self) -> Record:
        terms = [dict(each) for each in self.terms]
        return {"count": self.count, "terms": terms, "family": dict(self.family), "statistics": dict(self.statistics)}

    @classmethod
    def from_record(cls, record: Record) -> "Draws":
        return cls(record["count"], tuple(record["terms"]), record["family"], record["statistics"])

    @property
    def _parts(self) -> list[Arrays]:
        return [*self.terms, self.family, self.statistics]

    def _subset(self, count: int, draws: Any, units: Callable[[np.ndarray], Any]) -> "Draws":
        """The draws of an index, where `units` gives the index of their units from the number in each draw."""
        *terms, family, statistics = (
            {name: values[units(part["n_units"]) if _per_unit(part, name) else draws] for name, values in part.items()}
            for part in self._parts
        )
        return Draws(count, tuple(terms), family, statistics)


def _per_unit(part: Mapping[str, Any], name: str) -> bool:
    return name in PER_UNIT and "n_units" in part
