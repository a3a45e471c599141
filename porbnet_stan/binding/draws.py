"""Draws of a bound model, as named arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.columns import Arrays
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.records import Record
from porbnet_stan.terms.network_draws import PER_UNIT

Index = np.ndarray | slice


class Draw(NamedTuple):
    """One draw, complete enough that every prediction is a function of it."""

    terms: Sequence[Values]  # in the order of the model's terms
    family: Values
    statistics: Mapping[str, float]
    parameters: Mapping[str, Sequence[Values]] = {}  # the terms of each parameter that has a formula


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
    parameters: Mapping[str, tuple[Arrays, ...]] = field(default_factory=dict)  # the terms of each that has a formula

    @classmethod
    def collect(cls, draws: Sequence[Draw]) -> "Draws":
        floats = [each._replace(statistics={n: float(v) for n, v in each.statistics.items()}) for each in draws]
        return _combine(len(draws), floats, stack)

    @classmethod
    def join(cls, runs: Sequence["Draws"]) -> "Draws":
        return _combine(
            sum(map(len, runs)), runs, lambda parts: {n: np.concatenate([each[n] for each in parts]) for n in parts[0]}
        )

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
        return {
            "count": self.count,
            "terms": [*map(dict, self.terms)],
            "family": dict(self.family),
            "statistics": dict(self.statistics),
        } | ({"parameters": {name: [*map(dict, t)] for name, t in self.parameters.items()}} if self.parameters else {})

    @classmethod
    def from_record(cls, record: Record) -> "Draws":
        parameters = {name: tuple(terms) for name, terms in record.get("parameters", {}).items()}
        return cls(record["count"], tuple(record["terms"]), record["family"], record["statistics"], parameters)

    def _subset(self, count: int, draws: Index, units: Callable[[np.ndarray], Index]) -> "Draws":
        """The draws of an index, where `units` gives the index of their units from the number in each draw."""

        def pick(parts: Sequence[Arrays]) -> Arrays:
            (part,) = parts
            return {name: v[units(part["n_units"]) if _per_unit(part, name) else draws] for name, v in part.items()}

        return _combine(count, [self], pick)


def stack(parts: Sequence[Values]) -> Arrays:
    """The arrays of one term or of the family, from its single draws."""
    values = {name: [part[name] for part in parts] for name in parts[0]}
    return {name: np.concatenate(v) if _per_unit(parts[0], name) else np.array(v) for name, v in values.items()}


def _combine(count: int, sources: Sequence[Draw | Draws], merge: Callable[[list[Values]], Arrays]) -> Draws:
    """Draws in which each part, such as a term's arrays, is merged from the same part of all the sources."""

    def terms(lists: list[Sequence[Values]]) -> tuple[Arrays, ...]:
        return tuple(merge(list(parts)) for parts in zip(*lists, strict=True))

    return Draws(
        count,
        terms([each.terms for each in sources]),
        merge([each.family for each in sources]),
        merge([each.statistics for each in sources]),
        {name: terms([each.parameters[name] for each in sources]) for name in sources[0].parameters},
    )


def _per_unit(part: Values, name: str) -> bool:
    return name in PER_UNIT and "n_units" in part
