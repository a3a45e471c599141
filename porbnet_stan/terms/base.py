"""What every term of f offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from porbnet_stan.data.columns import Column
from porbnet_stan.data.design import Arrays, Points
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.parameters.local import LocalParameter
from porbnet_stan.records import Kinds, Record

_KINDS: Kinds["Term"] = Kinds()


class SmoothInput(NamedTuple):
    """An input along which a term can bend."""

    column: Column  # its values at some rows, as the term takes them
    position: int  # in the model's x
    covered: Any = True  # which of the rows the term concerns
    periodic: bool = False
    text: str | None = None  # the term, as a formula writes it
    lengthscale: Callable[[np.ndarray], np.ndarray] | None = None  # draws of it at such values, for a lone input


class Term(ABC):
    """One summand of f. It names its parameters, and evaluates draws of them.

    A term holds no rows, so it is cheap to send to another process. Its methods take `draws`, its own arrays by name,
    and inputs in the user's units. They give f on the sampler's scale, and all else in the user's units. Where a
    method has the argument `training`, that is the model's training inputs.
    """

    kind: ClassVar[str]  # the name by which a file knows the class

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            _KINDS.add(cls.kind, cls)

    @property
    def covariate(self) -> Any:
        """The name of the covariate that the term reads, or None. ``terms="smooth"`` leaves out those that read one."""
        return None

    @property
    def formula_text(self) -> str | None:
        """How a formula writes the term, if one does. The names of such a term's hyperparameters are its own."""
        return None

    @property
    def needs(self) -> frozenset[int]:
        """The positions of the columns of x that a formula's term reads."""
        return frozenset()

    @property
    def in_population(self) -> bool:
        """Whether ``terms="population"`` keeps the term."""
        return True

    @property
    def own_hyperparameters(self) -> Hyperparameters:
        """The scalars that a sampler moves for this term. The draws hold each under its name."""
        return Hyperparameters()

    @abstractmethod
    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        """The term's values, in a shape that broadcasts to (draws, points)."""

    @abstractmethod
    def differentiate(self, draws: Arrays, points: Points, order: int, axis: int) -> np.ndarray:
        """The first or second derivative along one input, per unit of the user's, in the shape of `evaluate`."""

    def networks(self, draws: Arrays, scaling: Scaling) -> Networks:
        """The term as a function of the inputs alone, on the given scale. A formula's terms have no such form."""
        raise NotImplementedError

    def count_widths(self, draws: Arrays, scaling: Scaling, x: np.ndarray, axis: int) -> np.ndarray:
        """A rising function at rows of x that rise along one input. It gains one in the width of the finest detail."""
        narrowest = self.networks(draws, scaling).inverse_widths[:, axis].max(initial=0)
        return scaling.points(x)[:, axis] * narrowest

    @abstractmethod
    def record(self) -> Record:
        """All that the term holds, but for its kind."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: Record) -> Self:
        """The inverse of `record`."""

    def simulate(self, values: Values, rng: np.random.Generator) -> dict[str, Any]:
        """One draw from the prior, given the hyperparameters."""
        raise TypeError(f"A {self.kind} term does not hold its prior. Its model's sample_prior draws from that.")

    def counts(self, draws: Arrays) -> Arrays:
        """The term's size in each draw, if that varies. These are the first rows of a summary."""
        return {}

    def reported(self, draws: Arrays) -> Arrays:
        """The rows of a summary for the term's hyperparameters."""
        return self.own_hyperparameters.report(draws)

    def watched(self, draws: Arrays, training: Column) -> Arrays:
        """Further quantities on which convergence is judged, each with the shape (draws,)."""
        return {}

    def scalars(self, draws: Arrays, training: Column) -> Arrays:
        """The rows of a summary beyond the counts and hyperparameters, each with the shape (draws,)."""
        return {}

    def arrays(self, draws: Arrays) -> Mapping[str, tuple[tuple[str, ...], np.ndarray]]:
        """The dimensions and draws of any further parameters that ArviZ should get."""
        return {}

    def effects(self, draws: Arrays) -> Arrays:
        """Parameters that are too many for a summary. ArviZ gets each as one label of the variable that they share."""
        return {}

    def local_parameters(self, draws: Arrays) -> list[LocalParameter]:
        """The positive quantities of this term that change along x."""
        return []

    def lengthscale(self, draws: Arrays, x: np.ndarray) -> np.ndarray | None:
        """The local lengthscale, with the shape (draws, points, inputs), or None if the term has none."""
        return None

    def smooth_inputs(self, draws: Arrays, x: Column) -> list[SmoothInput]:
        """The inputs along which the term can bend, at the given rows."""
        return []

    def check_inputs(self, new: Column, training: Column) -> None:
        """Raise a ValueError if the term cannot be evaluated at the new inputs."""
        return

    def edge_warning(self, draws: Arrays, x: np.ndarray, training: Column) -> str | None:
        """A sentence that says why the term's intervals at x are too narrow, if they are."""
        return None

    def notes(self, draws: Arrays, training: Column) -> list[str]:
        """Advice on a posterior that presses against one of the term's limits."""
        return []


def record_term(term: Term) -> Record:
    return {"kind": term.kind, **term.record()}


def read_term(record: Record) -> Term:
    return _KINDS[record["kind"]].from_record(record)
