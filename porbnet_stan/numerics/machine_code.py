"""Where numba's machine code is kept between processes."""

from contextlib import suppress
from pathlib import Path
from types import FunctionType

import numba
from filelock import FileLock
from numba.core.base import BaseContext
from numba.core.caching import CompileResultCacheImpl, FunctionCache, _CacheLocator
from numba.core.compiler import CompileResult
from numba.core.typing import Signature

from porbnet_stan.cache import cache_path


def code_folder() -> Path:
    """Return the folder for machine code, which is in the package's cache unless the user has given numba another."""
    return Path(numba.config.CACHE_DIR or cache_path()) / f"numba-{numba.__version__}"


class _Locator(_CacheLocator):
    """A function's name holds a digest of its sources, so their place and date do not matter, and copies share code."""

    def __init__(self, function: FunctionType, file: str) -> None:
        self._py_file, self._line, self._folder = file, function.__code__.co_firstlineno, code_folder()

    @classmethod
    def from_function(cls, py_func: FunctionType, py_file: str) -> "_Locator":
        return cls(py_func, py_file)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> None:
        return None

    def get_disambiguator(self) -> str:
        return str(self._line)


class _Located(CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class OptionalCache(FunctionCache):
    """numba's cache in `code_folder`. If that cannot be read or written, each process compiles for itself."""

    _impl_class = _Located

    def load_overload(self, sig: Signature, target_context: BaseContext) -> CompileResult | None:
        try:
            return super().load_overload(sig, target_context)
        except OSError:
            return None

    def save_overload(self, sig: Signature, data: CompileResult) -> None:
        # Without a lock, processes that save different signatures at once could give both the same file.
        with suppress(OSError, NotImplementedError), FileLock(Path(self.cache_path, "lock"), timeout=10):
            super().save_overload(sig, data)
