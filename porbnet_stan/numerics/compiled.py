"""How the inner loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Reordering sums lets loops use SIMD. NaN and infinity keep their meaning, since failed moves rely on them.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """numba caches beside the source, or else in the user's cache folder. With neither, each process compiles."""
    try:
        return numba.njit(function, cache=True, **_OPTIONS, **options)
    except RuntimeError:
        return numba.njit(function, **_OPTIONS, **options)


def leaf(function: Callable[..., Any]) -> Any:
    """For a function that allocates nothing.

    It need not count references to its arrays, which can cost more than its arithmetic.
    """
    return compiled(function, _nrt=False)
