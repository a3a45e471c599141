"""The collapsed sampler's sweep."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from porbnet_stan.binding.draws import Draw
from porbnet_stan.binding.joint_prior import Start
from porbnet_stan.sampling.collapsed import adaptation
from porbnet_stan.sampling.collapsed.correction import Correction
from porbnet_stan.sampling.collapsed.likelihoods import likelihood_for
from porbnet_stan.sampling.collapsed.metric import CollapsedMetric
from porbnet_stan.sampling.collapsed.predictor_moves import PredictorMoves, Sweep, Target, numbered, unnumbered
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.weights import choose_blocks, conditional_weights
from porbnet_stan.sampling.nuts import NUTS, Nuts, Statistics
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Observations
from porbnet_stan.sampling.sampler import Observed, Sampler, Tuning
from porbnet_stan.stan.build import SOURCES

_FIRST_STEPS = {NUTS: 0.1, "shift_acceptance": 1.0, "flip_acceptance": 0.5}
_POOLED_WARMUP = 560  # sweeps of all chains, which is enough to learn the tuning
_MICROSECONDS = 8e7  # that a chain may take before a fit asks whether it is likely to converge
_FEWEST_SWEEPS = 400  # of the limit on a chain's length, however much each costs
# How the smooths' statistics are pooled. Any other is averaged.
_POOLING: dict[str, Callable[[list[float]], float]] = {"diverging": sum, "n_steps": sum, "tree_depth": max}


class CollapsedSampler(Sampler[CollapsedState, CollapsedMetric]):
    """Sweeps each linear predictor given the others, with its weights integrated out of its smooths' moves."""

    nuts = Nuts(SOURCES / "collapsed.stan", max_depth=5, target=0.88)
    default_warmup = 300
    read_state = staticmethod(CollapsedState.from_record)
    read_metric = staticmethod(CollapsedMetric.from_record)

    def __init__(self, problem: Problem, engine: str) -> None:
        super().__init__(problem, engine)
        self.likelihood = likelihood_for(problem)
        self.summands = self.likelihood.summands
        self.mean, self.parameters = PredictorMoves(self.summands, first=0), dict[str, PredictorMoves]()
        self.moves = list(self.mean.smooths)  # of all the predictors' smooths
        for option, parameter in self.likelihood.parameters.items():
            self.parameters[option] = PredictorMoves(parameter.summands, first=len(self.moves))
            self.moves += self.parameters[option].smooths
        self.targets = self._for_each({NUTS: self.nuts.target, "shift_acceptance": 0.5, "flip_acceptance": 0.25})

    def sweep(
        self, state: CollapsedState, tuning: Tuning[CollapsedMetric], rng: np.random.Generator
    ) -> tuple[CollapsedState, Statistics]:
        sweep, statistics = Sweep(nuts=self.nuts, tuning=tuning, rng=rng), Statistics()
        for option in self.parameters:
            state, of_parameter = self._sweep_parameter(option, state, sweep)
            statistics |= of_parameter
        state, observations, of_family = self.likelihood.augment(state, tuning.settling, rng)
        correction = self.likelihood.correction(state, tuning.settling)
        rows = self.likelihood.lone_rows(observations) if self.prior.lone and not correction else None
        state, of_mean = self.mean.sweep(state, Target(observations, correction, rows), sweep)
        return state, statistics | of_mean | of_family

    def _sweep_parameter(self, option: str, state: CollapsedState, sweep: Sweep) -> tuple[CollapsedState, Statistics]:
        """Sweep a parameter's predictor under the family's own likelihood, which has no auxiliary variables."""
        parameter, own, settling = self.likelihood.parameters[option], state.parameters[option], sweep.tuning.settling
        log_likelihoods = self.likelihood.of_parameter(option, state)
        expansion = parameter.expand(own, log_likelihoods, settling)
        surrogate, linked = expansion.surrogate(settling), self.likelihood.linked_rows
        correction = Correction(parameter.summands, surrogate, log_likelihoods, settling, linked)
        if settling:  # exact moves would take many sweeps to go far
            own = correction.redraw(own, sweep.rng)
        observations = expansion.observe(parameter.summands.f(own), settling, sweep.rng)
        own, statistics = self.parameters[option].sweep(own, Target(observations, correction), sweep)
        return state.with_parameter(option, own), statistics

    def adapt(self, state: CollapsedState, tuning: Tuning[CollapsedMetric]) -> CollapsedState:
        for option, parameter in self.likelihood.parameters.items():
            state = state.with_parameter(option, parameter.adapt(state.parameters[option], tuning.settling))
        return self.likelihood.adapt(state, tuning.settling)

    def draw(self, state: CollapsedState, statistics: Statistics, rng: np.random.Generator) -> Draw:
        return Draw(
            terms=self.mean.draw(state, rng),
            family=self.prior.family.draw(state.values, state.latent),
            statistics=_pooled(statistics) | {"total_log_likelihood": self.likelihood.log_likelihood(state)},
            parameters={option: moves.draw(state.parameters[option], rng) for option, moves in self.parameters.items()},
        )

    def initial_state(self, start: Start, rng: np.random.Generator) -> CollapsedState:
        state = self.mean.initial_state(start, self.likelihood.initial_latent(start.family), rng)
        for block in choose_blocks(self.summands, state, rng):
            state = conditional_weights(self.summands, block, state, self.likelihood.rough).draw(state, rng)
        for option, moves in self.parameters.items():
            latent = self.likelihood.parameters[option].initial_latent()
            state = state.with_parameter(option, moves.initial_state(start.parameters[option], latent, rng))
        return state

    def initial_tuning(self, starts: Sequence[Start] = ()) -> Tuning[CollapsedMetric]:
        chains = [
            [*each.smooths, *(own for o in self.parameters for own in each.parameters[o].smooths)] for each in starts
        ]
        metrics = (
            adaptation.metric_for_starts(moves, [each[n] for each in chains]) for n, moves in enumerate(self.moves)
        )
        return Tuning(self._for_each(_FIRST_STEPS), CollapsedMetric(tuple(metrics)))

    def observe(self, state: CollapsedState, metric: CollapsedMetric) -> Observed:
        observed = {**state.values, "bias": state.coefficients[0]}
        observed |= {f"{option}:bias": own.coefficients[0] for option, own in state.parameters.items()}
        smooths = [*state.smooths, *(own for option in self.parameters for own in state.parameters[option].smooths)]
        for number, (moves, own) in enumerate(zip(self.moves, smooths, strict=True)):
            observed |= numbered(adaptation.observe(moves, own, metric.smooths[number]), number)
        return observed

    def estimate_metric(self, observed: Mapping[str, np.ndarray]) -> CollapsedMetric:
        biases = {"bias": self.mean} | {f"{option}:bias": moves for option, moves in self.parameters.items()}
        metrics = (
            adaptation.estimate_metric(each, unnumbered(observed, number), observed[bias])
            for bias, moves in biases.items()
            for number, each in enumerate(moves.smooths, moves.first)
        )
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
        """Allow as many sweeps as take a few minutes in all. The `cost` is about the microseconds of a sweep."""
        cost = 0.0 if self.prior.lone else 400 * len(self.prior.terms) + self.n_rows * (10 + min(n_units, 100)) / 50
        merged = [(each, each.merge(self.likelihood.rough)) for each in self.summands.smooths]
        for moves in self.parameters.values():
            cost += 400 * len(moves.prior.terms) + self.n_rows / 2
            even = Observations(np.ones(self.n_rows), np.zeros(self.n_rows))
            merged += [(each, each.merge(even)) for each in moves.summands.smooths]
        for smooth, own in merged:
            rows, units = len(own.response) + len(own.mixing.entries) / 10, n_units / len(self.moves)
            cost += 1000 + (18 * units + 4 * rows if smooth.smooth.inputs == 1 else 65 * units + rows * units**2 / 450)
        return int(np.clip(_MICROSECONDS / cost, _FEWEST_SWEEPS, 40_000))

    def _for_each(self, values: Mapping[str, float]) -> dict[str, float]:
        return {name: value for n in range(len(self.moves)) for name, value in numbered(values, n).items()}


def _pooled(statistics: Statistics) -> Statistics:
    """Make one figure of each kind for all the smooths that have moved."""
    kinds: dict[str, list[float]] = {}
    for name, value in statistics.items():
        kinds.setdefault(name.partition("#")[0], []).extend(() if math.isnan(value) else (value,))
    return {name: _POOLING.get(name, _mean)(own) for name, own in kinds.items()}


def _mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else math.nan
