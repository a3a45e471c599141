"""The regression by whose marginal likelihood the collapsed moves are judged.

Its design Ψ is scaled so that weights have unit prior variance and rows unit noise. With R'R = I + Ψ'Ψ and
u = R⁻ᵀΨ'y, the log marginal likelihood is u'u / 2 − Σ log R_ii, plus terms that no unit changes.
"""

import math
from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.numerics.units import REACH
from porbnet_stan.numerics.vectors import dot
from porbnet_stan.sampling.rows import NO_MIXING, Mixing, Rows

TOLERANCE = 1e-3  # on the log likelihood, for the tails of units that are left out


class Regression(NamedTuple):
    """What the marginal likelihood depends on, besides the units."""

    x: np.ndarray  # (inputs, rows), sorted along the first input
    height: np.ndarray  # what a unit is multiplied by in Ψ: each row's root precision, times `weight_sd`
    response: np.ndarray
    linear: np.ndarray  # the columns of Ψ for the bias and the covariates
    aspect: np.ndarray
    weight_sd: float
    periodic: bool = False  # whether x lies on a circle of length one
    mixing: Mixing = NO_MIXING  # which multiplies the units' columns
    reach: float = REACH  # the widths beyond which a unit may be taken as zero
    single: bool = False  # whether single precision is enough for the marginal likelihood


@compiled
def scale_rows(rows: Rows, weight_sd: float, noise_sd: float, aspect: np.ndarray, periodic: bool) -> Regression:
    """Scale the rows to unit noise and unit weights, given any noise sd that they leave out."""
    height, response, linear = (
        rows.root_precision * (weight_sd / noise_sd),
        rows.response / noise_sd,
        rows.linear / noise_sd,
    )
    return Regression(
        x=rows.x,
        height=height,
        response=response,
        linear=linear,
        aspect=aspect,
        weight_sd=weight_sd,
        periodic=periodic,
        mixing=rows.mixing,
        reach=reach_of(height),
        single=suits_single(height, response, linear, len(aspect)),
    )


@compiled
def reach_of(height: np.ndarray) -> float:
    """Find the reach at which units' tails would change the log likelihood by `TOLERANCE`, if every row lost one.

    A row that loses δ changes it by δ times its residual, and the residuals are about standard normal.
    """
    return min(REACH, math.sqrt(2 * math.log((1 + math.sqrt(dot(height, height))) / TOLERANCE)))


@compiled
def suits_single(height: np.ndarray, response: np.ndarray, linear: np.ndarray, inputs: int) -> bool:
    """Say whether rounding to single precision would change the log likelihood by less than about `TOLERANCE`.

    That error is up to 10⁻⁸ times the design's sum of squares with one input, and less with more, whose units overlap
    less. The response matters far less, since the likelihood is found from the residuals.
    """
    squares = dot(height, height) + dot(linear.ravel(), linear.ravel()) + dot(response, response) / 100
    return 1e-8 * squares < TOLERANCE * inputs**2
