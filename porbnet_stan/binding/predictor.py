"""A sum of terms that gives one parameter of the distribution of y."""

from dataclasses import dataclass
from typing import Self, TypeVar

from porbnet_stan.data.scaling import Scaling
from porbnet_stan.data.warps import Warp
from porbnet_stan.families.links import Link
from porbnet_stan.records import Record
from porbnet_stan.terms.base import AdditiveTerm, Term
from porbnet_stan.terms.formula_smooth import FormulaSmooth

Role = TypeVar("Role", bound=Term)


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """In the user's units, the parameter is ``link.inverse(scaling.to_user(the sum of the terms))``.

    All the predictors of a model read their columns from one x.
    """

    terms: tuple[Term, ...]
    link: Link
    scaling: Scaling[float]

    @property
    def needs(self) -> frozenset[int]:
        """The positions of the columns of x that the terms read."""
        return frozenset().union(*(term.needs for term in self.terms))

    @property
    def smooths(self) -> dict[int, FormulaSmooth]:
        return self.numbered(FormulaSmooth)

    @property
    def written(self) -> dict[int, AdditiveTerm]:
        """The terms that a formula names, by their numbers. The bias is not among them."""
        return {number: term for number, term in self.numbered(AdditiveTerm).items() if term.needs}

    @property
    def text(self) -> str:
        """The right side of the predictor's formula."""
        return " + ".join(dict.fromkeys(term.text for term in self.written.values())) or "1"

    def warp_of(self, position: int) -> Warp | None:
        """The warp of a column of x, if a smooth has one."""
        inputs = (each for smooth in self.smooths.values() for each in smooth.inputs)
        return next((each.warp for each in inputs if each.position == position and each.warp), None)

    def numbered(self, role: type[Role]) -> dict[int, Role]:
        """The terms that are instances of a class, by their numbers."""
        return {number: term for number, term in enumerate(self.terms) if isinstance(term, role)}

    def record(self) -> Record:
        """All but the link, which the family states."""
        return {"y_scaling": self.scaling.record(), "terms": [term.record_with_kind() for term in self.terms]}

    @classmethod
    def from_record(cls, record: Record, link: Link) -> Self:
        return cls(tuple(map(Term.read, record["terms"])), link, Scaling.from_record(record["y_scaling"]))
