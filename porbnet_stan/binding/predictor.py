"""A sum of terms that gives one parameter of the distribution of y."""

from dataclasses import dataclass
from typing import Self

from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.links import Link
from porbnet_stan.records import Record
from porbnet_stan.terms.base import Term, read_term, record_term


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """In the user's units, the parameter is ``link.inverse(scaling.to_user(the sum of the terms))``.

    All the predictors of a model read their columns from one x.
    """

    terms: tuple[Term, ...]
    link: Link
    scaling: Scaling

    @property
    def needs(self) -> frozenset[int]:
        """The positions of the columns of x that the terms read."""
        return frozenset().union(*(term.needs for term in self.terms))

    def record(self) -> Record:
        """All but the link, which the family states."""
        return {"y_scaling": self.scaling.record(), "terms": [record_term(term) for term in self.terms]}

    @classmethod
    def from_record(cls, record: Record, link: Link) -> Self:
        return cls(tuple(map(read_term, record["terms"])), link, Scaling.from_record(record["y_scaling"]))
