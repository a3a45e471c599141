"""The sweep of the paper's sampler."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from porbnet_stan.binding.draws import Draw
from porbnet_stan.binding.joint_prior import JointPrior, Start
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.numerics.dimensions import check_units
from porbnet_stan.numerics.grid import draw_process, nodes_of
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.nuts import NUTS, Nuts, Statistics, from_logits, to_logits
from porbnet_stan.sampling.paper import birth_death, gp, thinning
from porbnet_stan.sampling.paper.state import PaperMetric, PaperState, log_likelihood, network_of
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.sampler import Observed, Sampler, Tuning
from porbnet_stan.stan.build import SOURCES
from porbnet_stan.stan.interface import StanData
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.fields import NOTHING, CoxField

Move = Callable[[Problem, PaperState, np.random.Generator], birth_death.Proposal]

PROPOSALS = 30  # in each of steps 2 and 3
MOST_POINTS = 500  # centers and thinned points together; each gradient factorises a matrix of this size
UNIT_MOVES: dict[str, Move] = {"birth": birth_death.propose_birth, "death": birth_death.propose_death}
THINNING_MOVES: dict[str, Move] = {
    "thinned_birth": thinning.propose_birth,
    "thinned_death": thinning.propose_death,
    "relocation": thinning.propose_relocation,
}


class PaperSampler(Sampler[PaperState, PaperMetric]):
    """The paper's sampler, which moves the weights too, and holds g exactly at the centers and the thinned points."""

    nuts = Nuts(SOURCES / "paper.stan", max_depth=6, target=0.8)
    default_warmup = 500
    read_state = staticmethod(PaperState.from_record)
    read_metric = staticmethod(PaperMetric.from_record)

    def __init__(self, problem: Problem, engine: str) -> None:
        super().__init__(problem, engine)
        _check_covers(problem.prior)
        self.smooth, self.targets = problem.prior.smooth, {NUTS: self.nuts.target}
        self.problem = problem = replace(problem, x=self.smooth.scaled(problem.prior.smooths[0].own(problem.x)))
        self.cox = self.smooth.field if isinstance(self.smooth.field, CoxField) else None
        if self.cox and (points := self.cox.bound * self.smooth.volume) > MOST_POINTS:
            raise ValueError(
                f'sampler="paper" would hold g at about {points:,.0f} points, and its limit is {MOST_POINTS}. '
                "Raise min_lengthscale, or use the default sampler."
            )
        observations = {"N": len(problem.x), "x": problem.x[:, 0], "y": problem.y}
        own = {"region": self.smooth.grid.region[0], "bias_sd": self.prior.bias.sd, "jitter": gp.JITTER}
        self.constants = self.smooth.stan_data(self.prior.hyperparameters) | observations | own
        self.nodes = nodes_of(self.smooth.grid)[:, 0]

    def sweep(
        self, state: PaperState, tuning: Tuning[PaperMetric], rng: np.random.Generator
    ) -> tuple[PaperState, Statistics]:
        state, units = self._metropolis(state, UNIT_MOVES, rng)  # the paper's step 2
        state, thinned = self._metropolis(state, THINNING_MOVES, rng) if self.cox else (state, {})  # step 3
        state, nuts = self._run_nuts(state, tuning, rng)  # step 1, with the GP values of step 3
        return state, nuts | units | thinned

    def _metropolis(
        self, state: PaperState, moves: Mapping[str, Move], rng: np.random.Generator
    ) -> tuple[PaperState, Statistics]:
        """Accept or refuse `PROPOSALS` proposals, each from one of the moves, chosen with equal probability."""
        names = list(moves)
        outcomes: dict[str, list[bool]] = {name: [] for name in names}
        for choice in rng.integers(len(names), size=PROPOSALS):
            proposal, log_ratio = moves[names[choice]](self.problem, state, rng)
            accepted = log_ratio > -rng.standard_exponential()
            outcomes[names[choice]].append(accepted)
            state = proposal if accepted else state
        check_units(len(state.centers))
        return state, {f"{name}_acceptance": sum(each) / max(len(each), 1) for name, each in outcomes.items()}

    def _run_nuts(
        self, state: PaperState, tuning: Tuning[PaperMetric], rng: np.random.Generator
    ) -> tuple[PaperState, Statistics]:
        # Whitening depends on the order of the points, so the order must say nothing of their history.
        state = state.select_units(rng.permutation(len(state.centers)))
        state = state.select_thinned(rng.permutation(len(state.thinned)))
        data, position = self.stan_input(state)
        sizes = self._block_sizes(state)
        inverse_metric = np.repeat(tuning.metric.variances, sizes)
        end, statistics = self.nuts.transition(data, position, inverse_metric, tuning.steps[NUTS], rng)

        logits, weights, whitened, bias, free = np.split(end.position, np.cumsum(sizes[:4]))
        state = state._replace(
            centers=from_logits(logits, self.smooth.grid)[:, 0],
            weights=weights,
            bias=bias[0],
            values=self.prior.hyperparameters.constrain(free, state.values),
            gradient=end.gradient,
        )
        return (gp.colour(self.cox.basis.kernel, state, whitened) if self.cox else state), statistics

    def stan_input(self, state: PaperState) -> tuple[StanData, np.ndarray]:
        """Find the data and position that stand for a state in ``paper.stan``."""
        whitened = gp.whiten(self.cox.basis.kernel, state) if self.cox else NOTHING
        free = self.prior.hyperparameters.unconstrain(state.values)
        logits = to_logits(state.centers.reshape(-1, 1), self.smooth.grid)
        position = np.concatenate((logits, state.weights, whitened, [state.bias], free))
        return self.constants | {"K": len(state.centers), "M": len(state.thinned), "thinned": state.thinned}, position

    def draw(self, state: PaperState, statistics: Statistics, rng: np.random.Generator) -> Draw:
        g = gp.draw_conditional(self.cox.basis.kernel, state, self.nodes, rng) if self.cox else NOTHING
        total = {"total_log_likelihood": log_likelihood(self.problem, state)}
        units = self.smooth.draw(state.values, g, network_of(self.smooth, state))
        own: dict[Term, Values] = {self.prior.smooths[0]: units, self.prior.bias: {"bias": state.bias}}
        return self.prior.draw(own, NOTHING, self.prior.family.draw(state.values, {}), statistics | total)

    def initial_state(self, start: Start, rng: np.random.Generator) -> PaperState:
        smooth, values = self.smooth, {**start.family.values, **start.smooths[0].values}
        state = PaperState(NOTHING, NOTHING, NOTHING, NOTHING, NOTHING, rng.normal(0, self.prior.bias.sd), values)
        if self.cox:
            points = rng.uniform(smooth.grid.low, smooth.grid.high, rng.poisson(self.cox.bound * smooth.volume))
            g = gp.draw_conditional(self.cox.basis.kernel, state, points, rng)
            kept = rng.random(len(points)) < expit(g)
        else:
            intensity = smooth.field.intensity(values, NOTHING)
            check_units(intensity @ smooth.grid.weights)
            points = draw_process(intensity, smooth.grid, rng)[:, 0]
            g, kept = np.zeros(len(points)), np.full(len(points), True)
        weights = rng.normal(0, smooth.weight_sd(values), kept.sum())
        return state._replace(
            centers=points[kept],
            weights=weights,
            g_centers=g[kept],
            thinned=points[~kept],
            g_thinned=g[~kept],
        )

    def initial_tuning(self, starts: Sequence[Start] = ()) -> Tuning[PaperMetric]:
        rows = len(self.problem.x)
        return Tuning({NUTS: 0.05}, PaperMetric(np.array([0.1 / rows, 1 / rows, 0.1, *[0.3 / rows] * self._n_scalars])))

    def observe(self, state: PaperState, metric: PaperMetric) -> Observed:
        sizes = self._block_sizes(state)
        blocks = np.repeat(np.arange(len(sizes)), sizes)
        return {"sizes": np.array(sizes), "curvatures": np.bincount(blocks, state.gradient**2)}

    def estimate_metric(self, observed: Mapping[str, np.ndarray]) -> PaperMetric:
        return PaperMetric((1 + observed["sizes"].sum(0)) / (1 + observed["curvatures"].sum(0)))

    def most_sweeps(self, n_units: float) -> int:
        points = self.cox.bound * self.smooth.volume if self.cox else n_units
        return int(np.clip(2e7 / (1 + points) ** 2, 1000, 10_000))

    @property
    def _n_scalars(self) -> int:
        return 1 + len(self.prior.hyperparameters.learned)

    def _block_sizes(self, state: PaperState) -> list[int]:
        count = len(state.centers)
        return [count, count, count + len(state.thinned) if self.cox else 0, *[1] * self._n_scalars]


def _check_covers(prior: JointPrior) -> None:
    """Refuse any model but the paper's own, which has one input and a constant Gaussian noise."""
    if prior.parameters:
        options = " or ".join(prior.parameters)
        raise ValueError(f'sampler="paper" does not cover a formula for {options}. Use the default sampler.')
    if not prior.lone or prior.smooths[0].centred:  # it moves one smooth, and never moves its mean into the bias
        raise ValueError('sampler="paper" does not cover a formula. Use the default sampler.')
    family, field = prior.family.specification, prior.smooth.field
    uncovered = [f"family={type(family).__name__}()"]
    if isinstance(family, Gaussian):
        uncovered = ["varying=True"] * family.varying + [
            "correlation=" if option == "time" else f"{option}=" for option in family.known if option != "by"
        ]
    uncovered += ["linear="] * (len(prior.linear) > 1) + ["more than one input"] * (prior.smooth.inputs > 1)
    uncovered += [field.outside_paper] if field.outside_paper else []
    if uncovered:
        raise ValueError(f'sampler="paper" does not cover {" or ".join(uncovered)}. Use the default sampler.')
