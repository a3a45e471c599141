"""Networks as the named arrays in which terms keep their draws."""

import numpy as np

from porbnet_stan.data.columns import Arrays
from porbnet_stan.numerics.networks import Networks

# The number of units differs between draws, so these arrays hold the units of all draws end to end.
# The array ``n_units`` says how many belong to each.
PER_UNIT = ("centers", "inverse_widths", "weights")


def networks_of(draws: Arrays) -> Networks:
    """The networks in a term's draws. They have no bias unless the draws hold one."""
    bias = draws["bias"] if "bias" in draws else np.zeros(len(draws["n_units"]))
    return Networks(draws["n_units"], draws["centers"], draws["inverse_widths"], draws["weights"], bias)


def draws_of(networks: Networks) -> dict[str, np.ndarray]:
    """The inverse of `networks_of`."""
    sizes, centers, inverse_widths, weights, bias, _ = networks
    return {"n_units": sizes, "centers": centers, "inverse_widths": inverse_widths, "weights": weights, "bias": bias}
