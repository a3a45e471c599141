"""The file: ArviZ's groups, and one more from which the fit is rebuilt."""

import hashlib
import json
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from porbnet_stan.files import replacing
from porbnet_stan.storage.codec import Arrays

FORMAT_VERSION = 1
# For each earlier version, the step that brings its tree and arrays to the next.
MIGRATIONS: dict[int, Callable[[Any, Arrays], tuple[Any, Arrays]]] = {}

_GROUP = "porbnet_stan"
_VERSION = "porbnet_stan_format_version"
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def write_file(path: Path, tree: Any, arrays: Arrays, groups: Mapping[str, xr.Dataset]) -> None:
    # In netCDF a dimension of length zero means one without limit, so empty arrays go in the text.
    empty = {name: [array.shape, array.dtype.str] for name, array in arrays.items() if not array.size}
    text = json.dumps({"tree": tree, "empty": empty}).encode()
    stored = {name: array for name, array in arrays.items() if array.size} | {"json": np.frombuffer(text, np.uint8)}
    own = xr.Dataset({name: ([f"axis{i}_{n}" for i, n in enumerate(a.shape)], a) for name, a in stored.items()})
    root = xr.Dataset(attrs={_VERSION: FORMAT_VERSION, "porbnet_stan_version": version("porbnet-stan")})
    own.attrs["sha256"] = _digest(stored)
    whole = xr.DataTree.from_dict({"/": root, _GROUP: own, **groups})
    with replacing(path) as partial:
        whole.to_netcdf(partial, engine="h5netcdf")


def read_file(path: Path) -> tuple[Any, Arrays]:
    """The tree and arrays, in the present format."""
    import h5netcdf

    with path.open("rb") as file:
        if not _SIGNATURE.startswith(file.read(len(_SIGNATURE))):
            raise ValueError(f"{path} is not a saved fit: it is not a netCDF-4 file.")
    try:
        with h5netcdf.File(path, "r") as file:
            found, writer = file.attrs.get(_VERSION), file.attrs.get("porbnet_stan_version")
            if readable := found in (*MIGRATIONS, FORMAT_VERSION):
                arrays = {name: variable[...] for name, variable in file[_GROUP].variables.items()}
                if _digest(arrays) != file[_GROUP].attrs["sha256"]:
                    raise ValueError("The checksum differs.")
                text = json.loads(arrays.pop("json").tobytes())
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise damaged(path) from error
    if found is None:
        raise ValueError(f"{path} is a netCDF file, but not one that porbnet-stan saved. Try opening it with ArviZ.")
    if not readable:
        raise ValueError(
            f"{path} has format version {found}, from porbnet-stan {writer}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade porbnet-stan."
        )
    tree = text["tree"]
    arrays |= {name: np.empty(shape, dtype) for name, (shape, dtype) in text["empty"].items()}
    for step in range(found, FORMAT_VERSION):
        tree, arrays = MIGRATIONS[step](tree, arrays)
    return tree, arrays


def damaged(path: Path) -> ValueError:
    return ValueError(f"{path} is truncated or damaged. Copy it again from its source, or refit.")


def _digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()
