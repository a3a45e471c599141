"""The collapsed sampler's sweep."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from porbnet_stan.network import Network, weight_sd
from porbnet_stan.priors import Normal
from porbnet_stan.sampling.collapsed.birth_death import move_units
from porbnet_stan.sampling.collapsed.factor import Regression, draw_weights
from porbnet_stan.sampling.collapsed.metric import CollapsedMetric, flip_directions, metric_roots
from porbnet_stan.sampling.collapsed.thinning import flip_points
from porbnet_stan.sampling.draws import Draw
from porbnet_stan.sampling.fields import NOTHING, CoxField
from porbnet_stan.sampling.problem import Problem, check_units, gaussian_log_likelihood
from porbnet_stan.sampling.rows import merge_rows
from porbnet_stan.sampling.sampler import NUTS, Sampler, Statistics, Tuning
from porbnet_stan.sampling.scales import AMPLITUDE, GP_LENGTHSCALE, GP_SD, LEVEL, NOISE_SD
from porbnet_stan.sampling.table import draw_process, interpolate
from porbnet_stan.stan.build import SOURCES
from porbnet_stan.stan.interface import StanData

PROPOSALS_PER_UNIT = 5.0
FLIPS = 24
# A few centers are far stiffer than the average one. Slowing them all lets g take longer steps.
CENTER_PACE = 0.2


class CollapsedState(NamedTuple):
    centers: np.ndarray
    scales: np.ndarray
    whitened: np.ndarray  # the coordinates of g
    gradient: np.ndarray = NOTHING  # where NUTS last stopped, by the centers' logits and then the rest


class CollapsedSampler(Sampler[CollapsedState, CollapsedMetric]):
    """Moves centers, scales and g under the marginal likelihood. Weights are drawn only to be stored."""

    program = SOURCES / "collapsed.stan"
    targets: ClassVar = {NUTS: 0.88, "shift_acceptance": 0.5, "flip_acceptance": 0.3}
    max_depth = 5
    default_warmup = 300

    def __init__(self, problem: Problem, engine: str) -> None:
        super().__init__(problem.prior, engine)
        self.rows = merge_rows(problem.x, problem.y, self.prior.shortest_lengthscale)
        self.cox = self.prior.field if isinstance(self.prior.field, CoxField) else None
        # With a normal prior, g's mean is one more linear coordinate of g. Otherwise only NUTS moves it.
        level = self.prior.scales[LEVEL].setting
        self.level_prior = level if self.cox and isinstance(level, Normal) else None

        basis = self.cox.basis if self.cox else None
        functions = basis.functions if basis else np.empty((0, 0))
        self.over_data = np.abs(basis.nodes - 0.5) <= 0.5 + np.diff(basis.nodes[:2]) if basis else NOTHING
        self.basis_average = functions[self.over_data].mean(0) if self.level_prior else np.zeros(functions.shape[1])
        self.constants = {
            **self.prior.stan_data(),
            **self.rows._asdict(),
            "N": len(self.rows.x),
            "n_nodes": functions.shape[0],
            "n_basis": functions.shape[1],
            "squared_frequencies": basis.squared_frequencies if basis else NOTHING,
            "basis_average": self.basis_average,
            "basis": functions - self.basis_average,
        }

    def sweep(
        self, state: CollapsedState, tuning: Tuning[CollapsedMetric], rng: np.random.Generator
    ) -> tuple[CollapsedState, Statistics]:
        regression = self._regression(state.scales)
        state, thinning = self._flip(state, regression, tuning, rng)
        state, birth_death = self._move_units(state, regression, tuning, rng)
        state, nuts = self._run_nuts(state, tuning, rng)
        return state, nuts | birth_death | thinning

    def _flip(
        self,
        state: CollapsedState,
        regression: Regression,
        tuning: Tuning[CollapsedMetric],
        rng: np.random.Generator,
    ) -> tuple[CollapsedState, Statistics]:
        if self.cox is None:
            return state, {}
        directions = tuning.metric.flip_directions
        steps = directions[rng.integers(len(directions), size=FLIPS)]
        steps *= rng.normal(0, tuning.steps["flip_acceptance"], (FLIPS, 1))
        level, level_sd = 0.0, 0.0
        if self.level_prior:
            level_sd = self.level_prior.sd
            level = (state.scales[LEVEL] - self.level_prior.mean) / level_sd
        changes = self.cox.coefficients(state.scales, steps[:, 1:]) @ self.cox.basis.functions.T
        changes += level_sd * steps[:, :1]

        g = self.cox.g(state.scales, state.whitened)
        start = np.concatenate(([level], state.whitened))
        centers, end, rate = flip_points(
            regression,
            state.centers,
            g,
            self.cox.bound,
            self.prior.region,
            self.prior.s0,
            start,
            steps,
            changes,
            rng,
        )
        scales = state.scales.copy()
        scales[LEVEL] += level_sd * (end[0] - level)
        return CollapsedState(centers, scales, end[1:]), {"flip_acceptance": rate}

    def _move_units(
        self,
        state: CollapsedState,
        regression: Regression,
        tuning: Tuning[CollapsedMetric],
        rng: np.random.Generator,
    ) -> tuple[CollapsedState, Statistics]:
        table = self._table(state.scales, state.whitened)
        step = tuning.steps["shift_acceptance"]
        centers, rates = move_units(
            regression, state.centers, table, self.prior.region, self.prior.s0, PROPOSALS_PER_UNIT, step, rng
        )
        names = ("birth_acceptance", "death_acceptance", "shift_acceptance")
        return state._replace(centers=centers), dict(zip(names, rates.tolist(), strict=True))

    def _run_nuts(
        self, state: CollapsedState, tuning: Tuning[CollapsedMetric], rng: np.random.Generator
    ) -> tuple[CollapsedState, Statistics]:
        count, metric = len(state.centers), tuning.metric
        data, position = self.stan_input(state, metric)
        inverse_metric = np.ones(len(position))
        inverse_metric[:count] = metric.center_variance
        end, statistics = self._transition(data, position, inverse_metric, tuning.steps[NUTS], rng)

        coordinates = metric.root @ end.position[count:]
        n_learned = len(self.prior.scales.learned)
        scales, whitened = (
            self.prior.scales.constrain(coordinates[:n_learned], state.scales),
            coordinates[n_learned:],
        )
        scales[LEVEL] -= self._average_less_mean(scales, whitened)
        gradient = np.concatenate((end.gradient[:count], end.gradient[count:] @ metric.inverse_root))
        return CollapsedState(self._from_logits(end.position[:count]), scales, whitened, gradient), statistics

    def stan_input(self, state: CollapsedState, metric: CollapsedMetric) -> tuple[StanData, np.ndarray]:
        """The data and position that stand for a state in ``collapsed.stan``."""
        scales = state.scales.copy()
        scales[LEVEL] += self._average_less_mean(scales, state.whitened)
        coordinates = np.concatenate((self.prior.scales.unconstrain(scales), state.whitened))
        position = np.concatenate((self._to_logits(state.centers), metric.inverse_root @ coordinates))
        return self.constants | {"K": len(state.centers), "metric_root": metric.root}, position

    def draw(self, state: CollapsedState, statistics: Statistics, rng: np.random.Generator) -> Draw:
        g = self.prior.field.g(state.scales, state.whitened)
        intensity = interpolate(self.prior.field.table(state.scales, g), self.prior.region, state.centers)
        noise = rng.standard_normal(len(state.centers) + 1)
        centers, scales, weights, bias, squares = draw_weights(
            self._regression(state.scales), state.centers, self.prior.s0 * intensity, noise
        )
        noise_sd = state.scales[NOISE_SD]
        squares = squares * noise_sd**2 + self.rows.lost_squares
        total = {"total_log_likelihood": gaussian_log_likelihood(squares, self.rows.n_observations, noise_sd)}
        return Draw(Network(centers, scales, weights, bias), state.scales, g, statistics | total)

    def initial_state(self, scales: np.ndarray, rng: np.random.Generator) -> CollapsedState:
        whitened = rng.normal(0, 0.5, self.prior.field.n_coordinates)
        return CollapsedState(draw_process(self._table(scales, whitened), self.prior.region, rng), scales, whitened)

    def initial_tuning(self) -> Tuning[CollapsedMetric]:
        scales = self.prior.scales
        sds = [(2 * self.rows.n_observations) ** -0.5 if index == NOISE_SD else 0.15 for index in scales.learned]
        root = np.concatenate((sds, np.full(self.prior.field.n_coordinates, 0.6)))
        directions = self._flip_directions(scales.quantiles(np.full(5, 0.5)), 10.0)
        metric = CollapsedMetric(1e-3, np.diag(root), np.diag(1 / root), directions)
        return Tuning({NUTS: 0.1, "shift_acceptance": 1.0, "flip_acceptance": 0.5}, metric)

    def observe(self, state: CollapsedState) -> dict[str, Any]:
        count = len(state.centers)
        return {
            "n_units": count,
            "center_curvature": state.gradient[:count] @ state.gradient[:count],
            "gradient": state.gradient[count:],
            "scales": state.scales,
            "g": self.prior.field.g(state.scales, state.whitened),
        }

    def estimate_metric(self, observed: Mapping[str, np.ndarray]) -> CollapsedMetric:
        scales = np.median(observed["scales"], axis=0)
        center_curvature = (1 + observed["center_curvature"].sum()) / (1 + observed["n_units"].sum())
        directions = self._flip_directions(scales, self.prior.field.table(scales, observed["g"].mean(0)))
        return CollapsedMetric(CENTER_PACE / center_curvature, *metric_roots(observed["gradient"]), directions)

    def most_sweeps(self, n_units: float) -> int:
        return int(np.clip(1.5e6 / (n_units + len(self.rows.x) / 12), 2000, 40_000))

    def _flip_directions(self, scales: np.ndarray, intensity: np.ndarray | float) -> np.ndarray:
        if self.cox is None:
            return NOTHING
        basis = self.cox.basis
        level = np.full(len(basis.nodes), self.level_prior.sd if self.level_prior else 0.0)
        effects = np.column_stack([level, basis.functions * basis.sds(scales[GP_SD], scales[GP_LENGTHSCALE])])
        # Each unit among the data says about as much of g as one observation of unit variance would.
        return flip_directions(effects, intensity * self.over_data * (basis.nodes[1] - basis.nodes[0]))

    def _average_less_mean(self, scales: np.ndarray, whitened: np.ndarray) -> float:
        return self.basis_average @ self.cox.coefficients(scales, whitened) if self.cox else 0.0

    def _table(self, scales: np.ndarray, whitened: np.ndarray) -> np.ndarray:
        table = self.prior.field.table(scales, self.prior.field.g(scales, whitened))
        check_units(table.sum() / len(table) * self.prior.volume)
        return table

    def _regression(self, scales: np.ndarray) -> Regression:
        root_precision = self.rows.root_count / scales[NOISE_SD]
        sd = weight_sd(scales[AMPLITUDE], self.prior.s0)
        return Regression(self.rows.x, root_precision, root_precision * self.rows.y, sd, self.prior.bias_sd)
