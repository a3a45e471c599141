"""The file: ArviZ's groups, one more from which the fit is rebuilt, and one for its sampler's state."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import xarray as xr

from porbnet_stan.records import Record, UnknownKindError
from porbnet_stan.storage.files import write_whole
from porbnet_stan.storage.heaps import HeapCheckingReader
from porbnet_stan.storage.migrations import MIGRATIONS, SAMPLER_MIGRATIONS, sampler_of_format_1
from porbnet_stan.storage.tree import Variables, digest, join, split
from porbnet_stan.storage.version_1 import read_version_1

if TYPE_CHECKING:
    import h5netcdf

FORMAT_VERSION = 3
SAMPLER_VERSION = 4

_FIT, _SAMPLER = "porbnet_stan", "porbnet_stan_sampler"  # the groups
_VERSION = "porbnet_stan_format_version"
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


class Contents(NamedTuple):
    """The records of a file. docs/format.md has their schema."""

    fit: Record
    sampler: Record | None  # None if the fit has no chains to continue, or a later release wrote their state


def write_file(path: Path, contents: Contents, groups: Mapping[str, xr.Dataset]) -> None:
    """Write the records beside ArviZ's groups. The path keeps its old content until the new is whole."""
    own = {_FIT: _group(contents.fit)}
    if contents.sampler is not None:
        own[_SAMPLER] = _group(contents.sampler).assign_attrs(version=SAMPLER_VERSION)
    root = xr.Dataset(attrs={_VERSION: FORMAT_VERSION, "porbnet_stan_version": version("porbnet-stan")})
    # HDF5 crashes the interpreter if a write fails, so it builds the file in memory, and never meets the disk.
    write_whole(path, xr.DataTree.from_dict({"/": root, **own, **groups}).to_netcdf(engine="h5netcdf"))


def read_file(path: Path) -> Contents:
    """The records of a file of any version up to the present one, brought to the present one."""
    import h5netcdf  # most scripts never need it

    # Given a path, HDF5 would lock the file, and fail on one that another process has locked.
    with HeapCheckingReader(path.open("rb", buffering=0)) as stream:
        if not _SIGNATURE.startswith(stream.read(len(_SIGNATURE))):
            raise ValueError(f"{path} is not a saved fit: it is not a netCDF-4 file.")
        with reading(path), h5netcdf.File(stream, "r") as file:
            found, writer = file.attrs.get(_VERSION), file.attrs.get("porbnet_stan_version")
            if found in range(1, FORMAT_VERSION + 1):
                return _read_contents(file, int(found))
    if found is None:
        raise ValueError(f"{path} is a netCDF file, but not one that porbnet-stan saved. Try opening it with ArviZ.")
    raise ValueError(
        f"{path} has format version {found}, from porbnet-stan {writer}, and this release reads up to version "
        f"{FORMAT_VERSION}. Upgrade porbnet-stan."
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to make sense of a file's contents into an error that names the file and the cause."""
    try:
        yield
    except UnknownKindError as error:
        raise ValueError(f"{path} holds a {error}, which this release does not know. Upgrade porbnet-stan.") from None
    except (OSError, LookupError, RuntimeError, TypeError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:  # the system's own, which says nothing of the file's content
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise ValueError(f"{path} is truncated or damaged. Copy it again from its source, or refit.") from error


def _read_contents(file: "h5netcdf.File", found: int) -> Contents:
    sampler, sampler_found = None, SAMPLER_VERSION
    if found == 1:
        fit, sampler = read_version_1(_variables(file[_FIT]))
        sampler, found, sampler_found = sampler and sampler_of_format_1(sampler), 2, 3
    else:
        fit = join(_variables(file[_FIT]))
        groups = list(file.groups)  # asking the mapping itself would take a damaged group for a missing one
        if _SAMPLER in groups and (sampler_found := int(file[_SAMPLER].attrs["version"])) <= SAMPLER_VERSION:
            sampler = join(_variables(file[_SAMPLER]))
    for step in range(found, FORMAT_VERSION):
        fit = MIGRATIONS[step](fit)
    for step in range(sampler_found, SAMPLER_VERSION):
        sampler = sampler and SAMPLER_MIGRATIONS[step](sampler)
    return Contents(fit, sampler)


def _group(record: Record) -> xr.Dataset:
    variables = split(record)
    named = {name: ([f"axis{i}_{size}" for i, size in enumerate(each.shape)], each) for name, each in variables.items()}
    return xr.Dataset(named, attrs={"sha256": digest(variables)})


def _variables(group: "h5netcdf.Group") -> Variables:
    variables = {name: variable[...] for name, variable in group.variables.items()}
    if digest(variables) != group.attrs["sha256"]:
        raise ValueError("The checksum differs.")
    return variables
