"""The sweep of one linear predictor, given Gaussian observations of it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from porbnet_stan.binding.centring import centre
from porbnet_stan.binding.joint_prior import Start
from porbnet_stan.data.design import Arrays
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.correction import Correction
from porbnet_stan.sampling.collapsed.elimination import EffectsPrecision
from porbnet_stan.sampling.collapsed.metric import CollapsedMetric
from porbnet_stan.sampling.collapsed.scales import move_scales
from porbnet_stan.sampling.collapsed.smooth_moves import SmoothMoves
from porbnet_stan.sampling.collapsed.state import CollapsedState, GroupState
from porbnet_stan.sampling.collapsed.summands import SmoothRows, Summands
from porbnet_stan.sampling.collapsed.weights import JointWeights, choose_blocks
from porbnet_stan.sampling.nuts import Nuts, Statistics
from porbnet_stan.sampling.rows import Observations, Rows
from porbnet_stan.sampling.sampler import Tuning
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.formula_smooth import FormulaSmooth

Value = TypeVar("Value")


class Target(NamedTuple):
    """What the data say of a predictor, given the rest of a state."""

    observations: Observations
    correction: Correction | None = None  # if the observations are only a surrogate
    rows: Rows | None = None  # the observations merged, if they are exact and the predictor is a lone smooth


class Sweep(NamedTuple):
    """What all the moves of one sweep share."""

    nuts: Nuts
    tuning: Tuning[CollapsedMetric]
    rng: np.random.Generator


class PredictorMoves:
    """The moves of one predictor's smooths, coefficients and group effects.

    A tuning numbers the smooths of all a model's predictors in one run, in which this one's start at `first`.
    """

    def __init__(self, summands: Summands, first: int) -> None:
        self.summands, self.prior, self.first = summands, summands.prior, first
        self.smooths = [
            SmoothMoves(rows, self.prior.hyperparameters if self.prior.lone else rows.smooth.hyperparameters)
            for rows in summands.smooths
        ]

    def sweep(self, state: CollapsedState, target: Target, sweep: Sweep) -> tuple[CollapsedState, Statistics]:
        """Move each smooth in turn, and then the weights, coefficients and effects together."""
        if target.rows:  # a lone smooth's moves integrate all else out, and draw it at their end
            return self._move_smooth(self.summands.smooths[0], state, target.rows, sweep)
        state, statistics = self._move_in_turn(state, target, sweep)
        for block in choose_blocks(self.summands, state, sweep.rng):
            if target.correction:
                state = target.correction.move_block(block, state, sweep.rng)
            else:
                joint, rows = (
                    JointWeights(self.summands, block, state, target.observations),
                    len(target.observations.response),
                )
                family = self.prior.family.hyperparameters
                state = move_scales(state, joint.given_weights(state), block.groupings, family, rows, sweep.rng)
                state = joint.draw(state, sweep.rng)
        return state, statistics

    def _move_in_turn(self, state: CollapsedState, target: Target, sweep: Sweep) -> tuple[CollapsedState, Statistics]:
        """Sweep each smooth on the residuals of the terms that its moves do not integrate out."""
        (observations, correction, _), paces, rng = target, sweep.tuning.paces, sweep.rng
        observations = observations._replace(precision=observations.precision / self.summands.noise_sd(state) ** 2)
        statistics: Statistics = {}
        f = self.summands.f(state)
        for smooth in self.summands.smooths:
            number, groupings = smooth.number, smooth.groupings
            if self.first + number < len(paces) and rng.random() >= paces[self.first + number]:
                statistics |= self._skipped(number, bool(correction))
                continue
            rest = f - smooth.at(state) - (groupings.at(state) if groupings else 0)
            partial = observations._replace(response=observations.response - rest)
            factor = EffectsPrecision(groupings, partial).factorise(state, 1.0) if groupings else None
            rows = smooth.merge_over_groups(partial, factor) if factor else smooth.merge(partial)
            moved, own = self._move_smooth(smooth, state, rows, sweep, bool(correction and rng.random() < 0.5))
            new_f = rest + smooth.at(moved)
            if groupings and factor:
                projection = groupings.design.T @ (observations.precision * (observations.response - new_f))
                moved = groupings.with_effects(moved, factor.draw(projection, rng))
                new_f += groupings.at(moved)
            if accepted := not correction or correction.accepts(f, new_f, rng):
                state, f = moved, new_f
            else:
                kept = state.smooths[number]._replace(gradient=moved.smooths[number].gradient)
                state = state.with_smooth(number, kept)
            statistics |= own
            if correction:
                statistics |= numbered({"weight_acceptance": float(accepted)}, self.first + number)
        return state, statistics

    def _move_smooth(
        self, smooth: SmoothRows, state: CollapsedState, rows: Rows, sweep: Sweep, backward: bool = False
    ) -> tuple[CollapsedState, Statistics]:
        """Sweep one smooth, which borrows the family's values, since a lone one's NUTS moves the noise's sd."""
        number, own, overall = smooth.number, state.smooths[smooth.number], self.first + smooth.number
        steps, metric = unnumbered(sweep.tuning.steps, overall), sweep.tuning.metric.smooths[overall]
        tuning = Tuning(steps, metric, adapting=sweep.tuning.adapting)
        moved, coefficients, statistics = self.smooths[number].sweep(
            sweep.nuts, own.with_values(**state.values), rows, tuning, sweep.rng, backward
        )
        state = state._replace(values=_pick(moved.values, state.values))
        state = state.with_smooth(number, moved._replace(values=_pick(moved.values, own.values)))
        return smooth.with_coefficients(state, coefficients), numbered(statistics, overall)

    def _skipped(self, number: int, corrected: bool) -> Statistics:
        """Every draw must have the same statistics, so a smooth that rests gives NaN for those that others may lack."""
        names = ["flip_acceptance"] * bool(self.smooths[number].cox) + ["weight_acceptance"] * corrected
        return numbered(dict.fromkeys(names, np.nan), self.first + number)

    def initial_state(self, start: Start, latent: Arrays, rng: np.random.Generator) -> CollapsedState:
        """Make a state with random units, and with weights, coefficients and effects of zero."""
        smooths = (moves.initial_state(own, rng) for moves, own in zip(self.smooths, start.smooths, strict=True))
        groups = (
            GroupState(own.values, np.zeros((len(term.groups), term.width)))
            for term, own in zip(self.prior.groups, start.groups, strict=True)
        )
        coefficients = np.zeros(len(self.summands.linear))
        return CollapsedState(start.family.values, latent, coefficients, tuple(smooths), tuple(groups))

    def draw(self, state: CollapsedState, rng: np.random.Generator) -> Sequence[Values]:
        """Turn a state into each term's draw, as a fit stores it."""
        prior = self.prior
        means: dict[FormulaSmooth, float] = {}
        own: dict[Term, Values] = {prior.bias: {"bias": prior.bias.sd * state.coefficients[0]}}
        for term, moves, rows, each in zip(
            prior.smooths, self.smooths, self.summands.smooths, state.smooths, strict=True
        ):
            own[term] = moves.smooth.draw(each.values, moves.g(each), each.network)
            if term.centred:
                means[term] = rows.mean(each, state.coefficients)
        for groups, (values, effects) in zip(prior.groups, state.groups, strict=True):
            own[groups] = groups.draw(values, effects, rng)
        return centre(prior.terms, prior.draw(own, state.coefficients, {}, {}).terms, means)


def numbered(values: Mapping[str, Value], number: int) -> dict[str, Value]:
    """Give one smooth's values names that set them apart from the others'. The first smooth's keep their own."""
    return {f"{name}#{number}" if number else name: value for name, value in values.items()}


def unnumbered(values: Mapping[str, Value], number: int) -> dict[str, Value]:
    """Pick out one smooth's values, and undo `numbered`."""
    parts = ((*name.partition("#"), value) for name, value in values.items())
    return {name: value for name, _, owner, value in parts if int(owner or 0) == number}


def _pick(values: Values, names: Values) -> Values:
    return {name: values[name] for name in names}
