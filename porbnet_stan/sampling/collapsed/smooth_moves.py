"""The moves of one smooth, each under the marginal likelihood of some Gaussian rows."""

import numpy as np

from porbnet_stan.binding.joint_prior import PartStart
from porbnet_stan.numerics.dimensions import DIMENSIONS, check_runaway, check_units
from porbnet_stan.numerics.grid import draw_process, inverse_widths_at, nodes_of
from porbnet_stan.parameters.geometry import CONTRASTS
from porbnet_stan.parameters.hyperparameters import Hyperparameters
from porbnet_stan.priors import Normal
from porbnet_stan.sampling.collapsed.birth_death import Proposals
from porbnet_stan.sampling.collapsed.coarse_rows import EXACT_SHARE, coarsen
from porbnet_stan.sampling.collapsed.frontal import log_marginal
from porbnet_stan.sampling.collapsed.layout import (
    Point,
    complete_units,
    g_at_nodes,
    intensity_at_nodes,
    layout_of,
    regression_at,
)
from porbnet_stan.sampling.collapsed.metric import SmoothMetric
from porbnet_stan.sampling.collapsed.points import Effort, Flips, move_points
from porbnet_stan.sampling.collapsed.position import from_position, to_position
from porbnet_stan.sampling.collapsed.regression import TOLERANCE, Regression
from porbnet_stan.sampling.collapsed.rescaling import carry
from porbnet_stan.sampling.collapsed.state import SmoothState
from porbnet_stan.sampling.collapsed.summands import SmoothRows
from porbnet_stan.sampling.nuts import NUTS, Nuts, Statistics
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.sampling.sampler import Tuning
from porbnet_stan.stan.interface import StanData
from porbnet_stan.terms.fields import NOTHING, CoxField

_RATES = ("birth_acceptance", "death_acceptance", "shift_acceptance", "flip_acceptance")
_RESCALING_STEP = 0.25  # the sd of a change in the logarithm of g's sd or lengthscale
_UNITS_PER_RESCALING, _MOST_RESCALINGS = 40, 8


