"""The decorators that compile the inner loops."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import numba

from porbnet_stan.numerics.machine_code import OptionalCache

# Reordering sums lets loops use SIMD. NaN and infinity keep their meaning, since failed moves rely on them.
_OPTIONS: dict[str, object] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_OPTIONS["no_cfunc_wrapper"] = True  # nothing takes a compiled function's address, and a wrapper takes time to build

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function, **options: object) -> Function:
    """Compile a function with numba at its first call.

    The machine code is kept in the package's cache. It has the functions and constants of other files built in, and
    numba names its files after the function, so that name gets a digest of all the sources that bear on it.
    """
    function.__qualname__ += f"_{_fingerprint(function.__module__, Path(function.__code__.co_filename))}"
    dispatcher = numba.njit(function, **_OPTIONS, **options)
    dispatcher._cache = OptionalCache(function)
    return dispatcher


def leaf(function: Function) -> Function:
    """Compile a function that allocates nothing.

    It need not count references to its arrays, which can cost more than its arithmetic.
    """
    return compiled(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a `leaf` that is so short, or has so many arguments, that a call would cost more than its work."""
    return numba.njit(function, **_OPTIONS, _nrt=False, forceinline=True)


def merged(function: Function) -> Function:
    """Compile a thin layer as part of its callers. Each layer of its own optimises all that lies below it again."""
    return compiled(function, inline="always")


@cache
def _fingerprint(module: str, file: Path) -> str:
    """Digest a module's source, and every module of its package that it imports from, however indirectly."""
    package, root = module.partition(".")[0], file.parents[module.count(".")]
    sources: dict[Path, bytes] = {}
    wanted = [file]
    while wanted:
        if (path := wanted.pop()) not in sources and path.exists():
            sources[path] = path.read_bytes()
            imported = re.findall(rf"(?m)^from ({package}[\w.]*) import", sources[path].decode())
            wanted += [root.joinpath(*name.split(".")).with_suffix(".py") for name in imported]
    return hashlib.sha256(b"\0".join(sources[path] for path in sorted(sources))).hexdigest()[:12]
