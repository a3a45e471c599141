"""Hamiltonian Monte Carlo for h, the process behind a noise that varies, given the residuals.

The information on a log sd does not depend on its value. So along the principal axes of h's design, the posterior is
close to independent Gaussians whose sds are known, and a few leapfrog steps that need no tuning cross it.
"""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from porbnet_stan.families.noise_field import FLOOR
from porbnet_stan.families.variation import Variation
from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.numerics.grid import Grid, corner
from porbnet_stan.parameters.hyperparameters import Hyperparameter
from porbnet_stan.sampling.collapsed.likelihoods.residuals import Residuals, standard_squares, total_log_density

_TRANSITIONS = 2  # in a sweep; with one, a stretch of low noise holds the fit back
_STEP = 1.1  # in posterior sds, over the fourth root of the dimension, which keeps the energy's error near 0.25
_LENGTH = 1.8  # of a path, in posterior sds. At π / 2 its end would be independent of its start.
# In posterior sds, of which a chain meets a few. Under an sd that is far too small, the full force would throw a path
# off. Leapfrog steps are exact under any force.
_MOST_FORCE = 8.0


class NoiseDesign(NamedTuple):
    """The map from h's coefficients to its values at the rows, by way of the nodes of its fields."""

    axes: np.ndarray  # the principal axes of the coefficients, one to a row
    squares: np.ndarray  # of h over the rows, for a step of one along each axis
    roughness: np.ndarray  # the same for the changes in h from each row to an earlier one
    functions: np.ndarray  # h at the nodes, for a step of one along each axis
    nodes: np.ndarray  # those around each row, with the shape (rows, corners)
    shares: np.ndarray  # of those nodes in the row's value

    @classmethod
    def of(cls, variation: Variation, x: np.ndarray, earlier: np.ndarray | None = None) -> Self:
        """The design at the rows of x. A serial noise gives each one's `earlier` row."""
        functions = block_diag(*(field.functions for field in variation.fields))
        firsts = np.cumsum([0, *(field.functions.shape[1] for field in variation.fields)])
        corners = [_corners(field.grid, own) for field, own in zip(variation.fields, variation.places(x), strict=True)]
        nodes = np.hstack([first + own for first, (own, _) in zip(firsts, corners, strict=False)])
        shares = np.hstack([own for _, own in corners])
        starts = np.arange(0, nodes.size + 1, nodes.shape[1])
        to_rows = sparse.csr_array((shares.ravel(), nodes.ravel(), starts), shape=(len(x), firsts[-1]))
        squares, columns = np.linalg.eigh(functions @ (to_rows.T @ to_rows @ functions.T))
        functions, roughness = columns.T @ functions, np.zeros(len(squares))
        if earlier is not None:
            changes = to_rows - to_rows[earlier]
            roughness = np.sum(functions.T * (changes.T @ changes @ functions.T), axis=0)
        return cls(columns.T.copy(), squares.clip(0), roughness.clip(0), functions, nodes, shares)

    def information(self, residuals: Residuals) -> np.ndarray:
        """Find about how much Fisher's information the residuals hold along each axis."""
        of_row = 2 * np.mean((1 + (residuals.known / residuals.sd) ** 2) ** -2) / (1 + 3 / residuals.df)
        correlation = np.median(residuals.correlations) if len(residuals.correlations) else 0.0
        return of_row * self.squares + correlation**2 / (1 - correlation**2) * self.roughness


