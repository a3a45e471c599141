"""The package's own errors and warnings."""


class StanError(RuntimeError):
    """CmdStan could not be found, installed, compiled against or run."""


class ConvergenceWarning(UserWarning):
    """A fit has not passed its diagnostics."""


class EdgeWarning(UserWarning):
    """A prediction lies so near the edge of the region that its interval is too narrow."""
