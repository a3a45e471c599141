"""A smooth's prior as the compiled moves read it, which is as ``collapsed.stan`` does.

A sweep of a small network takes about a millisecond. NumPy's cost for each call would double that.
"""

from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.numerics.grid import Grid, inverse_widths_at
from porbnet_stan.numerics.kernels import root_spectrum
from porbnet_stan.numerics.units import weight_sd
from porbnet_stan.numerics.vectors import dot
from porbnet_stan.priors import Normal
from porbnet_stan.sampling.collapsed.frontal import draw_weights
from porbnet_stan.sampling.collapsed.regression import Regression, scale_rows
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.stan.interface import StanData

# The places in a vector of hyperparameters, as in stan_models/common_places.stan. The aspect has the last two.
NOISE_SD, AMPLITUDE, LEVEL, GP_SD, GP_LENGTHSCALE, ASPECT = range(6)


class Layout(NamedTuple):
    """What no sweep changes. ``collapsed.stan`` explains the fields that share a name with its data."""

    grid: Grid
    s0: float
    periodic: bool
    contrasts: np.ndarray
    learned: np.ndarray  # the places of the hyperparameters that NUTS moves
    least: np.ndarray
    kernel: int
    bound: float
    base: np.ndarray
    power: float
    functions: np.ndarray  # g's basis, with the shape (nodes, functions)
    squared_frequencies: np.ndarray
    basis_average: np.ndarray
    mean_prior: tuple[float, float]  # the mean and sd of a normal prior on g's mean; the sd is zero for any other


class Point(NamedTuple):
    """A smooth's state as the compiled moves take it, with the weights integrated out."""

    centers: np.ndarray  # (units, inputs)
    hyper: np.ndarray  # the hyperparameters, in their places
    whitened: np.ndarray  # the coordinates of g


def layout_of(data: StanData, grid: Grid, functions: np.ndarray, mean_prior: Normal | None) -> Layout:
    """Make the layout for the data of ``collapsed.stan``. Its types never change, so that numba compiles once."""

    def floats(values: np.ndarray) -> np.ndarray:
        return np.array(values, float, order="C")

    return Layout(
        grid=grid,
        s0=float(data["s0"]),
        periodic=bool(data["periodic"]),
        contrasts=floats(data["contrasts"]),
        learned=data["learned"] - 1,
        least=floats(data["least"]),
        kernel=data["kernel"],
        bound=float(data["bound"]),
        base=floats(data["base"]),
        power=float(data["power"]),
        functions=floats(functions),
        squared_frequencies=floats(data["squared_frequencies"]),
        basis_average=floats(data["basis_average"]),
        mean_prior=(float(mean_prior.mean), float(mean_prior.sd)) if mean_prior else (0.0, 0.0),
    )


@compiled
def basis_sds(layout: Layout, hyper: np.ndarray) -> np.ndarray:
    """Find the prior sds of the coefficients of g's basis functions."""
    inputs = len(layout.contrasts)
    return hyper[GP_SD] * root_spectrum(layout.kernel, layout.squared_frequencies, hyper[GP_LENGTHSCALE], inputs)


@compiled
def g_at_nodes(layout: Layout, hyper: np.ndarray, whitened: np.ndarray) -> np.ndarray:
    """Evaluate the Gaussian process behind a Cox intensity. It is empty for any other."""
    coefficients, g = basis_sds(layout, hyper) * whitened, np.empty(len(layout.functions))
    for node in range(len(g)):
        g[node] = hyper[LEVEL] + dot(layout.functions[node], coefficients)
    return g


@compiled
def intensity_at_nodes(layout: Layout, hyper: np.ndarray, whitened: np.ndarray) -> np.ndarray:
    """Evaluate the intensity that the widths follow."""
    if layout.kernel == 0:
        return layout.base * hyper[LEVEL] ** layout.power
    return layout.bound / (1 + np.exp(-g_at_nodes(layout, hyper, whitened)))


@compiled
def average_over_mean(layout: Layout, hyper: np.ndarray, whitened: np.ndarray) -> float:
    """Find by how much g's average over the data, which is what NUTS moves, exceeds its mean."""
    return dot(layout.basis_average, basis_sds(layout, hyper) * whitened)


@compiled
def regression_at(layout: Layout, rows: Rows, hyper: np.ndarray) -> Regression:
    """Scale the rows to unit noise and unit weights."""
    aspect = np.empty(len(layout.contrasts))
    for axis in range(len(aspect)):
        aspect[axis] = np.exp(dot(layout.contrasts[axis], hyper[ASPECT:]))
    sd = weight_sd(hyper[AMPLITUDE], layout.s0, len(aspect))
    return scale_rows(rows, sd, hyper[NOISE_SD], aspect, layout.periodic)


@compiled
def complete_units(
    layout: Layout, rows: Rows, point: Point, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the units' inverse widths, and the weights and coefficients that `draw_weights` makes of the `noise`."""
    centers, hyper, whitened = point
    inverse_widths = inverse_widths_at(intensity_at_nodes(layout, hyper, whitened), layout.grid, centers, layout.s0)
    weights, coefficients = draw_weights(regression_at(layout, rows, hyper), centers, inverse_widths, noise)
    return inverse_widths, weights, coefficients
