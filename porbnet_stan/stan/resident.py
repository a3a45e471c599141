"""The resident engine loads a Stan program and Stan's NUTS into this process."""

import ctypes
import threading
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from porbnet_stan.errors import StanError
from porbnet_stan.stan.interface import StanData, Transition


class ResidentEngine:
    """This engine calls the library that is built from ``stan_models/resident.cpp``.

    The library holds the program's data, so each library must be loaded by only one engine.
    """

    def __init__(self, library: Path) -> None:
        try:
            self._library = ctypes.CDLL(str(library))
        except OSError as error:
            raise StanError(f'Loading {library} failed: {error}. Use engine="cmdstanpy".') from error
        self._library.set_data.argtypes = [c_char_p, c_char_p, c_int, c_size_t, c_size_t]
        self._library.transition.argtypes = [c_int, c_char_p, c_char_p, c_double, c_int, c_uint, c_void_p]
        self._library.log_density.argtypes = [c_int, c_char_p, c_void_p]
        self._library.transition.restype = self._library.log_density.restype = c_char_p
        self._sent: dict[str, object] = {}
        self._lock = threading.Lock()

    def transition(
        self,
        data: StanData,
        position: np.ndarray,
        *,
        step_size: float,
        inverse_metric: np.ndarray,
        max_depth: int,
        seed: int,
    ) -> Transition:
        size = len(position)
        out = np.empty(2 * size + 5)
        arguments = (_bytes(inverse_metric), step_size, max_depth, seed)
        self._call(self._library.transition, data, size, _bytes(position), *arguments, out.ctypes.data)
        return Transition(out[:size], out[size : 2 * size], *out[2 * size :].tolist())

    def log_density(self, data: StanData, position: np.ndarray) -> tuple[float, np.ndarray]:
        out = np.empty(len(position) + 1)
        self._call(self._library.log_density, data, len(position), _bytes(position), out.ctypes.data)
        return out[-1], out[:-1]

    def _call(self, function: Callable[..., bytes | None], data: StanData, *arguments: object) -> None:
        with self._lock:
            for name, value in data.items():
                if self._sent.get(name) is not value:
                    shape = np.shape(value)
                    self._library.set_data(name.encode(), _bytes(value), len(shape), *(*shape, 1, 1)[:2])
                    self._sent[name] = value
            if error := function(*arguments):
                raise StanError(f"Stan stopped with an error: {error.decode(errors='replace')}")


def _bytes(values: ArrayLike) -> bytes:
    return np.asarray(values, dtype=float).tobytes(order="F")
