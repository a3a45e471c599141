"""The package's own errors and warnings."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

QUIET = ContextVar("quiet", default=False)  # the warnings module's own filters are shared by all threads


class StanError(RuntimeError):
    """CmdStan could not be found, installed, compiled against or run."""


class ConvergenceWarning(UserWarning):
    """A fit has not passed its diagnostics."""


class EdgeWarning(UserWarning):
    """A prediction lies so near the edge of the region that its interval is too narrow."""


@contextmanager
def quiet_fits() -> Iterator[None]:
    """Fits give no `ConvergenceWarning` here, since the caller reports on them itself."""
    token = QUIET.set(True)
    try:
        yield
    finally:
        QUIET.reset(token)
