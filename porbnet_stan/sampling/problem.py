"""A bound model and its data, as the samplers take them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from porbnet_stan.binding.draws import Draw
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.binding.simulate import draw_hyperparameters
from porbnet_stan.data.design import Arrays
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.sampling.rows import sorted_order
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.bias import Bias
from porbnet_stan.terms.formula_smooth import FormulaSmooth
from porbnet_stan.terms.group_effects import GroupEffects
from porbnet_stan.terms.linear import Linear
from porbnet_stan.terms.product import Product
from porbnet_stan.terms.smooth import BoundSmooth

_MOST_LONE_COEFFICIENTS = 20  # of a formula; more would slow each of the smooth's moves


class JointPrior:
    """A model's family, and its terms sorted by the moves that they need.

    The bias and the coefficients of all the linear terms form one vector, in which each is in units of its prior sd.
    """

    def __init__(self, terms: Sequence[Term], family: BoundFamily) -> None:
        self.terms, self.family = tuple(terms), family
        self.bias = next(term for term in terms if isinstance(term, Bias))
        self.smooths = [term for term in terms if isinstance(term, BoundSmooth | FormulaSmooth)]
        self.groups = [term for term in terms if isinstance(term, GroupEffects)]
        self.linear = [term for term in terms if isinstance(term, Linear | Product | FormulaSmooth)]
        sizes = [len(term.slopes if isinstance(term, FormulaSmooth) else term.labels) for term in self.linear]
        ends = np.cumsum([1, *sizes])
        self.places: dict[Term, np.ndarray] = dict(
            zip(self.linear, map(np.arange, ends, ends[1:]), strict=False)
        )  # in that vector
        # A lone smooth sees the response itself, and its moves integrate all else out. It is then a PoRB-Net.
        few = ends[-1] <= _MOST_LONE_COEFFICIENTS or not any(term.formula_text for term in terms)
        self.lone = len(self.smooths) == 1 and not self.groups and bool(few)
        # Those of the family, and of a lone smooth, whose NUTS moves the noise too.
        own = self.smooth.hyperparameters.values() if self.lone else ()
        self.hyperparameters = Hyperparameters([*family.hyperparameters.values(), *own])

    @property
    def smooth(self) -> BoundSmooth:
        """The units of the first smooth."""
        return units_of(self.smooths[0])

    def starting_values(self, rng: np.random.Generator) -> Values:
        """`hyperparameters` as a chain starts with them."""
        return scattered(self.hyperparameters, rng) | (self.smooth.start(rng) if self.lone else {})

    def draw(
        self,
        own: Mapping[Term, Mapping[str, Any]],
        coefficients: np.ndarray,
        family: Mapping[str, Any],
        statistics: Mapping[str, float],
    ) -> Draw:
        """A sampler's state as a fit stores it, given the smooths' and the groups' `own` draws and the bias's."""
        linear: dict[Term, Any] = {term: {"coefficients": coefficients[at]} for term, at in self.places.items()}
        return Draw([{**own.get(term, {}), **linear.get(term, {})} for term in self.terms], family, statistics)


@dataclass(frozen=True, eq=False)
class Problem:
    """A prior and the observations, which may be in any order."""

    prior: JointPrior
    x: np.ndarray  # (rows, inputs), under the model's scaling, which leaves a formula's predictors as they are
    y: np.ndarray  # as the family's move takes it
    covariates: np.ndarray  # (rows, coefficients), each column times its coefficient's prior sd
    known: Arrays  # such as errors, trials or exposures
    offset: float = 0.0  # the prior mean of the bias, for a family that cannot take it out of y

    @classmethod
    def of(cls, bound: BoundModel) -> "Problem":
        prior, rows = JointPrior(bound.terms, bound.family), bound.design.rows
        y, known = bound.family.specification._to_sampler(bound.design.response.values, rows.known, bound.y_scaling)
        columns: list[Any] = [np.empty((len(rows), 0)), *(term.columns(rows) for term in prior.linear)]
        return cls(prior, bound.x_scaling.points(rows.x), y, np.hstack(columns), known, bound.y_scaling.origin)

    def sorted(self) -> "Problem":
        """The same problem with its observations in the order of x."""
        order = sorted_order(self.x)
        known = {option: values[order] for option, values in self.known.items()}
        return replace(self, x=self.x[order], y=self.y[order], covariates=self.covariates[order], known=known)


def units_of(smooth: BoundSmooth | FormulaSmooth) -> BoundSmooth:
    return smooth.units if isinstance(smooth, FormulaSmooth) else smooth


def scattered(hyperparameters: Hyperparameters, rng: np.random.Generator) -> dict[str, Any]:
    """Values from the middle 80% of their priors, so that chains start apart."""
    return draw_hyperparameters(hyperparameters, rng, (), tail=0.1)


def gaussian_log_likelihood(squares: float, count: float, noise_sd: float) -> float:
    """The log likelihood of `count` residuals with the given sum of squares (eq. 6)."""
    return -0.5 * squares / noise_sd**2 - count * math.log(noise_sd * math.sqrt(2 * math.pi))
