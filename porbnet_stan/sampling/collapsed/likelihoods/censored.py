"""The tails of a standard noise, which is Student's t, or Gaussian if `df` is infinite."""

import math

import numpy as np
from scipy import special


def log_tail(bounds: np.ndarray, df: float) -> np.ndarray:
    """Find the log probability of a value above each bound."""
    return special.log_ndtr(-bounds) if df == math.inf else np.log(special.stdtr(df, -bounds).clip(1e-300))


def draw_above(bounds: np.ndarray, df: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a value from above each bound, by inverting the tail."""
    logs = log_tail(bounds, df) - rng.standard_exponential(len(bounds))
    return np.maximum(-special.ndtri_exp(logs) if df == math.inf else -special.stdtrit(df, np.exp(logs)), bounds)
