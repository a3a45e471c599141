"""Arithmetic on short vectors, for compiled code."""

import numpy as np

from porbnet_stan.numerics.compiled import leaf


@leaf
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Find the inner product, which here costs less than a call to BLAS."""
    total = 0.0
    for i in range(np.uint64(len(a))):
        total += a[i] * b[i]
    return total
