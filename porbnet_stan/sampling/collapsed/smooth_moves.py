"""The moves of one smooth, each under the marginal likelihood of some Gaussian rows."""

import numpy as np

from porbnet_stan.numerics.dimensions import DIMENSIONS, check_units
from porbnet_stan.numerics.grid import draw_process, inverse_widths_at, nodes_of
from porbnet_stan.parameters.geometry import CONTRASTS
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.priors import Normal
from porbnet_stan.sampling.collapsed.birth_death import move_units
from porbnet_stan.sampling.collapsed.front import log_marginal
from porbnet_stan.sampling.collapsed.metric import SmoothMetric
from porbnet_stan.sampling.collapsed.regression import TOLERANCE, Regression
from porbnet_stan.sampling.collapsed.rescaling import carry
from porbnet_stan.sampling.collapsed.state import SmoothState, redraw_weights, regression_of
from porbnet_stan.sampling.collapsed.summands import SmoothRows
from porbnet_stan.sampling.collapsed.thinning import choose_steps, flip_points
from porbnet_stan.sampling.nuts import NUTS, Nuts, Statistics, from_logits, to_logits
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.sampling.sampler import Tuning
from porbnet_stan.stan.interface import StanData
from porbnet_stan.terms.fields import NOTHING, CoxField, Process

FLIPS = 24  # in a sweep
_RESCALING_STEP = 0.25  # the sd of a change in the logarithm of g's sd or lengthscale


