"""Hold BLAS to one thread. Its rounding, and so the draws, depend on how many it has."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits: list[Callable[[], None] | None] = []  # one for each context open in any thread; the first restores the limit


@contextmanager
def single_thread() -> Iterator[None]:
    """Hold BLAS to one thread. The limit belongs to the process, so it lasts until the last thread has left.

    The tails of units underflow as a matter of course, so that is allowed too, whatever `numpy.seterr` says.
    """
    with _lock:
        _limits.append(None if _limits else _thread_pools().limit(limits=1).restore_original_limits)
    try:
        with np.errstate(under="ignore"):
            yield
    finally:
        with _lock:
            if restore := _limits.pop():
                restore()


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()
