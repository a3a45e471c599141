"""The maps between f and the scale of the response."""

import math

import numpy as np
from scipy.special import expit, logit

from porbnet_stan.data.checks import check_number


class Link:
    """The identity, under which f is the response's own mean. Every other link overrides all of its members."""

    is_identity = True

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

    is_identity = False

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

    is_identity = False

    def inverse(self, f: np.ndarray) -> np.ndarray:
        return np.exp(f)

    def forward(self, mean: np.ndarray) -> np.ndarray:
        return np.log(np.clip(mean, 1e-300, 1e300))

    def apply(self, height: float) -> float:
        check_number("height, which is a rate or a size here,", height)
        return math.log(height)

    def slopes(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.exp(f), np.exp(f)
