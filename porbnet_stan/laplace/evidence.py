"""The evidence for hyperparameters: the likelihood with every weight, coefficient and effect integrated out.

With u for those latent values, ℓ for the log likelihood and W for its weights at their mode, Laplace's method gives

    log evidence = ℓ(X u) − |u|² / 2 − log det(I + X' W X) / 2

That is exact where ℓ is quadratic in f, as it is under a Gaussian noise.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from porbnet_stan.binding.joint_prior import JointPrior
from porbnet_stan.data.design import Points
from porbnet_stan.laplace.factor import Level
from porbnet_stan.laplace.groups import GroupPart, nested_chain
from porbnet_stan.laplace.latent_mode import climb
from porbnet_stan.laplace.likelihood import Expansion, Likelihood
from porbnet_stan.laplace.parts import Basis, Coefficients, Part, Setting
from porbnet_stan.laplace.products import Products
from porbnet_stan.laplace.regression import Layout, Regression, consecutive
from porbnet_stan.laplace.smooths import SmoothPart
from porbnet_stan.numerics.chunks import chunks

_MOST_FACTORISATIONS = 60  # in the search for one latent mode
_LONGEST_JUMP = 3.0  # of f in the first step of that search
_MOST_SHIFTS, _LEAST_SHIFT = 10, 0.03  # of the level of f, before a conditional is taken


class Unreachable(ValueError):
    """Laplace's method cannot take on a model that the sampler can."""


class Conditional(NamedTuple):
    """The Gaussian that stands for the latent values, given the hyperparameters' coordinates."""

    free: np.ndarray
    regression: Regression
    latent: np.ndarray  # its center
    expansion: Expansion  # whose weights the regression has
    log_evidence: float


