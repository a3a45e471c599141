"""How warm-up learns a smooth's metric from its states."""

from collections.abc import Mapping

import numpy as np

from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.metric import (
    SmoothMetric,
    apply,
    flip_directions,
    metric_root,
    with_level_directions,
)
from porbnet_stan.sampling.collapsed.proposal_weights import most_proposal_weight
from porbnet_stan.sampling.collapsed.rescaling import find_pins
from porbnet_stan.sampling.collapsed.smooth_moves import SmoothMoves
from porbnet_stan.sampling.collapsed.state import SmoothState
from porbnet_stan.sampling.sampler import Observed
from porbnet_stan.terms.fields import NOTHING, CoxField

# Among many centers, a few are far stiffer than the average one. Slowing them all lets g take longer steps.
_LEAST_CENTER_PACE, _UNITS_AT_FULL_PACE = 0.2, 3.0
_NO_PINS = np.empty((0, 0))


def initial_metric(moves: SmoothMoves) -> SmoothMetric:
    """Guess a metric for warm-up to start from."""
    field, hyperparameters = moves.smooth.field, moves.hyperparameters
    sds = [(2 * moves.n_rows) ** -0.5 if each.name == "noise_sd" else 0.15 for each in hyperparameters.in_nuts]
    root, directions = np.diag(np.concatenate((sds, np.full(field.n_coordinates, 0.6)))), NOTHING
    if moves.cox:
        effects = _effects(moves, moves.cox, hyperparameters.medians())
        directions = flip_directions(effects, 10.0 * moves.over_data * field.grid.weights)
    return SmoothMetric(np.full(moves.smooth.inputs, 1e-3), root, directions, _NO_PINS)


def observe(moves: SmoothMoves, state: SmoothState, metric: SmoothMetric) -> Observed:
    """Note what `estimate_metric` needs to know of a state that a sweep returned."""
    count, shrink = len(state.gradient) - len(metric.root), metric.stretches[1]
    by_centers, by_rest = state.gradient[:count].reshape(-1, moves.smooth.inputs), apply(shrink, state.gradient[count:])
    return {
        "n_units": len(by_centers),
        "center_curvature": np.sum(by_centers**2, axis=0),
        "gradient": by_rest,
        "g": moves.g(state),
        **state.values,
    }


def estimate_metric(moves: SmoothMoves, observed: Mapping[str, np.ndarray], bias: np.ndarray) -> SmoothMetric:
    """Estimate a metric from observations, which also hold the step sizes under their acceptance rates' names."""
    center_curvature = (1 + observed["center_curvature"].sum(axis=0)) / (1 + observed["n_units"].sum())
    pace = np.clip(_UNITS_AT_FULL_PACE / (observed["n_units"].mean() + 1e-9), _LEAST_CENTER_PACE, 1)
    of_nuts = pace / center_curvature, metric_root(observed["gradient"])
    # On curves, uneven proposals gain no more than they cost.
    most_weight = most_proposal_weight(bias) if moves.smooth.inputs > 1 else 1.0
    if (cox := moves.cox) is None:
        return SmoothMetric(*of_nuts, NOTHING, _NO_PINS, most_weight)

    typical = {name: np.median(observed[name]) for name in moves.smooth.hyperparameters}
    effects = _effects(moves, cox, typical)
    units = cox.intensity(typical, observed["g"].mean(0)) * cox.grid.weights * moves.over_data
    # Each unit among the data says about as much of g as one observation of unit variance would.
    directions, shares = flip_directions(effects, units), units / units.sum()
    size = float(np.median(observed["flip_acceptance"]))
    directions = with_level_directions(directions, size, shares @ effects, np.std(observed["g"] @ shares))

    sds = np.array(list(map(cox.basis.sds, observed["gp_sd"], observed["gp_lengthscale"])))
    pins = find_pins(observed["gradient"][:, -cox.n_coordinates :], sds, cox.sds(typical))
    return SmoothMetric(*of_nuts, directions, pins, most_weight)


def _effects(moves: SmoothMoves, cox: CoxField, values: Values) -> np.ndarray:
    """Find the map from g's whitened mean and coordinates to its values at the nodes."""
    of_mean = np.full(len(cox.basis.functions), moves.mean_prior.sd if moves.mean_prior else 0.0)
    return np.column_stack([of_mean, cox.basis.functions * cox.sds(values)])
