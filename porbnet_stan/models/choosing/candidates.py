"""The models among which the data choose."""

from typing import NamedTuple, Protocol, Self

from porbnet_stan.binding.model import Bindable, BoundModel
from porbnet_stan.families.base import Family
from porbnet_stan.laplace.approximation import Approximation
from porbnet_stan.terms.smooth_prior import Smooth


class Choosable(Bindable, Protocol):
    """What choosing asks of a model. `porbnet_stan.models.base.Model` describes these members."""

    @property
    def family(self) -> Family | None: ...

    def with_options(self, **changes: object) -> Self: ...

    def smooth_prior(self, text: str) -> Smooth | None: ...

    def with_smooth(self, text: str, **changes: object) -> Self: ...


class Trial(NamedTuple):
    """A model that Laplace's method has fitted."""

    model: Choosable
    approximation: Approximation
    margins: float = 0.0  # of all the changes that have led to it from the plain model
    lines: tuple[str, ...] = ()  # on those changes

    @property
    def bound(self) -> BoundModel:
        return self.approximation.bound


class Candidate(NamedTuple):
    """A change to a model, for which its residuals give some reason."""

    model: Choosable
    margin: float  # in nats: the gain in evidence without which the model stays as it is
    name: str  # for the printed fit
    overruled_by: str  # what to type
