"""The maps between f and the scale of the response."""

import math

import numpy as np
from scipy.special import expit, logit

from porbnet_stan.data.checks import check_number

_NO_INVERSE = 'Under this family f alone does not give the mean of y. Pass scale="link".'


class Link:
    """The identity, under which f is the response's own mean. Every other link overrides its methods."""

    is_identity = True
    sufficient = True  # whether f alone gives the response
    name = ""  # of the scale, for a label

    @property
    def unbounded(self) -> "Link":
        """A link whose `forward` maps the response's range onto the whole line."""
        return self

    def inverse(self, f: np.ndarray) -> np.ndarray:
        """The response's mean, for each unit of trials or exposure."""
        return f

    def forward(self, mean: np.ndarray) -> np.ndarray:
        """The inverse of `inverse`. The ends of the response's range give large finite values."""
        return mean

    def apply(self, height: float) -> float:
        """The f at which the response has this height."""
        return height

    def slopes(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivatives of the inverse."""
        return np.ones_like(f), np.zeros_like(f)


class Logit(Link):
    """f is the log odds of a probability."""

    is_identity, name = False, "logit"

    def inverse(self, f: np.ndarray) -> np.ndarray:
        return expit(f)

    def forward(self, mean: np.ndarray) -> np.ndarray:
        return logit(np.clip(mean, 1e-300, 1 - 1e-16))

    def apply(self, height: float) -> float:
        if not 0 < height < 1:
            raise ValueError(f"height is a probability or a share here, so it must lie between 0 and 1, not {height}.")
        return math.log(height / (1 - height))

    def slopes(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first = expit(f) * expit(-f)
        return first, -first * np.tanh(f / 2)


class Log(Link):
    """f is the logarithm of a rate, or of a positive size."""

    is_identity, name = False, "log"

    def inverse(self, f: np.ndarray) -> np.ndarray:
        return np.exp(f)

    def forward(self, mean: np.ndarray) -> np.ndarray:
        return np.log(np.clip(mean, 1e-300, 1e300))

    def apply(self, height: float) -> float:
        check_number("height, which is a rate or a size here,", height)
        return math.log(height)

    def slopes(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.exp(f), np.exp(f)


class Partial(Link):
    """The response is the mean of y, which the family's other parameters change too. So f has no inverse of its own."""

    is_identity, sufficient = False, False

    def __init__(self, unbounded: Link) -> None:
        self._unbounded = unbounded

    @property
    def unbounded(self) -> Link:
        return self._unbounded

    def inverse(self, f: np.ndarray) -> np.ndarray:
        raise ValueError(_NO_INVERSE)

    def forward(self, mean: np.ndarray) -> np.ndarray:
        raise ValueError(_NO_INVERSE)

    def apply(self, height: float) -> float:
        raise ValueError(_NO_INVERSE)

    def slopes(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise ValueError(_NO_INVERSE)
