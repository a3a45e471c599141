"""The package's own errors and warnings."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Whether fits hold back their warnings. A warnings filter would not do, since all threads share those.
QUIET = ContextVar("quiet", default=False)


class StanError(RuntimeError):
    """CmdStan could not be found, installed, compiled against or run."""


class ConvergenceWarning(UserWarning):
    """A fit has not passed its diagnostics."""


class MisfitWarning(UserWarning):
    """A model does not describe its data, however well its chains have converged."""


class EdgeWarning(UserWarning):
    """A prediction lies so near the edge of the region that its interval is too narrow."""


@contextmanager
def quiet_fits() -> Iterator[None]:
    """Keep the fits in this context from warning of their diagnoses, for a caller that reports on them itself."""
    token = QUIET.set(True)
    try:
        yield
    finally:
        QUIET.reset(token)


def about(subject: object, message: object) -> str:
    """A message that starts with the term or the parameter that it concerns, if there is one."""
    return f"{subject}: {message}" if subject else str(message)


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Make any refusal one that is `about` a subject."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if not subject:
            raise
        raise (TypeError if isinstance(error, TypeError) else ValueError)(about(subject, error)) from None
