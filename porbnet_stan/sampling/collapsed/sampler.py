"""The collapsed sampler's sweep."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from porbnet_stan.priors import Normal
from porbnet_stan.sampling.collapsed.birth_death import move_units
from porbnet_stan.sampling.collapsed.factor import Regression
from porbnet_stan.sampling.collapsed.metric import CollapsedMetric, flip_directions, metric_roots
from porbnet_stan.sampling.collapsed.state import CollapsedState, redraw_weights, regression_of
from porbnet_stan.sampling.collapsed.thinning import flip_points
from porbnet_stan.sampling.collapsed.untied import redraw_expected_units
from porbnet_stan.sampling.dimensions import DIMENSIONS
from porbnet_stan.sampling.draws import Draw
from porbnet_stan.sampling.fields import NOTHING, CoxField
from porbnet_stan.sampling.likelihoods.base import ConstantNoise, Likelihood
from porbnet_stan.sampling.problem import Problem, check_units
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.sampling.sampler import NUTS, Sampler, Statistics, Tuning
from porbnet_stan.sampling.scales import CONTRASTS, GP_LENGTHSCALE, GP_SD, LEVEL, NOISE_SD
from porbnet_stan.sampling.table import draw_process, nodes_of, unit_scales
from porbnet_stan.stan.build import SOURCES
from porbnet_stan.stan.interface import StanData

FLIPS = 24
# A few centers are far stiffer than the average one. Slowing them all lets g take longer steps.
CENTER_PACE = 0.2


class CollapsedSampler(Sampler[CollapsedState, CollapsedMetric]):
    """Moves centers, scales and g under the marginal likelihood, and then draws the weights."""

    program = SOURCES / "collapsed.stan"
    targets: ClassVar = {NUTS: 0.88, "shift_acceptance": 0.5, "flip_acceptance": 0.3}
    max_depth = 5
    default_warmup = 300

    def __init__(self, problem: Problem, engine: str, likelihood: type[Likelihood] = ConstantNoise) -> None:
        super().__init__(problem, engine)
        self.likelihood = likelihood(problem)
        self.cox = self.prior.field if isinstance(self.prior.field, CoxField) else None
        # With a normal prior, g's mean is one more linear coordinate of g. Otherwise only NUTS moves it.
        level = self.prior.scales[LEVEL].setting
        self.level_prior = level if self.cox and isinstance(level, Normal) else None

        grid, basis = self.prior.grid, self.cox.basis if self.cox else None
        functions = basis.functions if basis else np.empty((0, 0))
        nodes, spacing = nodes_of(grid), (grid.high - grid.low) / (grid.shape - 1)
        self.over_data = np.all((nodes >= problem.x.min(0) - spacing) & (nodes <= problem.x.max(0) + spacing), axis=1)
        self.basis_average = functions[self.over_data].mean(0) if self.level_prior else np.zeros(functions.shape[1])
        self.constants = {
            **self.prior.stan_data(),
            "D": self.prior.inputs,
            "P": len(self.likelihood.linear),
            "n_observations": float(len(problem.y)),
            "region": self.prior.region,
            "grid_shape": grid.shape,
            "node_volumes": grid.weights,
            "contrasts": CONTRASTS[self.prior.inputs],
            "untied": int(self.prior.untied),
            "n_nodes": functions.shape[0],
            "n_basis": functions.shape[1],
            "squared_frequencies": basis.squared_frequencies if basis else NOTHING,
            "basis_average": self.basis_average,
            "basis": functions - self.basis_average,
        }

    def sweep(
        self, state: CollapsedState, tuning: Tuning[CollapsedMetric], rng: np.random.Generator
    ) -> tuple[CollapsedState, Statistics]:
        state, rows, family = self.likelihood.augment(state, tuning.settling, rng)
        regression = regression_of(self.prior, rows, state.scales)
        state, thinning = self._flip(state, regression, tuning, rng)
        state, birth_death = self._move_units(state, regression, tuning, rng)
        if self.prior.untied:
            state = redraw_expected_units(state, self.prior, rng)
        state, nuts = self._run_nuts(state, rows, tuning, rng)
        return self._complete(state, rows, rng), nuts | birth_death | thinning | family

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
            regression, state.centers, g, self.cox.bound, self.prior.grid, self.prior.s0, start, steps, changes, rng
        )
        scales = state.scales.copy()
        scales[LEVEL] += level_sd * (end[0] - level)
        return state._replace(centers=centers, scales=scales, whitened=end[1:]), {"flip_acceptance": rate}

    def _move_units(
        self,
        state: CollapsedState,
        regression: Regression,
        tuning: Tuning[CollapsedMetric],
        rng: np.random.Generator,
    ) -> tuple[CollapsedState, Statistics]:
        table, step = self._table(state.scales, state.whitened), tuning.steps["shift_acceptance"]
        proposals, crowding = DIMENSIONS[self.prior.inputs].proposals_per_unit, self.prior.crowding(state.scales, table)
        centers, rates = move_units(
            regression, state.centers, crowding * table, self.prior.grid, self.prior.s0 / crowding, proposals, step, rng
        )
        names = ("birth_acceptance", "death_acceptance", "shift_acceptance")
        return state._replace(centers=centers), dict(zip(names, rates.tolist(), strict=True))

    def _run_nuts(
        self, state: CollapsedState, rows: Rows, tuning: Tuning[CollapsedMetric], rng: np.random.Generator
    ) -> tuple[CollapsedState, Statistics]:
        count, metric = state.centers.size, tuning.metric
        data, position = self.stan_input(state, rows, metric)
        inverse_metric = np.ones(len(position))
        inverse_metric[:count].reshape(state.centers.shape)[:] = metric.center_variance
        end, statistics = self._transition(data, position, inverse_metric, tuning.steps[NUTS], rng)

        coordinates, n_scales = metric.root @ end.position[count:], len(self.prior.scales.in_nuts)
        scales, whitened = self.prior.scales.constrain(coordinates[:n_scales], state.scales), coordinates[n_scales:]
        scales[LEVEL] -= self._average_less_mean(scales, whitened)
        gradient = np.concatenate((end.gradient[:count], end.gradient[count:] @ metric.inverse_root))
        centers = self._from_logits(end.position[:count])
        return state._replace(centers=centers, scales=scales, whitened=whitened, gradient=gradient), statistics

    def _complete(self, state: CollapsedState, rows: Rows, rng: np.random.Generator) -> CollapsedState:
        """The state with what the collapsed moves left out."""
        table = self._table(state.scales, state.whitened)
        state = state._replace(unit_scales=unit_scales(table, self.prior.grid, state.centers, self.prior.s0))
        return redraw_weights(state, regression_of(self.prior, rows, state.scales), rng)

    def stan_input(self, state: CollapsedState, rows: Rows, metric: CollapsedMetric) -> tuple[StanData, np.ndarray]:
        """The data and position that stand for a state in ``collapsed.stan``."""
        scales = state.scales.copy()
        scales[LEVEL] += self._average_less_mean(scales, state.whitened)
        coordinates = np.concatenate((self.prior.scales.unconstrain(scales), state.whitened))
        position = np.concatenate((self._to_logits(state.centers), metric.inverse_root @ coordinates))
        changing = {"N": len(rows.response), "K": len(state.centers), "metric_root": metric.root}
        return self.constants | rows._asdict() | changing, position

    def draw(self, state: CollapsedState, statistics: Statistics, rng: np.random.Generator) -> Draw:
        noise = self.prior.noise_field
        return Draw(
            state.network(self.prior.bias_sd * state.coefficients[0]),
            state.scales,
            self.prior.field.g(state.scales, state.whitened),
            statistics | {"total_log_likelihood": self.likelihood.log_likelihood(state)},
            state.coefficients[1:],
            state.variation @ noise.functions if noise else NOTHING,
        )

    def initial_state(self, scales: np.ndarray, rng: np.random.Generator) -> CollapsedState:
        whitened, noise = rng.normal(0, 0.5, self.prior.field.n_coordinates), self.prior.noise_field
        table = self._table(scales, whitened)
        centers = draw_process(self.prior.crowding(scales, table) * table, self.prior.grid, rng)
        state = CollapsedState(centers, scales, whitened, np.zeros(len(noise.functions) if noise else 0))
        return self._complete(state, self.likelihood.rough_rows, rng)

    def initial_tuning(self) -> Tuning[CollapsedMetric]:
        scales, observations = self.prior.scales, len(self.likelihood.y)
        sds = [(2 * observations) ** -0.5 if index == NOISE_SD else 0.15 for index in scales.in_nuts]
        root = np.concatenate((sds, np.full(self.prior.field.n_coordinates, 0.6)))
        directions = self._flip_directions(scales.medians(), 10.0)
        metric = CollapsedMetric(np.full(self.prior.inputs, 1e-3), np.diag(root), np.diag(1 / root), directions)
        return Tuning({NUTS: 0.1, "shift_acceptance": 1.0, "flip_acceptance": 0.5}, metric)

    def observe(self, state: CollapsedState) -> dict[str, Any]:
        count = state.centers.size
        return {
            "n_units": len(state.centers),
            "center_curvature": np.sum(state.gradient[:count].reshape(state.centers.shape) ** 2, axis=0),
            "gradient": state.gradient[count:],
            "scales": state.scales,
            "g": self.prior.field.g(state.scales, state.whitened),
        }

    def estimate_metric(self, observed: Mapping[str, np.ndarray]) -> CollapsedMetric:
        scales = np.median(observed["scales"], axis=0)
        center_curvature = (1 + observed["center_curvature"].sum(axis=0)) / (1 + observed["n_units"].sum())
        directions = self._flip_directions(scales, self.prior.field.table(scales, observed["g"].mean(0)))
        return CollapsedMetric(CENTER_PACE / center_curvature, *metric_roots(observed["gradient"]), directions)

    def most_sweeps(self, n_units: float) -> int:
        rows = len(self.likelihood.rough_rows.response)
        cost = n_units + rows / 12 if self.prior.inputs == 1 else n_units + rows * n_units**2 / 20_000
        return int(np.clip(1.5e6 / cost, 2000, 40_000))

    def _flip_directions(self, scales: np.ndarray, intensity: np.ndarray | float) -> np.ndarray:
        if self.cox is None:
            return NOTHING
        basis = self.cox.basis
        level = np.full(len(basis.functions), self.level_prior.sd if self.level_prior else 0.0)
        effects = np.column_stack([level, basis.functions * basis.sds(scales[GP_SD], scales[GP_LENGTHSCALE])])
        # Each unit among the data says about as much of g as one observation of unit variance would.
        return flip_directions(effects, intensity * self.over_data * basis.grid.weights)

    def _average_less_mean(self, scales: np.ndarray, whitened: np.ndarray) -> float:
        return self.basis_average @ self.cox.coefficients(scales, whitened) if self.cox else 0.0

    def _table(self, scales: np.ndarray, whitened: np.ndarray) -> np.ndarray:
        table = self.prior.field.table(scales, self.prior.field.g(scales, whitened))
        check_units(self.prior.crowding(scales, table) * table @ self.prior.grid.weights)
        return table