class Evidence:
    """One predictor's parts at the rows. The coordinates are each part's in turn, and then the likelihood's."""

    def __init__(self, prior: JointPrior, rows: Points, likelihood: Likelihood, most_crossed: int) -> None:
        self.prior, self.likelihood, x = prior, likelihood, rows.x
        self.smooths = [SmoothPart(term, x) for term in self.prior.smooths]
        self.groups = [GroupPart(term, x) for term in self.prior.groups]
        self.coefficients = Coefficients(_linear_design(prior, rows))
        eliminated = nested_chain(self.groups, self.likelihood.earlier)
        _check_dense([each for each in self.groups if each not in eliminated], most_crossed)
        others = [each for each in (*self.groups, *self.smooths, self.coefficients) if each not in eliminated]
        self.parts: list[Part] = [*eliminated, *others]

        design = sparse.hstack([part.design for part in self.parts], format="csr")
        nodes = consecutive([part.design.shape[1] for part in self.parts])
        self.layout = Layout(design, design.T, nodes, [Level(len(p.term.groups), p.term.width) for p in eliminated])
        self.coordinates = [*(part.coordinates for part in self.parts), self.likelihood.coordinates]
        self.places = consecutive([each.size for each in self.coordinates])

    def under(self, likelihood: Likelihood) -> Self:
        """The same parts under a likelihood that has the same coordinates."""
        other = copy.copy(self)
        other.likelihood = likelihood
        return other

    def start(self) -> np.ndarray:
        """The coordinates from which the search starts."""
        return np.concatenate([*(part.start() for part in self.parts), self.likelihood.coordinates.start({})])

    def at(self, free: np.ndarray, near: Conditional | None = None, keep_lattices: bool = True) -> Conditional:
        """The conditional around the latent mode. A `near` one gives a start, and whatever need not be found again."""
        parameters = self.likelihood.row_parameters(free[self.places[-1]])
        expansion = self.likelihood.expand(near.expansion.f if near else self.likelihood.rough_f(), parameters)
        earlier = near.regression.bases if near and keep_lattices else [None] * len(self.parts)
        bases = [
            part.basis(Setting(free[own], part.information(expansion.weights), earlier=before))
            for part, own, before in zip(self.parts, self.places, earlier, strict=False)
        ]
        # New weights cost a pass over the rows, and those of a near conditional will do until the mode is found.
        weighted = near.expansion if near and not self.likelihood.quadratic else expansion
        regression = self._regression(bases, weighted, near and near.regression)
        latent = regression.factor.solve(regression.from_rows(expansion.score + weighted.times(expansion.f)))
        if self.likelihood.quadratic:
            expansion = self.likelihood.expand(regression.at_rows(latent), parameters)
        else:
            if not np.abs(regression.at_rows(latent) - expansion.f).max() < _LONGEST_JUMP:
                # Far from f the expansion is wrong, so the search starts from the nearest f that the bases give.
                latent = regression.factor.solve(regression.from_rows(weighted.times(expansion.f)))
            for _ in range(_MOST_FACTORISATIONS):
                latent, expansion, found = climb(regression, latent, lambda f: self.likelihood.expand(f, parameters))
                regression = self._regression(bases, expansion, regression)
                if found:
                    break
            else:
                raise np.linalg.LinAlgError("The mode of the weights was not found.")
        value = expansion.log_likelihoods.sum() - 0.5 * latent @ latent - regression.factor.log_root_determinant
        return Conditional(free, regression, latent, expansion, float(value))

    def around(
        self, mode: Conditional, tilt: np.ndarray, free: np.ndarray, remainders: Sequence[np.ndarray | None]
    ) -> Conditional:
        """The conditional at other coordinates, under the likelihood's expansion at the mode's f.

        The `tilt` is added to the score, and stands for the third derivatives.
        """
        parameters = self.likelihood.row_parameters(free[self.places[-1]], remainders[-1])
        expansion = self.likelihood.expand(mode.expansion.f, parameters)
        if self.likelihood.coupled:
            expansion = self._levelled(expansion, mode.expansion, parameters)
        bases = [
            before
            if remainder is None and np.array_equal(free[own], mode.free[own])
            else part.basis(Setting(free[own], part.information(expansion.weights), remainder))
            for part, own, remainder, before in zip(
                self.parts, self.places, remainders, mode.regression.bases, strict=False
            )
        ]
        regression, score = self._regression(bases, expansion, mode.regression), expansion.score + tilt
        latent = regression.factor.solve(regression.from_rows(score + expansion.times(expansion.f)))
        change = regression.at_rows(latent) - expansion.f
        log_likelihood = expansion.log_likelihoods.sum() + change @ (score - 0.5 * expansion.times(change))
        value = log_likelihood - 0.5 * latent @ latent - regression.factor.log_root_determinant
        return Conditional(free, regression, latent, expansion, float(value))

    def _levelled(self, expansion: Expansion, mode: Expansion, parameters: Sequence[np.ndarray]) -> Expansion:
        """The expansion once the bias has made up for other parameters, which can be far from the mode's f."""
        shift, precision = 0.0, self.prior.bias.sd**-2
        for _ in range(_MOST_SHIFTS):
            pull = expansion.score.sum() - mode.score.sum() - precision * shift
            if not abs(step := pull / (expansion.weights.sum() + precision)) > _LEAST_SHIFT:
                break
            shift += np.clip(step, -1, 1)
            expansion = self.likelihood.expand(mode.f + shift, parameters)
        return expansion

    def _regression(self, bases: Sequence[Basis], expansion: Expansion, near: Regression | None) -> Regression:
        products = near.products.rescaled(expansion) if near else None
        products = products or Products.of(self.layout.design, self.layout.nodes[len(self.layout.levels) :], expansion)
        return Regression(self.layout, bases, products)


def _linear_design(prior: JointPrior, rows: Points) -> sparse.csr_array:
    """The columns of the bias and of all the coefficients. A factor's are mostly zeros."""
    size = 1 + sum(map(len, prior.places.values()))
    pieces = (rows[some] for some in chunks(len(rows), size))
    return sparse.vstack(
        [sparse.csr_array(np.c_[np.full(len(p), prior.bias.sd), prior.columns(p)]) for p in pieces], format="csr"
    )


def _check_dense(groups: Sequence[GroupPart], limit: int) -> None:
    if (count := sum(each.size for each in groups)) > limit:
        raise Unreachable(
            f"{' + '.join(each.term.text for each in groups)} has {count:,} effects that cross other groups or the "
            f'series of the noise, and method="laplace" takes at most {limit:,} of those. Use method="mcmc".'
        )
