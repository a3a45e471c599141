"""A model's terms, sorted by how a method of fitting treats them, and the values from which a chain starts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from porbnet_stan.binding.draws import Draw
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.binding.predictor import LinearPredictor
from porbnet_stan.binding.simulate import draw_hyperparameters
from porbnet_stan.data.columns import Arrays
from porbnet_stan.data.design import Points
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.bias import Bias
from porbnet_stan.terms.formula_smooth import FormulaSmooth
from porbnet_stan.terms.group_effects import GroupEffects
from porbnet_stan.terms.product import Product
from porbnet_stan.terms.smooth import BoundSmooth


class PartStart(NamedTuple):
    """The hyperparameters of one term or of the family, and the standard normal coordinates of its process, g or h."""

    values: Values
    whitened: np.ndarray


class Start(NamedTuple):
    """All of a chain's first state but its units, weights, coefficients and effects."""

    family: PartStart
    smooths: Sequence[PartStart]
    groups: Sequence[PartStart]
    parameters: Mapping[str, "Start"] = {}  # of each that has a formula. Their own `family` is empty


class JointPrior:
    """A model's family, and one predictor's terms sorted by the moves that they need.

    The bias and the coefficients of all the linear terms form one vector, in which each is in units of its prior sd.
    """

    def __init__(
        self, predictor: LinearPredictor, family: BoundFamily, parameters: Mapping[str, "JointPrior"] | None = None
    ) -> None:
        self.predictor, self.family, self.parameters = predictor, family, dict(parameters or {})
        self.terms = predictor.terms
        (self.bias,) = predictor.numbered(Bias).values()
        self.smooths = [*predictor.smooths.values()]
        self.groups = [*predictor.numbered(GroupEffects).values()]
        sizes = {number: len(term.labels) for number, term in predictor.numbered(Product).items()}
        sizes |= {number: len(term.slopes) for number, term in predictor.smooths.items()}
        lines: dict[int, Product | FormulaSmooth] = {**predictor.numbered(Product), **predictor.smooths}
        self.linear = [lines[number] for number in sorted(lines)]
        ends = np.cumsum([1, *(sizes[number] for number in sorted(lines))])
        self.places: dict[Term, np.ndarray] = dict(
            zip(self.linear, map(np.arange, ends, ends[1:]), strict=False)
        )  # in that vector
        # A lone smooth sees the response itself, and its moves integrate all else out. It is then a PoRB-Net.
        self.lone = len(self.smooths) == 1 and not self.groups and self.smooths[0].can_be_lone(int(ends[-1]))
        # Those of the family, and of a lone smooth, whose NUTS moves the noise too.
        own = self.smooth.hyperparameters.values() if self.lone else ()
        self.hyperparameters = Hyperparameters([*family.hyperparameters.values(), *own])

    @classmethod
    def of(cls, bound: BoundModel) -> Self:
        """The prior of the mean. It holds that of each modelled parameter, whose family has nothing to learn."""
        bare = replace(bound.family, hyperparameters=Hyperparameters(), variation=None)
        return cls(bound.mean, bound.family, {name: cls(each, bare) for name, each in bound.parameters.items()})

    @property
    def smooth(self) -> BoundSmooth:
        """The units of the first smooth."""
        return self.smooths[0].units

    def columns(self, rows: Points) -> np.ndarray:
        """What the linear terms' coefficients multiply at some rows."""
        return np.hstack([np.empty((len(rows), 0)), *(term.columns(rows) for term in self.linear)])

    def rough_start(self, rng: np.random.Generator, given: Values | None = None) -> Start:
        """A start from the middle 80% of the priors, with the pilots' lengthscales, but for the `given` values.

        It serves where Laplace's method gives none.
        """

        def part(hyperparameters: Hyperparameters, coordinates: int, known: Values) -> PartStart:
            values = {**draw_hyperparameters(hyperparameters, rng, (), tail=0.1), **known, **(given or {})}
            return PartStart({name: values[name] for name in hyperparameters}, rng.normal(0, 0.5, coordinates))

        variation, units = self.family.variation, [each.units for each in self.smooths]
        return Start(
            family=part(self.family.hyperparameters, len(variation.squares) if variation else 0, {}),
            smooths=[part(each.hyperparameters, each.field.n_coordinates, each.pilot_values()) for each in units],
            groups=[part(each.hyperparameters, 0, {}) for each in self.groups],
            parameters={name: each.rough_start(rng) for name, each in self.parameters.items()},
        )

    def draw(
        self,
        own: Mapping[Term, Values],
        coefficients: np.ndarray,
        family: Values,
        statistics: Mapping[str, float],
    ) -> Draw:
        """A sampler's state as a fit stores it, given the smooths' and the groups' `own` draws and the bias's."""
        linear: dict[Term, Arrays] = {
            term: term.name_coefficients(coefficients[self.places[term]]) for term in self.linear
        }
        return Draw([{**own.get(term, {}), **linear.get(term, {})} for term in self.terms], family, statistics)
