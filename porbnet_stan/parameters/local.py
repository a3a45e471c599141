"""A positive quantity that changes along x, such as a lengthscale or a noise sd."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class LocalParameter(NamedTuple):
    """What a term or a family offers for plots and diagnostics, beside f itself."""

    name: str  # of its variable in ArviZ
    title: str  # of its panel in a plot
    at: Callable[[np.ndarray], np.ndarray]  # maps x to draws of shape (draws, points), both in the user's units
    watched: bool = True  # whether convergence is judged on it; not if a scalar of the summary determines it
    is_length: bool = False  # whether it has the units of x, which may be time
    is_share: bool = False  # whether it lies between 0 and 1