class SmoothMoves:
    """A smooth moves by flips, rescaling, births and deaths, and NUTS. This holds what they need and never change.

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
            "along_first": np.asfortranarray(along_first),  # as the engine sends them
            "along_rest": np.asfortranarray(along_rest),
        }
        self.layout = layout_of(self.constants, grid, functions, self.mean_prior)
        self._places = dict(zip((each.name for each in hyperparameters.in_nuts), self.layout.learned, strict=True))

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
        coarse = None if tuning.adapting else coarsen(rows, tuning.metric.bin_ends)
        if coarse and rng.random() >= EXACT_SHARE:
            moved, statistics = self._move(nuts, state, coarse, tuning, rng, backward=rng.random() < 0.5)
            log_ratio = self.coarse_error(state, coarse, rows) - self.coarse_error(moved, coarse, rows)
            state = moved if log_ratio > -rng.standard_exponential() else state
        else:
            state, statistics = self._move(nuts, state, rows, tuning, rng, backward)
        noise = rng.standard_normal(len(state.centers) + len(rows.linear))
        inverse_widths, weights, coefficients = complete_units(self.layout, rows, self._point(state), noise)
        return state._replace(inverse_widths=inverse_widths, weights=weights), coefficients, statistics

    def _move(
        self,
        nuts: Nuts,
        state: SmoothState,
        rows: Rows,
        tuning: Tuning[SmoothMetric],
        rng: np.random.Generator,
        backward: bool,
    ) -> tuple[SmoothState, Statistics]:
        if backward:
            state, of_nuts = self.run_nuts(nuts, state, rows, tuning, rng)
            state, of_points = self.move_points(state, rows, tuning, rng, backward)
            state = self.rescale(state, rows, tuning, rng)
        else:
            state = self.rescale(state, rows, tuning, rng)
            state, of_points = self.move_points(state, rows, tuning, rng)
            state, of_nuts = self.run_nuts(nuts, state, rows, tuning, rng)
        return state, of_nuts | of_points

    def coarse_error(self, state: SmoothState, coarse: Rows, rows: Rows) -> float:
        """Find the log marginal likelihood of the coarse rows, less that of the rows that they stand for."""
        units = state.centers, self.with_widths(state).inverse_widths
        return log_marginal(self.regression(state, coarse), *units) - log_marginal(self.regression(state, rows), *units)

    def rescale(
        self, state: SmoothState, rows: Rows, tuning: Tuning[SmoothMetric], rng: np.random.Generator
    ) -> SmoothState:
        """Propose another sd and lengthscale for g, as `rescaling` describes, if warm-up found that NUTS needs help."""
        if self.cox is None or not self.scales or not len(pins := tuning.metric.pins):
            return state
        regression = self.regression(state, rows)
        density = self._log_density(state, regression)
        # The move holds the number of units, and costs little beside the others when that is large.
        for _ in range(min(1 + len(state.centers) // _UNITS_PER_RESCALING, _MOST_RESCALINGS)):
            values = dict(state.values)
            for each in self.scales:
                values[each.name] = each.constrain(each.unconstrain(values[each.name]) + rng.normal(0, _RESCALING_STEP))
            old, new = self.cox.sds(state.values), self.cox.sds(values)
            whitened, log_ratio = carry(state.whitened, pins * old, pins * new, rng)
            values["gp_mean"] += self.basis_average @ (old * state.whitened - new * whitened)  # to hold g's average
            proposed = state._replace(values=values, whitened=whitened)
            if log_ratio + (trial := self._log_density(proposed, regression)) - density > -rng.standard_exponential():
                state, density = proposed, trial
        return state

    def move_points(
        self,
        state: SmoothState,
        rows: Rows,
        tuning: Tuning[SmoothMetric],
        rng: np.random.Generator,
        backward: bool = False,
    ) -> tuple[SmoothState, Statistics]:
        """Flip a Cox process's points, add, remove and shift units, and then let the field respond to their number."""
        field, dimension, steps = self.smooth.field, DIMENSIONS[self.smooth.inputs], tuning.steps
        flips = Flips(
            per_round=dimension.flips if self.cox else 0,
            directions=tuning.metric.flip_directions if self.cox else self.layout.functions,
            step=steps["flip_acceptance"],
        )
        proposals = Proposals(
            per_unit=dimension.proposals_per_unit,
            most_weight=tuning.metric.most_proposal_weight,
            units_per_window=dimension.units_per_window,
            shift_step=steps["shift_acceptance"],
        )
        effort = Effort(rounds=dimension.rounds, flips=flips, proposals=proposals, backward=backward)
        centers, level, whitened, expected, rates = move_points(
            self.layout, rows, self._point(state), field.crowding(state.values), effort, rng
        )
        check_units(expected)
        check_runaway(len(centers))
        values = {**state.values, "gp_mean": np.float64(level)} if self.mean_prior else state.values
        values = field.update(self.hyperparameters, values, len(centers), rng)
        statistics = dict(zip(_RATES if self.cox else _RATES[:-1], rates.tolist(), strict=False))
        return state._replace(centers=centers, values=values, whitened=whitened), statistics

    def run_nuts(
        self, nuts: Nuts, state: SmoothState, rows: Rows, tuning: Tuning[SmoothMetric], rng: np.random.Generator
    ) -> tuple[SmoothState, Statistics]:
        """Move the centers, the hyperparameters and g together, given the number of units."""
        end, statistics = nuts.transition(*self.stan_input(state, rows, tuning.metric), tuning.steps[NUTS], rng)
        stretch, fixed = tuning.metric.stretches[0], self.constants["fixed"]
        centers, hyper, whitened = from_position(self.layout, stretch, end.position, fixed)
        values = {**state.values, **{name: hyper[place] for name, place in self._places.items()}}
        return SmoothState(centers, values, whitened, gradient=end.gradient), statistics

    def stan_input(
        self, state: SmoothState, rows: Rows, metric: SmoothMetric
    ) -> tuple[StanData, np.ndarray, np.ndarray]:
        """Find the data, the position and the inverse metric that stand for a state in ``collapsed.stan``."""
        shrink, variance = metric.stretches[1], metric.center_variance
        position, inverse_metric = to_position(self.layout, shrink, variance, self._point(state))
        data = {**self.constants, **rows.stan_data, **metric.stan_data, "K": len(state.centers)}
        return data, position, inverse_metric

    def regression(self, state: SmoothState, rows: Rows) -> Regression:
        return regression_at(self.layout, rows, self._hyper(state))

    def g(self, state: SmoothState) -> np.ndarray:
        return g_at_nodes(self.layout, self._hyper(state), state.whitened)

    def with_widths(self, state: SmoothState) -> SmoothState:
        """Give a state the widths that follow from its field."""
        intensity = intensity_at_nodes(self.layout, self._hyper(state), state.whitened)
        return state._replace(
            inverse_widths=inverse_widths_at(intensity, self.smooth.grid, state.centers, self.smooth.s0)
        )

    def initial_state(self, start: PartStart, rng: np.random.Generator) -> SmoothState:
        """Draw units from the prior, given the hyperparameters and g. Their weights are zero."""
        values, whitened = start
        intensity = self.smooth.intensity_of_centers(values, self.smooth.field.g(values, whitened))
        check_units(intensity @ self.smooth.grid.weights)
        centers = draw_process(intensity, self.smooth.grid, rng)
        return self.with_widths(SmoothState(centers, values, whitened, weights=np.zeros(len(centers))))

    def _point(self, state: SmoothState) -> Point:
        return Point(centers=state.centers, hyper=self._hyper(state), whitened=state.whitened)

    def _hyper(self, state: SmoothState) -> np.ndarray:
        """Put the hyperparameters in the places where the compiled functions look for them."""
        hyper = self.constants["fixed"].copy()
        for name, place in self._places.items():
            hyper[place] = state.values.get(name, np.nan)  # g and the widths can do without the noise
        return hyper

    def _log_density(self, state: SmoothState, regression: Regression) -> float:
        """Sum the terms of the log posterior that g's scales and mean change."""
        intensity, grid = intensity_at_nodes(self.layout, self._hyper(state), state.whitened), self.smooth.grid
        inverse_widths = inverse_widths_at(intensity, grid, state.centers, self.smooth.s0)
        of_centers = self.smooth.inputs * np.log(inverse_widths).sum() - intensity @ grid.weights
        moved = [*self.scales, self.hyperparameters["gp_mean"]] if self.mean_prior else self.scales
        of_values = sum(each.log_prior(each.unconstrain(state.values[each.name])) for each in moved)
        return log_marginal(regression, state.centers, inverse_widths) + of_centers + of_values
