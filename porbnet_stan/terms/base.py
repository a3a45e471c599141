"""The roles that a term can have. Every term is a `Term`, and most are an `AdditiveTerm` or a `Curve` too."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.design import Points
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.parameters.local import LocalParameter
from porbnet_stan.records import Kinds, Recorded
from porbnet_stan.terms.continuation import Continuation
from porbnet_stan.terms.network_draws import networks_of

Drawn = dict[str, float | np.ndarray]  # one draw of a term or of a family, as a fit stores it


class Term(Recorded):
    """One summand of a linear predictor. It names its parameters, and evaluates draws of them.

    A term holds no rows, so it is cheap to send to another process. Its methods take `draws`, its own arrays by name,
    and rows of the design's x. They give the term on the sampler's scale, and all else in the user's units. Where a
    method has the argument `training`, that is the design's own x.
    """

    kinds = Kinds["Term"]()

    @property
    @abstractmethod
    def needs(self) -> frozenset[int]:
        """The positions of the columns of x that the term reads."""

    @abstractmethod
    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        """The term's values, in a shape that broadcasts to (draws, points)."""

    @abstractmethod
    def differentiate(self, draws: Arrays, points: Points, order: int, axis: int) -> np.ndarray:
        """The first or second derivative along a column that it needs, per unit of the user's, shaped as `evaluate`."""

    @abstractmethod
    def count_widths(self, draws: Arrays, x: np.ndarray, axis: int) -> np.ndarray:
        """A rising function at rows of x that rise along one column. It gains one in the width of the finest detail."""

    def scalars(self, draws: Arrays, training: Column) -> Arrays:
        """The term's rows of a summary, beyond its hyperparameters, each with the shape (draws,)."""
        return {}

    def check_inputs(self, new: Column, training: Column) -> None:
        """Raise a ValueError if the term cannot be evaluated at new rows."""
        return


class AdditiveTerm(Term):
    """A term that a formula can write. It holds its own prior, so the samplers and Laplace's method can fit it."""

    text: str  # as a formula writes it

    @property
    def own_hyperparameters(self) -> Hyperparameters:
        """The scalars that a sampler moves for this term. The draws hold each under its name."""
        return Hyperparameters()

    @abstractmethod
    def simulate(self, values: Values, rng: np.random.Generator) -> Drawn:
        """One draw from the prior, given the hyperparameters."""

    def reported(self, draws: Arrays) -> Arrays:
        """The rows of a summary for the term's hyperparameters."""
        return self.own_hyperparameters.report(draws)


class Curve(Term):
    """One network over all the inputs of a model that is fitted to an x. Plots and searches take it as a whole."""

    @property
    @abstractmethod
    def x_scaling(self) -> Scaling[np.ndarray]:
        """The scaling of the inputs."""

    def networks(self, draws: Arrays) -> Networks:
        """The term as a function of the scaled inputs, unless it is `warped`."""
        return networks_of(draws)

    def differentiate(self, draws: Arrays, points: Points, order: int, axis: int) -> np.ndarray:
        return self.networks(draws)(self.x_scaling.points(points.x), order, axis) / self.x_scaling.unit[axis] ** order

    def continuation(self, draws: Arrays, box: np.ndarray) -> Continuation | None:
        """What the term adds to its networks within a scaled box of shape (inputs, 2), if anything."""
        return None

    @property
    def warped(self) -> bool:
        """Whether the networks take a warp of the one input, so that only `evaluate` gives the term."""
        return False

    @property
    def needs(self) -> frozenset[int]:
        return frozenset(range(len(self.x_scaling.unit)))

    def count_widths(self, draws: Arrays, x: np.ndarray, axis: int) -> np.ndarray:
        narrowest = self.networks(draws).inverse_widths[:, axis].max(initial=0)
        return self.x_scaling.points(x)[:, axis] * narrowest

    def lengthscale(self, draws: Arrays, x: np.ndarray) -> np.ndarray | None:
        """The local lengthscale, with the shape (draws, points, inputs), or None if the term has none."""
        return None

    def local_parameters(self, draws: Arrays) -> list[LocalParameter]:
        """The positive quantities of this term that change along x."""
        return []

    def arrays(self, draws: Arrays) -> Mapping[str, tuple[tuple[str, ...], np.ndarray]]:
        """The dimensions and draws of any further parameters that ArviZ should get."""
        return {}
