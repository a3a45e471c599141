"""Every default and limit that depends on the number of inputs. docs/model.md and surfaces.md give reasons."""

import math
from typing import NamedTuple

# With several inputs a unit overlaps most others, and a gradient costs up to rows · units².
MOST_DENSE_COST = 2e9


class Dimension(NamedTuple):
    """The defaults and limits for one number of inputs. Lengths are shares of the range of x."""

    s0: float
    typical_lengthscale: float  # the center of the default priors
    margin_in_pilots: float  # how far the region reaches beyond the data, in pilot lengthscales
    margins: tuple[float, float]  # the least and the greatest margin
    bound_in_pilots: float  # the default min_lengthscale, in pilot lengthscales
    coarsest_bound: float
    bound_in_spacings: float  # the least default min_lengthscale, in spacings of an even grid of x's size
    gp_lengthscale: float  # the median of the default prior on g's lengthscale
    most_gp_lengths: int  # that the basis of g can follow along a side of the region
    varying_lengthscale: float
    most_units: int
    most_functions: int  # in the basis of g
    variance_kept: tuple[float, float]  # the shares of g's variance under which a basis gets a note, and is refused
    fewest_nodes: int  # along each input, for g
    function_nodes: int  # along each input, for a user's lengthscale function
    noise_nodes: int  # along each input, for a varying noise
    rounds: int  # of flips and births, in a sweep
    flips: int  # in a round
    proposals_per_unit: float  # births, deaths and shifts in a round
    units_per_window: float  # that take turns at those proposals


DIMENSIONS = {
    1: Dimension(
        s0=1.0,
        typical_lengthscale=0.15,
        margin_in_pilots=1.5,
        margins=(0.25, 1.0),
        bound_in_pilots=1 / 8,
        coarsest_bound=1 / 40,
        bound_in_spacings=0.7,
        gp_lengthscale=0.25,
        most_gp_lengths=400,
        varying_lengthscale=0.25,
        most_units=2000,
        most_functions=512,
        variance_kept=(0.98, 0.95),
        fewest_nodes=97,
        function_nodes=1025,
        noise_nodes=193,
        rounds=3,
        flips=12,
        proposals_per_unit=2.0,
        units_per_window=24.0,
    ),
    2: Dimension(
        s0=1.4,
        typical_lengthscale=0.25,
        margin_in_pilots=1.0,
        margins=(0.15, 0.6),
        bound_in_pilots=1 / 4,
        coarsest_bound=1 / 12,
        bound_in_spacings=0.4,
        gp_lengthscale=0.4,
        most_gp_lengths=20,
        varying_lengthscale=0.4,
        most_units=1000,
        most_functions=160,
        variance_kept=(0.75, 0.6),
        fewest_nodes=17,
        function_nodes=65,
        noise_nodes=25,
        rounds=1,
        flips=24,
        proposals_per_unit=5.0,
        units_per_window=100.0,
    ),
    3: Dimension(
        s0=1.7,
        typical_lengthscale=0.4,
        margin_in_pilots=0.8,
        margins=(0.15, 0.5),
        bound_in_pilots=1 / 3,
        coarsest_bound=1 / 6,
        bound_in_spacings=0.4,
        gp_lengthscale=0.7,
        most_gp_lengths=8,
        varying_lengthscale=0.6,
        most_units=1000,
        most_functions=240,
        variance_kept=(0.6, 0.5),
        fewest_nodes=9,
        function_nodes=17,
        noise_nodes=10,
        rounds=1,
        flips=24,
        proposals_per_unit=5.0,
        units_per_window=200.0,
    ),
}

# A Poisson count whose mean is within the limit never comes near this.
RUNAWAY_UNITS = DIMENSIONS[1].most_units * 5 // 4
_RUNAWAY = (
    "The chain has run away. Look for extreme values in y, and for priors that are very wide or far from the data."
)


def check_runaway(count: int) -> None:
    """Stop a chain whose network has grown far beyond any that `check_units` lets its intensity expect."""
    if count > RUNAWAY_UNITS:
        raise ValueError(f"The network has grown to {count:,} units, far more than its prior expects. {_RUNAWAY}")


def unit_limit(inputs: int, rows: int) -> int:
    """The most units that a smooth of so many inputs and distinct rows may expect."""
    most = DIMENSIONS[inputs].most_units
    return most if inputs == 1 else min(most, int(math.sqrt(MOST_DENSE_COST / rows)))


def check_units(count: float, inputs: int = 1, rows: int = 1) -> None:
    """Stop, rather than cap K in silence, when a network outgrows what the samplers can afford."""
    if math.isnan(count):
        raise ValueError(f"The intensity of the units is no longer a number. {_RUNAWAY}")
    limit, case, cure = unit_limit(inputs, rows), "", ""
    if inputs > 1:
        case, cure = f" with {inputs} inputs and {rows:,} rows", " Or fit fewer rows, or move an input to linear=."
    if count > limit:
        raise ValueError(
            f"The network needs about {count:,.0f} units, and{case} the limit is {limit:,}. "
            f"Use a longer lengthscale or min_lengthscale, a smaller region or a larger s0.{cure}"
        )
