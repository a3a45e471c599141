"""The functions that a formula may apply to a column."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]


class Transform(NamedTuple):
    """An increasing function, with its inverse and its first two derivatives."""

    apply: Function
    undo: Function
    first: Function
    second: Function
    defined: Function  # whether it takes a value of the data
    domain: str


# The root is continued to the left as an odd function, since a smooth's region can reach below zero.
TRANSFORMS: dict[str | None, Transform] = {
    None: Transform(lambda x: x, lambda t: t, np.ones_like, np.zeros_like, np.isfinite, "finite"),
    "log": Transform(np.log, np.exp, lambda x: 1 / x, lambda x: -1 / x**2, lambda x: x > 0, "above 0"),
    "log1p": Transform(
        np.log1p, np.expm1, lambda x: 1 / (1 + x), lambda x: -1 / (1 + x) ** 2, lambda x: x > -1, "above -1"
    ),
    "sqrt": Transform(
        lambda x: np.sign(x) * np.sqrt(np.abs(x)),
        lambda t: t * np.abs(t),
        lambda x: 0.5 / np.sqrt(x),
        lambda x: -0.25 / x**1.5,
        lambda x: x >= 0,
        "at least 0",
    ),
}