class SmoothMoves:
    """Flips, rescaling, births and deaths, and NUTS. It holds what they need that no sweep changes.

    The `hyperparameters` are the smooth's own, and for a lone smooth the family's too. A state has values for them all.
    """

    def __init__(self, rows: SmoothRows, hyperparameters: Hyperparameters) -> None:
        self.smooth, self.hyperparameters, self.n_rows = rows.smooth, hyperparameters, len(rows.covered)
        self.cox = self.smooth.field if isinstance(self.smooth.field, CoxField) else None
        # With a normal prior, g's mean is one more linear coordinate of g. Otherwise only NUTS moves it.
        mean = self.hyperparameters["gp_mean"].setting if self.cox else None
        self.mean_prior = mean if isinstance(mean, Normal) else None
        self.scales = [each for each in self.hyperparameters.in_nuts if each.name in ("gp_sd", "gp_lengthscale")]

        grid, basis = self.smooth.grid, self.cox.basis if self.cox else None
        functions = basis.functions if basis else np.empty((0, 0))
        nodes, spacing = nodes_of(grid), (grid.high - grid.low) / (grid.shape - 1)
        x = rows.x if rows.x.size else grid.region  # a fold can lack a level
        self.over_data = np.all((nodes >= x.min(axis=1) - spacing) & (nodes <= x.max(axis=1) + spacing), axis=1)
        self.basis_average = functions[self.over_data].mean(0) if self.mean_prior else np.zeros(functions.shape[1])
        no_factors = np.empty((grid.shape[0], 0)), np.empty((len(nodes) // grid.shape[0], 0))
        along_first, along_rest = basis.factors() if basis else no_factors
        self.constants = {
            **self.smooth.stan_data(self.hyperparameters),
            "D": self.smooth.inputs,
            "P": len(rows.free),
            "n_observations": float(self.n_rows),
            "tolerance": TOLERANCE,
            "periodic": int(self.smooth.periodic),
            "region": grid.region,
            "grid_shape": grid.shape,
            "node_volumes": grid.weights,
            "contrasts": CONTRASTS[self.smooth.inputs],
            "n_basis": functions.shape[1],
            "squared_frequencies": basis.squared_frequencies if basis else NOTHING,
            "basis_average": self.basis_average,
            "along_first": along_first,
            "along_rest": along_rest,
        }

    def sweep(
        self,
        nuts: Nuts,
        state: SmoothState,
        rows: Rows,
        tuning: Tuning[SmoothMetric],
        rng: np.random.Generator,
        backward: bool = False,
    ) -> tuple[SmoothState, np.ndarray, Statistics]:
        """Make the moves, and then draw the weights and the rows' coefficients, which they left out.

        Each move is reversible. So is the sweep, if it runs `backward` half of the time.
        """
        if backward:
            state, of_nuts = self.run_nuts(nuts, state, rows, tuning, rng)
            regression = self.regression(state, rows)
            state, birth_death = self.birth_and_death(state, regression, tuning, rng)
            state, thinning = self.flip(self.rescale(state, regression, tuning, rng), regression, tuning, rng)
        else:
            regression = self.regression(state, rows)
            state, thinning = self.flip(state, regression, tuning, rng)
            state = self.rescale(state, regression, tuning, rng)
            state, birth_death = self.birth_and_death(state, regression, tuning, rng)
            state, of_nuts = self.run_nuts(nuts, state, rows, tuning, rng)
        state, coefficients = redraw_weights(self.with_widths(state), self.regression(state, rows), rng)
        return state, coefficients, of_nuts | birth_death | thinning

    def flip(
        self, state: SmoothState, regression: Regression, tuning: Tuning[SmoothMetric], rng: np.random.Generator
    ) -> tuple[SmoothState, Statistics]:
        """Change g and the units together, as `thinning` describes. Only a Cox process has this move."""
        if self.cox is None:
            return state, {}
        steps = choose_steps(tuning.metric.flip_directions, FLIPS, tuning.steps["flip_acceptance"], rng)
        mean, whitened_mean, mean_sd = state.values["gp_mean"], 0.0, 0.0
        if self.mean_prior:
            whitened_mean, mean_sd = (mean - self.mean_prior.mean) / self.mean_prior.sd, self.mean_prior.sd
        changes = self.cox.coefficients(state.values, steps[:, 1:]) @ self.cox.basis.functions.T
        changes += mean_sd * steps[:, :1]

        start, field = (
            np.concatenate(([whitened_mean], state.whitened)),
            (self.cox.bound, self.cox.grid, self.smooth.s0),
        )
        odds, factors = np.exp(-self.g(state)), np.exp(-changes)
        centers, end, rate = flip_points(regression, state.centers, odds, *field, start, steps, factors, rng)
        state = state.with_values(gp_mean=mean + mean_sd * (end[0] - whitened_mean))
        return state._replace(centers=centers, whitened=end[1:]), {"flip_acceptance": rate}

    def rescale(
        self, state: SmoothState, regression: Regression, tuning: Tuning[SmoothMetric], rng: np.random.Generator
    ) -> SmoothState:
        """Propose another sd and lengthscale for g, as `rescaling` describes, if warm-up found that NUTS needs help."""
        if self.cox is None or not self.scales or not len(pins := tuning.metric.pins):
            return state
        values = dict(self._shift_mean(state.values, state.whitened, 1))
        for each in self.scales:
            values[each.name] = each.constrain(each.unconstrain(values[each.name]) + rng.normal(0, _RESCALING_STEP))
        whitened, log_ratio = carry(state.whitened, pins * self.cox.sds(state.values), pins * self.cox.sds(values), rng)
        proposed = state._replace(values=self._shift_mean(values, whitened, -1), whitened=whitened)
        log_ratio += self._log_density(proposed, regression) - self._log_density(state, regression)
        return proposed if log_ratio > -rng.standard_exponential() else state

    def birth_and_death(
        self, state: SmoothState, regression: Regression, tuning: Tuning[SmoothMetric], rng: np.random.Generator
    ) -> tuple[SmoothState, Statistics]:
        """Add, remove and shift units at a fixed intensity, and then let the field respond to their number."""
        (intensity, s0), step = self.process(state), tuning.steps["shift_acceptance"]
        dimension = DIMENSIONS[self.smooth.inputs]
        effort = dimension.proposals_per_unit, dimension.units_per_window
        centers, rates = move_units(regression, state.centers, intensity, self.smooth.grid, s0, *effort, step, rng)
        values = self.smooth.field.update(self.hyperparameters, state.values, len(centers), rng)
        names = ("birth_acceptance", "death_acceptance", "shift_acceptance")
        return state._replace(centers=centers, values=values), dict(zip(names, rates.tolist(), strict=True))

    def run_nuts(
        self, nuts: Nuts, state: SmoothState, rows: Rows, tuning: Tuning[SmoothMetric], rng: np.random.Generator
    ) -> tuple[SmoothState, Statistics]:
        """Move the centers, the hyperparameters and g together, given the number of units."""
        count, metric = state.centers.size, tuning.metric
        data, position = self.stan_input(state, rows, metric)
        inverse_metric = np.ones(len(position))
        inverse_metric[:count].reshape(state.centers.shape)[:] = metric.center_variance
        end, statistics = nuts.transition(data, position, inverse_metric, tuning.steps[NUTS], rng)

        stretch, shrink = metric.stretches
        coordinates, n_free = stretch(end.position[count:]), len(self.hyperparameters.in_nuts)
        values, whitened = self.hyperparameters.constrain(coordinates[:n_free], state.values), coordinates[n_free:]
        return state._replace(
            centers=from_logits(end.position[:count], self.smooth.grid),
            values=self._shift_mean(values, whitened, -1),
            whitened=whitened,
            gradients=(end.gradient[:count].reshape(state.centers.shape), shrink(end.gradient[count:])),
        ), statistics

    def stan_input(self, state: SmoothState, rows: Rows, metric: SmoothMetric) -> tuple[StanData, np.ndarray]:
        """The data and position that stand for a state in ``collapsed.stan``."""
        free = self.hyperparameters.unconstrain(self._shift_mean(state.values, state.whitened, 1))
        stretch, shrink = metric.stretches
        coordinates = shrink(np.concatenate((free, state.whitened)))
        changing = {
            "N": len(rows.response),
            "n_lags": len(rows.lag),
            "K": len(state.centers),
            "metric_scale": stretch.scale,
            "n_axes": len(stretch.extras),
            "metric_axes": stretch.axes,
            "metric_extras": stretch.extras,
        }
        position = np.concatenate((to_logits(state.centers, self.smooth.grid), coordinates))
        return self.constants | rows._asdict() | changing, position

    def regression(self, state: SmoothState, rows: Rows) -> Regression:
        noise = self.hyperparameters.get("noise_sd")
        return regression_of(
            self.smooth, rows, state.values, state.values["noise_sd"] if noise and noise.in_stan else 1
        )

    def g(self, state: SmoothState) -> np.ndarray:
        return self.smooth.field.g(state.values, state.whitened)

    def process(self, state: SmoothState) -> Process:
        """The Poisson process of the centers. It raises if that asks for more units than the sampler can afford."""
        process = self.smooth.field.process(state.values, self.g(state), self.smooth.s0)
        check_units(process.intensity @ self.smooth.grid.weights)
        return process

    def with_widths(self, state: SmoothState) -> SmoothState:
        """The state with the widths that follow from its field."""
        intensity, grid = self.smooth.field.intensity(state.values, self.g(state)), self.smooth.grid
        return state._replace(inverse_widths=inverse_widths_at(intensity, grid, state.centers, self.smooth.s0))

    def initial_state(self, values: Values, rng: np.random.Generator) -> SmoothState:
        """Units from the prior, given the hyperparameters. Their weights are zero."""
        whitened = rng.normal(0, 0.5, self.smooth.field.n_coordinates)
        empty = SmoothState(np.empty((0, self.smooth.inputs)), values, whitened)
        centers = draw_process(self.process(empty).intensity, self.smooth.grid, rng)
        return self.with_widths(empty._replace(centers=centers, weights=np.zeros(len(centers))))

    def _log_density(self, state: SmoothState, regression: Regression) -> float:
        """The terms of the log posterior that g's scales and mean change."""
        intensity, grid = self.smooth.field.intensity(state.values, self.g(state)), self.smooth.grid
        inverse_widths = inverse_widths_at(intensity, grid, state.centers, self.smooth.s0)
        of_centers = self.smooth.inputs * np.log(inverse_widths).sum() - intensity @ grid.weights
        moved = [*self.scales, self.hyperparameters["gp_mean"]] if self.mean_prior else self.scales
        of_values = sum(each.log_prior(each.unconstrain(state.values[each.name])) for each in moved)
        return log_marginal(regression, state.centers, inverse_widths) + of_centers + of_values

    def _shift_mean(self, values: Values, whitened: np.ndarray, sign: int) -> Values:
        """Turn g's mean into its average over the data, which is what NUTS moves; or back again, if `sign` is −1."""
        if self.cox is None:
            return values
        difference = self.basis_average @ self.cox.coefficients(values, whitened)
        return {**values, "gp_mean": values["gp_mean"] + sign * difference}
