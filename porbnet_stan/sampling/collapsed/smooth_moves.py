"""The three moves of one smooth, each under the marginal likelihood of some Gaussian rows."""

import numpy as np

from porbnet_stan.numerics.dimensions import DIMENSIONS, check_units
from porbnet_stan.numerics.grid import inverse_widths_at, nodes_of
from porbnet_stan.parameters.geometry import CONTRASTS
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.priors import Normal
from porbnet_stan.sampling.collapsed.birth_death import move_units
from porbnet_stan.sampling.collapsed.factor import Regression
from porbnet_stan.sampling.collapsed.metric import CollapsedMetric, flip_directions
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.thinning import flip_points
from porbnet_stan.sampling.nuts import NUTS, Nuts, Statistics, from_logits, to_logits
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.sampling.sampler import Tuning
from porbnet_stan.stan.interface import StanData
from porbnet_stan.terms.fields import NOTHING, CoxField, Process

FLIPS = 24  # in a sweep


class SmoothMoves:
    """Flips, births and deaths, and NUTS. It holds what they need that no sweep changes."""

    def __init__(self, problem: Problem) -> None:
        self.smooth, self.hyperparameters = problem.prior.smooth, problem.prior.hyperparameters
        self.cox = self.smooth.field if isinstance(self.smooth.field, CoxField) else None
        # With a normal prior, g's mean is one more linear coordinate of g. Otherwise only NUTS moves it.
        mean = self.hyperparameters["gp_mean"].setting if self.cox else None
        self.mean_prior = mean if isinstance(mean, Normal) else None

        grid, basis = self.smooth.grid, self.cox.basis if self.cox else None
        functions = basis.functions if basis else np.empty((0, 0))
        nodes, spacing = nodes_of(grid), (grid.high - grid.low) / (grid.shape - 1)
        self.over_data = np.all((nodes >= problem.x.min(0) - spacing) & (nodes <= problem.x.max(0) + spacing), axis=1)
        self.basis_average = functions[self.over_data].mean(0) if self.mean_prior else np.zeros(functions.shape[1])
        self.constants = {
            **self.smooth.stan_data(self.hyperparameters),
            "D": self.smooth.inputs,
            "P": 1 + problem.covariates.shape[1],
            "n_observations": float(len(problem.y)),
            "region": grid.region,
            "grid_shape": grid.shape,
            "node_volumes": grid.weights,
            "contrasts": CONTRASTS[self.smooth.inputs],
            "n_nodes": functions.shape[0],
            "n_basis": functions.shape[1],
            "squared_frequencies": basis.squared_frequencies if basis else NOTHING,
            "basis_average": self.basis_average,
            "basis": functions - self.basis_average,
        }

    def flip(
        self, state: CollapsedState, regression: Regression, tuning: Tuning[CollapsedMetric], rng: np.random.Generator
    ) -> tuple[CollapsedState, Statistics]:
        """Change g and the units together, as `thinning` describes. Only a Cox process has this move."""
        if self.cox is None:
            return state, {}
        directions = tuning.metric.flip_directions
        steps = directions[rng.integers(len(directions), size=FLIPS)]
        steps *= rng.normal(0, tuning.steps["flip_acceptance"], (FLIPS, 1))
        mean, whitened_mean, mean_sd = state.values["gp_mean"], 0.0, 0.0
        if self.mean_prior:
            whitened_mean, mean_sd = (mean - self.mean_prior.mean) / self.mean_prior.sd, self.mean_prior.sd
        changes = self.cox.coefficients(state.values, steps[:, 1:]) @ self.cox.basis.functions.T
        changes += mean_sd * steps[:, :1]

        start, field = (
            np.concatenate(([whitened_mean], state.whitened)),
            (self.cox.bound, self.cox.grid, self.smooth.s0),
        )
        centers, end, rate = flip_points(regression, state.centers, self.g(state), *field, start, steps, changes, rng)
        state = state.with_values(gp_mean=mean + mean_sd * (end[0] - whitened_mean))
        return state._replace(centers=centers, whitened=end[1:]), {"flip_acceptance": rate}

    def birth_and_death(
        self, state: CollapsedState, regression: Regression, tuning: Tuning[CollapsedMetric], rng: np.random.Generator
    ) -> tuple[CollapsedState, Statistics]:
        """Add, remove and shift units at a fixed intensity, and then let the field respond to their number."""
        (intensity, s0), step = self.process(state), tuning.steps["shift_acceptance"]
        proposals = DIMENSIONS[self.smooth.inputs].proposals_per_unit
        centers, rates = move_units(regression, state.centers, intensity, self.smooth.grid, s0, proposals, step, rng)
        values = self.smooth.field.update(self.hyperparameters, state.values, len(centers), rng)
        names = ("birth_acceptance", "death_acceptance", "shift_acceptance")
        return state._replace(centers=centers, values=values), dict(zip(names, rates.tolist(), strict=True))

    def run_nuts(
        self, nuts: Nuts, state: CollapsedState, rows: Rows, tuning: Tuning[CollapsedMetric], rng: np.random.Generator
    ) -> tuple[CollapsedState, Statistics]:
        """Move the centers, the hyperparameters and g together, given the number of units."""
        count, metric = state.centers.size, tuning.metric
        data, position = self.stan_input(state, rows, metric)
        inverse_metric = np.ones(len(position))
        inverse_metric[:count].reshape(state.centers.shape)[:] = metric.center_variance
        end, statistics = nuts.transition(data, position, inverse_metric, tuning.steps[NUTS], rng)

        coordinates, n_free = metric.root @ end.position[count:], len(self.hyperparameters.in_nuts)
        values, whitened = self.hyperparameters.constrain(coordinates[:n_free], state.values), coordinates[n_free:]
        return state._replace(
            centers=from_logits(end.position[:count], self.smooth.grid),
            values=self._shift_mean(values, whitened, -1),
            whitened=whitened,
            gradient=np.concatenate((end.gradient[:count], end.gradient[count:] @ metric.inverse_root)),
        ), statistics

    def stan_input(self, state: CollapsedState, rows: Rows, metric: CollapsedMetric) -> tuple[StanData, np.ndarray]:
        """The data and position that stand for a state in ``collapsed.stan``."""
        free = self.hyperparameters.unconstrain(self._shift_mean(state.values, state.whitened, 1))
        coordinates = metric.inverse_root @ np.concatenate((free, state.whitened))
        changing = {"N": len(rows.response), "K": len(state.centers), "metric_root": metric.root}
        position = np.concatenate((to_logits(state.centers, self.smooth.grid), coordinates))
        return self.constants | rows._asdict() | changing, position

    def g(self, state: CollapsedState) -> np.ndarray:
        return self.smooth.field.g(state.values, state.whitened)

    def process(self, state: CollapsedState) -> Process:
        """The Poisson process of the centers. It raises if that asks for more units than the sampler can afford."""
        process = self.smooth.field.process(state.values, self.g(state), self.smooth.s0)
        check_units(process.intensity @ self.smooth.grid.weights)
        return process

    def with_widths(self, state: CollapsedState) -> CollapsedState:
        """The state with the widths that follow from its field."""
        intensity, grid = self.smooth.field.intensity(state.values, self.g(state)), self.smooth.grid
        return state._replace(inverse_widths=inverse_widths_at(intensity, grid, state.centers, self.smooth.s0))

    def flip_directions(self, values: Values, intensity: np.ndarray | float) -> np.ndarray:
        """The steps from which flips choose, for typical hyperparameters and a typical intensity."""
        if self.cox is None:
            return NOTHING
        basis = self.cox.basis
        of_mean = np.full(len(basis.functions), self.mean_prior.sd if self.mean_prior else 0.0)
        effects = np.column_stack([of_mean, basis.functions * basis.sds(values["gp_sd"], values["gp_lengthscale"])])
        # Each unit among the data says about as much of g as one observation of unit variance would.
        return flip_directions(effects, intensity * self.over_data * basis.grid.weights)

    def _shift_mean(self, values: Values, whitened: np.ndarray, sign: int) -> Values:
        """Turn g's mean into its average over the data, which is what NUTS moves; or back again, if `sign` is −1."""
        if self.cox is None:
            return values
        difference = self.basis_average @ self.cox.coefficients(values, whitened)
        return {**values, "gp_mean": values["gp_mean"] + sign * difference}
