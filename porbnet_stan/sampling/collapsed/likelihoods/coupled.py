"""The move of a family whose parameters can make up for each other, or for the level of f.

More extra zeros and a higher rate give nearly the same counts, for one. Such a posterior is a ridge, along which moves
of one value at a time would creep. So the scalars and the predictors' biases take slice steps together, along
directions that warm-up learns. The mean's conditional then shifts with every sweep, so its surrogate is made anew each
time, as a modelled parameter's is.
"""

from functools import partial

import numpy as np

from porbnet_stan.binding.joint_prior import PartStart
from porbnet_stan.data.columns import Arrays
from porbnet_stan.families.base import Family
from porbnet_stan.numerics.slice import slice_step
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood, move_for
from porbnet_stan.sampling.collapsed.likelihoods.surrogate import SurrogateLikelihood
from porbnet_stan.sampling.collapsed.modelled import at_rest, expand_over, learn_range
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.surrogate import STEP
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Observations

_WIDTH = 4.0  # of a slice, in the sds that the information implies
_LEAST_PRECISION = 0.5  # of a scalar's prior, which can be all but straight


@move_for(Family)
def general_move(problem: Problem) -> Likelihood:
    """Make the move of a family that has none of its own."""
    return (CoupledLikelihood if problem.prior.family.specification.coupled else SurrogateLikelihood)(problem)


class CoupledLikelihood(SurrogateLikelihood):
    """Warm-up learns the ``center`` and ``variance`` of f less the family's drift, and the ridge's ``information``.

    The other latent arrays are the fields of the present sweep's `Expansion`.
    """

    def initial_latent(self, start: PartStart) -> Arrays:
        size = 1 + len(self.parameters) + len(self.prior.family.hyperparameters.learned)
        return _learned(at_rest(self.rough.response - self.drift(start.values)), len(self.y) * np.eye(size))

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        ridge = Ridge(self, state)
        position, root = ridge.start, np.linalg.cholesky(state.latent["information"])
        for direction in np.linalg.inv(root)[1:]:  # the first is the mean's bias alone, which its own moves serve
            position = ridge.slide(position, direction, rng)
        state = ridge.state_at(position)
        log_likelihoods = partial(self.row_log_likelihoods, values=self.values(state))
        center = state.latent["center"] + self.drift(state.values)
        expansion = expand_over(center, state.latent["variance"], log_likelihoods, settling)
        state = state._replace(latent={**state.latent, **expansion._asdict()})
        return state, expansion.observe(ridge.f_at(position, state.values), settling, rng), {}

    def adapt(self, state: CollapsedState, settling: bool) -> CollapsedState:
        old = {**state.latent, "f": state.latent["center"]}
        new = learn_range(old, self.f(state) - self.drift(state.values), settling)
        change = Ridge(self, state).information() - old["information"]
        return state._replace(latent=_learned(new, old["information"] + change / new["sweeps"]))

    def drift(self, values: Values) -> float:
        """Find the part of f's level that only makes up for the family's scalars."""
        return self.prior.family.specification.drift(values, self.y)


class Ridge:
    """The posterior of a position, given the rest of a state.

    A position has the mean's bias less the family's drift, each modelled parameter's bias, and the unconstrained
    scalars. Biases are in their priors' sds. Taking out the drift is a shear, which has no Jacobian.
    """

    def __init__(self, likelihood: CoupledLikelihood, state: CollapsedState) -> None:
        self._likelihood, self._state, prior = likelihood, state, likelihood.prior
        self._scalars, self._sd = prior.family.hyperparameters.learned, prior.bias.sd
        self._f = likelihood.f(state) - self._sd * state.coefficients[0]
        self._parameters = []  # each with its bias's prior sd, and the sum of its other terms
        for option, each in likelihood.parameters.items():
            own, sd = state.parameters[option], prior.parameters[option].bias.sd
            self._parameters.append((each, sd, each.summands.f(own) - sd * own.coefficients[0]))
        biases = [state.parameters[option].coefficients[0] for option in likelihood.parameters]
        level = state.coefficients[0] - likelihood.drift(state.values) / self._sd
        self._first = 1 + len(biases)  # the place of the first scalar
        self.start = np.array([level, *biases, *(each.unconstrain(state.values[each.name]) for each in self._scalars)])

    def slide(self, position: np.ndarray, direction: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Take a slice sampling step along a direction."""
        step = slice_step(lambda step: self._log_density(position + step * direction), 0.0, _WIDTH, rng)
        return position + step * direction

    def information(self) -> np.ndarray:
        """Estimate the precision at the start, from the products of the rows' scores and the priors' curvatures."""
        here, steps = self._rows(self.start)[0], 1e-5 * np.eye(len(self.start))
        scores = np.nan_to_num([(self._rows(self.start + each)[0] - here) / 1e-5 for each in steps]).clip(-1e4, 1e4)
        bends = [
            (2 * each.log_prior(free) - each.log_prior(free - STEP) - each.log_prior(free + STEP)) / STEP**2
            for each, free in zip(self._scalars, self.start[self._first :], strict=True)
        ]
        return scores @ scores.T + np.diag([*[1.0] * self._first, *np.maximum(bends, _LEAST_PRECISION)])

    def state_at(self, position: np.ndarray) -> CollapsedState:
        state = self._state._replace(values=(values := self._values(position)))
        for option, bias in zip(self._likelihood.parameters, position[1:], strict=False):
            state = state.with_parameter(option, _with_bias(state.parameters[option], bias))
        return _with_bias(state, self._bias(position, values))

    def f_at(self, position: np.ndarray, values: Values) -> np.ndarray:
        return self._f + self._sd * self._bias(position, values)

    def _log_density(self, position: np.ndarray) -> float:
        rows, bias = self._rows(position)
        biases, free = position[1 : self._first], position[self._first :].tolist()
        of_scalars = sum(each.log_prior(value) for each, value in zip(self._scalars, free, strict=True))
        return float(rows.sum() + of_scalars - 0.5 * (bias**2 + biases @ biases))

    def _rows(self, position: np.ndarray) -> tuple[np.ndarray, float]:
        """Find each row's log likelihood, and the mean's bias."""
        bias = self._bias(position, values := self._values(position))
        for (parameter, sd, rest), own in zip(self._parameters, position[1:], strict=False):
            values[parameter.name] = parameter.value(rest + sd * own)
        return self._likelihood.row_log_likelihoods(self._f + self._sd * bias, values), bias

    def _values(self, position: np.ndarray) -> dict[str, np.ndarray]:
        moved = zip(self._scalars, position[self._first :], strict=True)
        return {**self._state.values, **{each.name: each.constrain(free) for each, free in moved}}

    def _bias(self, position: np.ndarray, values: Values) -> float:
        return position[0] + self._likelihood.drift(values) / self._sd


def _learned(of_range: Arrays, information: np.ndarray) -> Arrays:
    kept = {name: of_range[name] for name in ("variance", "sweeps")}
    return kept | {"center": of_range["f"], "information": information}


def _with_bias(state: CollapsedState, bias: float) -> CollapsedState:
    return state._replace(coefficients=np.concatenate([[bias], state.coefficients[1:]]))
