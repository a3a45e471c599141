"""Choose and load the engine that runs a Stan program."""

import threading
from functools import cache
from pathlib import Path

from porbnet_stan.errors import StanError
from porbnet_stan.stan.build import build
from porbnet_stan.stan.interface import Engine
from porbnet_stan.stan.resident import ResidentEngine
from porbnet_stan.stan.toolchain import announce, find_toolchain

ENGINES = ("auto", "resident", "cmdstanpy")
_LOADING = threading.Lock()  # Two threads must not each get an engine around the same library.


def load_engine(program: Path, name: str) -> Engine:
    """Return the named engine for a program, compiling the program first if the cache does not hold it."""
    with _LOADING:
        return _load_once(program, name)


@cache
def _load_once(program: Path, name: str) -> Engine:
    if name == "resident":
        return ResidentEngine(build(program, name))
    from porbnet_stan.stan.subprocess_engine import CmdStanPyEngine  # Most fits never need cmdstanpy.

    return CmdStanPyEngine(build(program, name))


@cache
def prepare_engine(program: Path, name: str) -> str:
    """Load an engine, so that failures show before any chain starts, and return its name (never ``"auto"``)."""
    if name != "auto":
        load_engine(program, name)
        return name
    find_toolchain()  # A missing CmdStan is no reason to try the other engine.
    try:
        return prepare_engine(program, "resident")
    except StanError as error:
        announce(f"using the slower cmdstanpy engine, since the resident one is not available. {error}")
        return prepare_engine(program, "cmdstanpy")
