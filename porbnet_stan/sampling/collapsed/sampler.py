"""The collapsed sampler's sweep."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from porbnet_stan.binding.draws import Draw
from porbnet_stan.numerics.grid import draw_process
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods import likelihood_for
from porbnet_stan.sampling.collapsed.metric import CollapsedMetric, metric_roots
from porbnet_stan.sampling.collapsed.smooth_moves import SmoothMoves
from porbnet_stan.sampling.collapsed.state import CollapsedState, redraw_weights, regression_of
from porbnet_stan.sampling.nuts import NUTS, Nuts, Statistics
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.sampling.sampler import Sampler, Tuning
from porbnet_stan.stan.build import SOURCES

# A few centers are far stiffer than the average one. Slowing them all lets g take longer steps.
CENTER_PACE = 0.2


class CollapsedSampler(Sampler[CollapsedState, CollapsedMetric]):
    """Moves the centers, the hyperparameters and g under the marginal likelihood, and then draws the weights."""

    nuts = Nuts(SOURCES / "collapsed.stan", max_depth=5, target=0.88)
    targets: ClassVar = {NUTS: nuts.target, "shift_acceptance": 0.5, "flip_acceptance": 0.3}
    default_warmup = 300
    read_state = staticmethod(CollapsedState.from_record)
    read_metric = staticmethod(CollapsedMetric.from_record)

    def __init__(self, problem: Problem, engine: str) -> None:
        super().__init__(problem, engine)
        self.likelihood = likelihood_for(problem)
        self.moves = SmoothMoves(problem)

    def sweep(
        self, state: CollapsedState, tuning: Tuning[CollapsedMetric], rng: np.random.Generator
    ) -> tuple[CollapsedState, Statistics]:
        state, rows, family = self.likelihood.augment(state, tuning.settling, rng)
        regression = regression_of(self.prior, rows, state.values)
        state, thinning = self.moves.flip(state, regression, tuning, rng)
        state, birth_death = self.moves.birth_and_death(state, regression, tuning, rng)
        state, nuts = self.moves.run_nuts(self.nuts, state, rows, tuning, rng)
        return self._complete(state, rows, rng), nuts | birth_death | thinning | family

    def _complete(self, state: CollapsedState, rows: Rows, rng: np.random.Generator) -> CollapsedState:
        """The state with the widths, weights and coefficients that the collapsed moves left out."""
        return redraw_weights(self.moves.with_widths(state), regression_of(self.prior, rows, state.values), rng)

    def draw(self, state: CollapsedState, statistics: Statistics, rng: np.random.Generator) -> Draw:
        network = state.network(self.prior.bias.sd * state.coefficients[0])
        statistics = statistics | {"total_log_likelihood": self.likelihood.log_likelihood(state)}
        return self.prior.draw(
            state.values, self.moves.g(state), network, state.coefficients[1:], state.latent, statistics
        )

    def initial_state(self, values: Values, rng: np.random.Generator) -> CollapsedState:
        smooth = self.prior.smooth
        whitened = rng.normal(0, 0.5, smooth.field.n_coordinates)
        empty = CollapsedState(np.empty((0, smooth.inputs)), values, whitened, self.likelihood.initial_latent())
        centers = draw_process(self.moves.process(empty).intensity, smooth.grid, rng)
        return self._complete(empty._replace(centers=centers), self.likelihood.rough_rows, rng)

    def initial_tuning(self) -> Tuning[CollapsedMetric]:
        hyperparameters, smooth = self.prior.hyperparameters, self.prior.smooth
        sds = [(2 * self.n_rows) ** -0.5 if each.name == "noise_sd" else 0.15 for each in hyperparameters.in_nuts]
        root = np.concatenate((sds, np.full(smooth.field.n_coordinates, 0.6)))
        directions = self.moves.flip_directions(hyperparameters.medians(), 10.0)
        metric = CollapsedMetric(np.full(smooth.inputs, 1e-3), np.diag(root), np.diag(1 / root), directions)
        return Tuning({NUTS: 0.1, "shift_acceptance": 1.0, "flip_acceptance": 0.5}, metric)

    def observe(self, state: CollapsedState) -> dict[str, Any]:
        count = state.centers.size
        return {
            "n_units": len(state.centers),
            "center_curvature": np.sum(state.gradient[:count].reshape(state.centers.shape) ** 2, axis=0),
            "gradient": state.gradient[count:],
            "g": self.moves.g(state),
            **state.values,
        }

    def estimate_metric(self, observed: Mapping[str, np.ndarray]) -> CollapsedMetric:
        values = {name: np.median(observed[name]) for name in self.prior.hyperparameters}
        center_curvature = (1 + observed["center_curvature"].sum(axis=0)) / (1 + observed["n_units"].sum())
        directions = self.moves.flip_directions(
            values, self.prior.smooth.field.intensity(values, observed["g"].mean(0))
        )
        return CollapsedMetric(CENTER_PACE / center_curvature, *metric_roots(observed["gradient"]), directions)

    def most_sweeps(self, n_units: float) -> int:
        rows = len(self.likelihood.rough_rows.response)
        cost = n_units + rows / 12 if self.prior.smooth.inputs == 1 else n_units + rows * n_units**2 / 20_000
        return int(np.clip(1.5e6 / cost, 2000, 40_000))
