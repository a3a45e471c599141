"""Random numbers that follow from a key and a counter alone.

A generator's stream would tie each to whatever else is asked for with it.
"""

import numpy as np


def hashed_uniforms(keys: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """A value between 0 and 1 for each key and whole number, by the SplitMix64 hash (Steele, Lea and Flood, 2014)."""
    bits = keys.astype(np.uint64)[:, None] + counters.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2**52
