"""Split a record into JSON text and named arrays, and put it together again."""

import hashlib
import json
from collections.abc import Mapping
from numbers import Real

import numpy as np

from porbnet_stan.records import Record

Variables = dict[str, np.ndarray]  # as a netCDF group holds them
_TEXT = "json"  # the variable whose bytes are the JSON


def split(record: Mapping[str, object]) -> Variables:
    """The variables that hold a record. An array is named for its place in the record, as in ``terms.0.field.base``."""
    arrays: Variables = {}

    def walk(part: object, path: str) -> object:
        if isinstance(part, Mapping):
            return {key: walk(each, f"{path}.{key}" if path else key) for key, each in part.items()}
        if isinstance(part, list | tuple):
            return [walk(each, f"{path}.{number}") for number, each in enumerate(part)]
        if not isinstance(part, np.ndarray) or not part.ndim:
            return _plain(part)
        if not part.size:  # in netCDF a dimension of length zero means one without limit
            return {"$empty": part.shape, "dtype": part.dtype.str}
        arrays[path] = part
        # The order decides how BLAS rounds, and so whether a chain goes on to the same draws.
        return {"$array": path, "order": "F" if np.isfortran(part) else "C"}

    text = json.dumps(walk(record, ""))
    return arrays | {_TEXT: np.frombuffer(text.encode(), np.uint8)}


def join(variables: Variables) -> Record:
    """The inverse of `split`."""

    def restore(node: Record) -> Record | np.ndarray:
        if "$array" in node:
            return np.asarray(variables[node["$array"]], order=node["order"])
        return np.empty(node["$empty"], node["dtype"]) if "$empty" in node else node

    return json.loads(variables[_TEXT].tobytes(), object_hook=restore)


def digest(variables: Variables) -> str:
    """The SHA-256 of the variables' bytes, in the order of their names."""
    running = hashlib.sha256()
    for name in sorted(variables):
        running.update(np.ascontiguousarray(variables[name]).data)
    return running.hexdigest()


def _plain(leaf: object) -> object:
    leaf = leaf.item() if isinstance(leaf, np.generic | np.ndarray) else leaf
    if leaf is None or isinstance(leaf, str | int | float):
        return leaf
    if isinstance(leaf, Real):
        return float(leaf)
    raise TypeError(f"A file cannot hold {leaf!r}, which is a {type(leaf).__name__}.")
