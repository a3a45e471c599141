"""How warm-up learns a smooth's metric from its states."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from porbnet_stan.binding.joint_prior import PartStart
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.coarse_rows import find_bin_ends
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
_WIDTH_INFORMATION = 2.0
_LEAST_CURVATURE = 1.5  # along an axis of the metric; the prior's own is one, and each other axis costs time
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


def metric_for_starts(moves: SmoothMoves, starts: Sequence[PartStart]) -> SmoothMetric:
    """Refine the guess by the intensity at the chains' starts, which Laplace's method has fitted to the data.

    Each unit among the data says about as much of the log intensity as one observation of unit variance would.
    """
    guess, cox = initial_metric(moves), moves.cox
    if cox is None or not starts:
        return guess
    typical = {name: np.median([each.values[name] for each in starts]) for name in moves.smooth.hyperparameters}
    intensity = cox.intensity(typical, np.mean([cox.g(*each) for each in starts], axis=0))
    units, effects = intensity * cox.grid.weights, _effects(moves, cox, typical)
    # Given the units, the Poisson process informs g everywhere, and their widths inform it among the data.
    information = units * (1 - intensity / cox.bound) ** 2 * (1 + _WIDTH_INFORMATION * moves.over_data)
    by_position = np.zeros((len(units), len(guess.root)))
    by_position[:, -cox.n_coordinates :] = effects[:, 1:] - moves.basis_average * cox.sds(typical)
    precisions = np.r_[guess.root.diagonal()[: -cox.n_coordinates] ** -2, np.ones(cox.n_coordinates)]
    for place, each in enumerate(moves.hyperparameters.in_nuts):
        if each.name == "gp_mean" and moves.mean_prior:
            by_position[:, place], precisions[place] = 1, moves.mean_prior.sd**-2
    curvatures, axes = np.linalg.eigh(np.diag(precisions) + by_position.T @ (information[:, None] * by_position))
    root = axes / np.sqrt(np.where(curvatures > _LEAST_CURVATURE, curvatures, 1.0))
    return replace(guess, root=root, flip_directions=flip_directions(effects, units * moves.over_data))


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
    metric = SmoothMetric(*of_nuts, directions, pins, most_weight)
    if moves.smooth.inputs > 1:
        return metric
    inverse_widths = moves.smooth.s0 * cox.intensity(typical, observed["g"])
    return replace(metric, bin_ends=find_bin_ends(inverse_widths, cox.grid, moves.smooth.periodic))


def _effects(moves: SmoothMoves, cox: CoxField, values: Values) -> np.ndarray:
    """Find the map from g's whitened mean and coordinates to its values at the nodes."""
    of_mean = np.full(len(cox.basis.functions), moves.mean_prior.sd if moves.mean_prior else 0.0)
    return np.column_stack([of_mean, cox.basis.functions * cox.sds(values)])