@compiled
def _corners(grid: Grid, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List each `corner` of many points. The nodes and their weights both have the shape (points, corners)."""
    shape = len(points), 1 << points.shape[1]
    nodes, weights = np.empty(shape, np.int32), np.empty(shape)
    for i, which in np.ndindex(shape):
        nodes[i, which], weights[i, which] = corner(grid, points[i], which)
    return nodes, weights


class Conditional(NamedTuple):
    """The posterior of h's position along the axes of its design, given the residuals."""

    prior_sd: float
    information: np.ndarray  # along each axis. It only sets the moves' sizes, so it need not be exact


def move_variation(
    design: NoiseDesign,
    coefficients: np.ndarray,
    scale: Hyperparameter,
    sd: float,
    residuals: Residuals,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float, float]:
    """Move the coefficients of h and then their prior `sd`. Returns both, and the first move's acceptance rate."""
    given = partial(Conditional, information=design.information(residuals))
    position, rate = move_position(design, design.axes @ coefficients, given(sd), residuals, rng)
    # Holding the coefficients in posterior sds lets those that the data do not pin down follow their prior
    # sd, while the others stay. Holding them as they are, or in prior sds, would jam one kind or the other.
    standard = position / posterior_sds(given(sd))
    sd = scale.slice_step(sd, lambda trial: standard_log_density(design, standard, given(trial), residuals), 1.5, rng)
    return standard * posterior_sds(given(sd)) @ design.axes, sd, rate


@compiled
def posterior_sds(conditional: Conditional) -> np.ndarray:
    """Find the rough posterior sd along each axis."""
    return 1 / np.sqrt(conditional.information + conditional.prior_sd**-2)


@compiled
def standard_log_density(
    design: NoiseDesign, standard: np.ndarray, conditional: Conditional, residuals: Residuals
) -> float:
    """Find the log density of the residuals, and of a position that is measured in `posterior_sds`."""
    sds, prior_sd = posterior_sds(conditional), conditional.prior_sd
    position = standard * sds
    log_prior = np.log(sds / prior_sd).sum() - 0.5 * (position @ position) / prior_sd**2
    return log_prior + total_log_density(residuals, relative_variances(design, position))


@compiled
def relative_variances(design: NoiseDesign, position: np.ndarray) -> np.ndarray:
    """Find each row's variance over the square of the noise's overall level, at a position along the axes."""
    at_nodes, relative = position @ design.functions, np.empty(len(design.nodes))
    for i in range(len(relative)):
        h = 0.0
        for n in range(design.nodes.shape[1]):
            h += design.shares[i, n] * at_nodes[design.nodes[i, n]]
        relative[i] = math.exp(2 * h) + FLOOR**2
    return relative


@compiled
def move_position(
    design: NoiseDesign, position: np.ndarray, conditional: Conditional, residuals: Residuals, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Make a sweep's transitions. Returns the position along the axes, and the acceptance rate."""
    rate = 0.0
    for _ in range(_TRANSITIONS):
        position, accepted = _transition(design, position, conditional, residuals, rng)
        rate += accepted / _TRANSITIONS
    return position, rate


@compiled
def _transition(
    design: NoiseDesign, start: np.ndarray, conditional: Conditional, residuals: Residuals, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """Follow one path. Returns the position that the chain takes, and whether it is the path's end."""
    prior_sd, sds, step = conditional.prior_sd, posterior_sds(conditional), _STEP / len(start) ** 0.25
    count = math.ceil(_LENGTH / step)
    # A short step now and then frees a chain from a place where the posterior is far narrower than foreseen.
    step = _LENGTH / count * (0.8 + 0.4 * rng.random()) * min(1.0, 0.1 + 9 * rng.random())
    position, momentum, log_ratio = start.copy(), np.empty(len(start)), 0.0
    for j in range(len(start)):
        momentum[j] = rng.standard_normal()
    for n in range(count + 1):
        relative, is_end = relative_variances(design, position), n == 0 or n == count
        pulls = _pull_of_rows(design, relative, residuals)
        if n == 0:
            log_ratio -= total_log_density(residuals, relative) - _energy(position, momentum, prior_sd)
        for j in range(len(start)):
            force = sds[j] * (pulls[j] - position[j] / prior_sd**2)
            momentum[j] += (step / 2 if is_end else step) * min(max(force, -_MOST_FORCE), _MOST_FORCE)
            position[j] += step * sds[j] * momentum[j] * (n < count)
        if n == count:
            log_ratio += total_log_density(residuals, relative) - _energy(position, momentum, prior_sd)
    accepted = log_ratio > -rng.standard_exponential()
    return position if accepted else start, accepted


@compiled
def _energy(position: np.ndarray, momentum: np.ndarray, prior_sd: float) -> float:
    """Add the kinetic energy to the prior's."""
    return 0.5 * (position @ position / prior_sd**2 + momentum @ momentum)


@compiled
def _pull_of_rows(design: NoiseDesign, relative: np.ndarray, residuals: Residuals) -> np.ndarray:
    """Find the log likelihood's gradient along the axes."""
    squares, known, sd, df = standard_squares(residuals, relative), residuals.known, residuals.sd, residuals.df
    on_nodes = np.zeros(design.functions.shape[1])
    for i in range(len(relative)):
        share = sd**2 * (relative[i] - FLOOR**2) / (known[i] ** 2 + sd**2 * relative[i])  # of the variance that h moves
        slope = share * (squares[i] * (1 + 1 / df) / (1 + squares[i] / df) - 1)
        for n in range(design.nodes.shape[1]):
            on_nodes[design.nodes[i, n]] += design.shares[i, n] * slope
    return design.functions @ on_nodes
