"""The collapsed sampler's sweep."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from porbnet_stan.binding.centring import centre
from porbnet_stan.binding.draws import Draw
from porbnet_stan.binding.joint_prior import Start
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed import adaptation
from porbnet_stan.sampling.collapsed.correction import Correction
from porbnet_stan.sampling.collapsed.elimination import EffectsPrecision
from porbnet_stan.sampling.collapsed.likelihoods import likelihood_for
from porbnet_stan.sampling.collapsed.metric import CollapsedMetric
from porbnet_stan.sampling.collapsed.scales import move_scales
from porbnet_stan.sampling.collapsed.smooth_moves import SmoothMoves
from porbnet_stan.sampling.collapsed.state import CollapsedState, GroupState
from porbnet_stan.sampling.collapsed.summands import SmoothRows
from porbnet_stan.sampling.collapsed.weights import JointWeights, choose_blocks, conditional_weights
from porbnet_stan.sampling.nuts import NUTS, Nuts, Statistics
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Observations, Rows
from porbnet_stan.sampling.sampler import Sampler, Tuning
from porbnet_stan.stan.build import SOURCES
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.formula_smooth import FormulaSmooth

Value = TypeVar("Value")
_FIRST_STEPS = {NUTS: 0.1, "shift_acceptance": 1.0, "flip_acceptance": 0.5}
_POOLED_WARMUP = 560  # sweeps of all chains, which is enough to learn the tuning
_POOLING: dict[str, Any] = {"diverging": sum, "n_steps": sum, "tree_depth": max}  # other statistics are averaged


class CollapsedSampler(Sampler[CollapsedState, CollapsedMetric]):
    """Moves each smooth's centers, hyperparameters and g under the marginal likelihood, and then draws the weights."""

    nuts = Nuts(SOURCES / "collapsed.stan", max_depth=5, target=0.88)
    default_warmup = 300
    read_state = staticmethod(CollapsedState.from_record)
    read_metric = staticmethod(CollapsedMetric.from_record)

    def __init__(self, problem: Problem, engine: str) -> None:
        super().__init__(problem, engine)
        self.likelihood = likelihood_for(problem)
        self.summands, lone = self.likelihood.summands, self.prior.lone
        self.moves = [
            SmoothMoves(rows, self.prior.hyperparameters if lone else rows.smooth.hyperparameters)
            for rows in self.summands.smooths
        ]
        self.targets = self._for_each({NUTS: self.nuts.target, "shift_acceptance": 0.5, "flip_acceptance": 0.25})

    def sweep(
        self, state: CollapsedState, tuning: Tuning[CollapsedMetric], rng: np.random.Generator
    ) -> tuple[CollapsedState, Statistics]:
        state, observations, of_family = self.likelihood.augment(state, tuning.settling, rng)
        if correction := self.likelihood.correction(state, tuning.settling):
            state, statistics = self._move_in_turn(state, observations, tuning, rng, correction)
            for block in choose_blocks(self.summands, state, rng):
                state = correction.move_block(block, state, rng)
        elif self.prior.lone:
            rows = self.likelihood.lone_rows(observations)
            state, statistics = self._move_smooth(self.summands.smooths[0], state, rows, tuning, rng)
        else:
            state, statistics = self._move_in_turn(state, observations, tuning, rng)
            state = self._move_together(state, observations, rng)
        return state, statistics | of_family

    def adapt(self, state: CollapsedState, tuning: Tuning[CollapsedMetric]) -> CollapsedState:
        return self.likelihood.adapt(state, tuning.settling)

    def _move_smooth(
        self,
        smooth: SmoothRows,
        state: CollapsedState,
        rows: Rows,
        tuning: Tuning,
        rng: np.random.Generator,
        backward: bool = False,
    ) -> tuple[CollapsedState, Statistics]:
        """Sweep one smooth, which borrows the family's values, since a lone one's NUTS moves the noise's sd."""
        number, own = smooth.number, state.smooths[smooth.number]
        own_tuning = Tuning(_own(tuning.steps, number), tuning.metric.smooths[number])
        moved, coefficients, statistics = self.moves[number].sweep(
            self.nuts, own.with_values(**state.values), rows, own_tuning, rng, backward
        )
        state = state._replace(values=_pick(moved.values, state.values))
        state = state.with_smooth(number, moved._replace(values=_pick(moved.values, own.values)))
        return smooth.with_coefficients(state, coefficients), _numbered(statistics, number)

    def _move_in_turn(
        self,
        state: CollapsedState,
        observations: Observations,
        tuning: Tuning,
        rng: np.random.Generator,
        correction: Correction | None = None,
    ) -> tuple[CollapsedState, Statistics]:
        """Sweep each smooth on the residuals of the terms that its moves do not integrate out."""
        statistics: Statistics = {}
        observations = observations._replace(precision=observations.precision / self.summands.noise_sd(state) ** 2)
        f = self.summands.f(state)
        for smooth in self.summands.smooths:
            number, groupings = smooth.number, smooth.groupings
            if tuning.paces and rng.random() >= tuning.paces[number]:
                continue
            rest = f - smooth.at(state) - (groupings.at(state) if groupings else 0)
            partial = observations._replace(response=observations.response - rest)
            factor = EffectsPrecision(groupings, partial).factorise(state, 1.0) if groupings else None
            rows = smooth.merge_over_groups(partial, factor) if factor else smooth.merge(partial)
            moved, own = self._move_smooth(smooth, state, rows, tuning, rng, bool(correction and rng.random() < 0.5))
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
            statistics |= own | (_numbered({"weight_acceptance": float(accepted)}, number) if correction else {})
        return state, statistics

    def _move_together(
        self, state: CollapsedState, observations: Observations, rng: np.random.Generator
    ) -> CollapsedState:
        """Move the sds, and then draw all weights, coefficients and effects at once, so that terms trade freely."""
        for block in choose_blocks(self.summands, state, rng):
            joint, family = JointWeights(self.summands, block, state, observations), self.prior.family.hyperparameters
            state = move_scales(state, joint.given_weights(state), block.groupings, family, self.n_rows, rng)
            state = joint.draw(state, rng)
        return state

    def draw(self, state: CollapsedState, statistics: Statistics, rng: np.random.Generator) -> Draw:
        prior = self.prior
        means: dict[Term, float] = {}
        own: dict[Term, Any] = {prior.bias: {"bias": prior.bias.sd * state.coefficients[0]}}
        for term, moves, rows, each in zip(
            prior.smooths, self.moves, self.summands.smooths, state.smooths, strict=True
        ):
            own[term] = moves.smooth.draw(each.values, moves.g(each), each.network)
            if isinstance(term, FormulaSmooth):
                means[term] = rows.mean(each, state.coefficients)
        for groups, (values, effects) in zip(prior.groups, state.groups, strict=True):
            own[groups] = groups.draw(values, effects, rng)
        statistics = _pooled(statistics) | {"total_log_likelihood": self.likelihood.log_likelihood(state)}
        draw = prior.draw(own, state.coefficients, prior.family.draw(state.values, state.latent), statistics)
        return draw._replace(terms=centre(prior.terms, draw.terms, means))

    def initial_state(self, start: Start, rng: np.random.Generator) -> CollapsedState:
        smooths = [moves.initial_state(own, rng) for moves, own in zip(self.moves, start.smooths, strict=True)]
        groups = [
            GroupState(own.values, np.zeros((len(term.groups), term.width)))
            for term, own in zip(self.prior.groups, start.groups, strict=True)
        ]
        family = start.family.values, self.likelihood.initial_latent(start.family)
        state = CollapsedState(*family, np.zeros(len(self.summands.linear)), tuple(smooths), tuple(groups))
        for block in choose_blocks(self.summands, state, rng):
            state = conditional_weights(self.summands, block, state, self.likelihood.rough).draw(state, rng)
        return state

    def initial_tuning(self) -> Tuning[CollapsedMetric]:
        return Tuning(self._for_each(_FIRST_STEPS), CollapsedMetric(tuple(map(adaptation.initial_metric, self.moves))))

    def observe(self, state: CollapsedState, metric: CollapsedMetric) -> dict[str, Any]:
        observed = {**state.values, "bias": state.coefficients[0]}
        for number, (moves, own) in enumerate(zip(self.moves, state.smooths, strict=True)):
            observed |= _numbered(adaptation.observe(moves, own, metric.smooths[number]), number)
        return observed

    def estimate_metric(self, observed: Mapping[str, np.ndarray]) -> CollapsedMetric:
        bias = observed["bias"]
        metrics = (adaptation.estimate_metric(each, _own(observed, n), bias) for n, each in enumerate(self.moves))
        return CollapsedMetric(tuple(metrics))

    def warmup_for(self, chains: int, automatic: bool) -> int:
        return int(np.clip(_POOLED_WARMUP // chains, 100, self.default_warmup)) if automatic else self.default_warmup

    def remedies(self) -> list[str]:
        remedies = []
        if any(each.cox for each in self.moves):
            remedies.append("allow fewer units, with a longer CoxIntensity(min_lengthscale=)")
        elif self.moves:
            remedies.append("allow fewer units, with a longer lengthscale")
        if any(each.smooth.inputs > 1 for each in self.moves):
            remedies.append("give each input a smooth of its own, if their effects add up")
        if len(self.moves) > 2:
            remedies.append("make linear the smooths that are straight")
        return remedies

    def most_sweeps(self, n_units: float) -> int:
        """As many as take a few minutes in all. The `cost` is about the microseconds of a sweep."""
        cost = 0.0 if self.prior.lone else 400 * len(self.prior.terms) + self.n_rows / 5
        for smooth in self.summands.smooths:
            rows, units = len(smooth.merge(self.likelihood.rough).response), n_units / len(self.moves)
            cost += 1000 + (18 * units + 4 * rows if smooth.smooth.inputs == 1 else 65 * units + rows * units**2 / 450)
        return int(np.clip(8e7 * max(len(self.moves), 1) ** 0.5 / cost, 2000, 40_000))

    def _for_each(self, values: Mapping[str, float]) -> dict[str, float]:
        return {name: value for n in range(len(self.moves)) for name, value in _numbered(values, n).items()}


def _pick(values: Values, names: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[name] for name in names}


def _numbered(values: Mapping[str, Value], number: int) -> dict[str, Value]:
    """One smooth's values, under names that set them apart from the others'. The first smooth's keep their own."""
    return {f"{name}#{number}" if number else name: value for name, value in values.items()}


def _own(values: Mapping[str, Value], number: int) -> dict[str, Value]:
    """The inverse of `_numbered`."""
    parts = ((*name.partition("#"), value) for name, value in values.items())
    return {name: value for name, _, owner, value in parts if int(owner or 0) == number}


def _pooled(statistics: Statistics) -> Statistics:
    """One figure of each kind for all the smooths."""
    kinds: dict[str, list[float]] = {}
    for name, value in statistics.items():
        kinds.setdefault(name.partition("#")[0], []).append(value)
    return {name: _POOLING[name](own) if name in _POOLING else sum(own) / len(own) for name, own in kinds.items()}
