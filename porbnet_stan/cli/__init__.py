"""The ``porbnet-stan`` command."""

import io
import sys
import warnings
from collections.abc import Sequence

from porbnet_stan.cli.arguments import parser
from porbnet_stan.errors import StanError, quiet_fits


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = parser().parse_args(arguments)
    options.check(options)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the locale's own may lack a letter of the data
    try:
        with warnings.catch_warnings(), quiet_fits():  # the commands print a fit's verdict themselves
            warnings.showwarning = _say
            options.run(options)
    except BrokenPipeError:
        return 141
    except (StanError, OSError, TypeError, ValueError) as error:
        _say(f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else error)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _say(message: object, *_: object, **__: object) -> None:
    line = " ".join(str(message).splitlines()).replace('missing="drop"', "--missing drop")
    print(f"porbnet-stan: {line}", file=sys.stderr)
