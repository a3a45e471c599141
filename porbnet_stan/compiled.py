"""How the inner loops are compiled."""

from typing import Any

import numba

# Reordering sums lets loops use SIMD. NaN and infinity keep their meaning, since failed moves rely on them.
_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}

kernel = numba.njit(**_OPTIONS)

# For a function that allocates nothing. It need not count references to its arrays, which can cost more than
# its arithmetic.
leaf = numba.njit(_nrt=False, **_OPTIONS)
